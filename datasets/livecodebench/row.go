package livecodebench

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
)

var problemLayout = rows.Layout{
	Needs: `"question_id", "question_content", "public_test_cases" and "private_test_cases", ` +
		`as in LiveCodeBench's test.jsonl`,
	Fits: func(row rows.Row) bool {
		for _, name := range []string{"question_id", "question_content", "public_test_cases", "private_test_cases"} {
			if _, found := row.Get(name); !found {
				return false
			}
		}
		return true
	},
	Long: []string{"public_test_cases", "private_test_cases"},
}

// row has the official columns.
type row struct {
	id, statement, platform, date, starter, difficulty, function string
	public, hidden                                               rows.Cell
}

func rowOf(values rows.Row) (r *row, err error) {
	read := func(values rows.Row, name string, as func(rows.Cell) (string, error)) string {
		cell, _ := values.Get(name)
		text, failure := as(cell)
		err = cmp.Or(err, failure)
		return text
	}
	cell, _ := values.Get("metadata")
	metadata, isObject := rows.Object(cell.Parsed())
	err = cell.Err
	if !isObject && !cell.Empty() && cell.Value != "null" {
		err = fmt.Errorf(`"metadata" must be a JSON object, but is %s`, rows.Show(cell.Value))
	}
	r = &row{
		id: read(values, "question_id", rows.Cell.Label), statement: read(values, "question_content", rows.Cell.Text),
		platform: read(values, "platform", rows.Cell.Label), date: read(values, "contest_date", rows.Cell.Label),
		starter: read(values, "starter_code", rows.Cell.Text), function: read(metadata, "func_name", rows.Cell.Text),
		difficulty: strings.ToLower(read(values, "difficulty", rows.Cell.Label)),
	}
	r.public, _ = values.Get("public_test_cases")
	r.hidden, _ = values.Get("private_test_cases")
	return r, cmp.Or(err, r.public.Err, r.hidden.Err)
}

// digest covers all that a prompt or a verdict depends on, however the file spells it. Packed tests count as they
// are stored, since a probe has no other reason to inflate gigabytes of them.
func (p *Problem) digest() (sum [sha256.Size]byte, err error) {
	hash := sha256.New()
	write := func(fields ...string) {
		for _, field := range fields {
			fmt.Fprintf(hash, "%d:", len(field))
			_, _ = io.WriteString(hash, field)
		}
		fmt.Fprintln(hash)
	}
	write(p.ID, p.Statement, p.Starter, p.Difficulty, p.Function)
	for _, stored := range []storedTests{p.public, p.hidden} {
		if stored.isPacked {
			packed, length := rows.Trimmed(stored.text.Pieces()), 0
			for piece := range packed {
				length += len(piece)
			}
			fmt.Fprintf(hash, "%d:", length)
			if err := rows.Copy(hash, packed); err != nil {
				return sum, err
			}
			fmt.Fprintln(hash)
		} else {
			tests, _ := stored.decode() // Tests reports the error
			for _, test := range tests {
				write(test.Input, test.Output, fmt.Sprint(test.functional))
			}
		}
		write()
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
