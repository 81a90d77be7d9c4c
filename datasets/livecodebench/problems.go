// Package livecodebench reads LiveCodeBench's files: its problems, whose hidden tests stay on the disk until
// they are asked for, and the responses that its runner saves.
package livecodebench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // for the samples
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/budget"
)

// Sample is the path of the built-in problems.
const Sample = "sample"

//go:embed samples.jsonl
var samples []byte

// Difficulties are the values of Problem.Difficulty, in order.
var Difficulties = []string{"easy", "medium", "hard"}

// Problem is one row, less its tests.
type Problem struct {
	ID, Platform, Difficulty string
	Statement, Starter       string
	Function                 string    // the one to call; "" for a program that reads standard input
	Date                     time.Time // zero if the row has none
	Example                  Test      // the first test
	Digest                   [sha256.Size]byte
	Place                    string // the file and row, for messages

	public, hidden storedTests
}

// Reader reads files of problems, whose tests share one shelf.
type Reader struct {
	Window Window
	Memory *budget.Budget // may be nil
	shelf  rows.Shelf
}

// TestsUse is the memory in which one problem's tests are decoded.
var TestsUse = budget.Use{Needs: "the largest problem's tests need", Advice: "leave that problem out"}

// Each visits the problems of a file that lie in the window. The built-in ones lie in every window.
func (r *Reader) Each(ctx context.Context, path string, visit func(*Problem) error) (err error) {
	var stream *rows.Stream
	window := r.Window
	if path == Sample {
		window = Window{}
		stream, err = rows.NewStream(Sample, bytes.NewReader(samples), problemLayout, nil)
	} else {
		stream, err = rows.OpenStream(path, problemLayout, r.Memory)
	}
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	return r.readStream(ctx, stream, window, visit)
}

func (r *Reader) readStream(ctx context.Context, stream *rows.Stream, window Window, visit func(*Problem) error) error {
	for values, err := range stream.All() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		problem, err := r.problemOf(values, window, stream.Place(values))
		if err != nil {
			return stream.At(values, err)
		}
		if problem == nil {
			continue
		}
		if err := visit(problem); err != nil {
			return err
		}
	}
	return nil
}

// problemOf returns nil for a row outside the window, and for one that there is no memory for.
func (r *Reader) problemOf(values rows.Row, window Window, place string) (*Problem, error) {
	function, err := functionOf(values)
	f := rows.Fields{Row: values, Err: err}
	date := f.Label("contest_date")
	p := &Problem{
		ID: f.Label("question_id"), Platform: f.Label("platform"), Difficulty: strings.ToLower(f.Label("difficulty")),
		Statement: f.Text("question_content"), Starter: f.Text("starter_code"),
		Function: function, Date: parseDate(date), Place: place,
	}
	public, _ := values.Get("public_test_cases")
	hidden, _ := values.Get("private_test_cases")
	f.Fail(cmp.Or(public.Err, hidden.Err))
	switch {
	case f.Err != nil:
		return nil, f.Err
	case p.ID == "" || p.Statement == "":
		return nil, errors.New(`"question_id" or "question_content" is empty; fill it in or remove the row`)
	case !slices.Contains(Difficulties, p.Difficulty):
		return nil, fmt.Errorf(`"difficulty" is %q, not easy, medium or hard`, p.Difficulty)
	case p.Date.IsZero() && window != Window{}:
		return nil, fmt.Errorf(`"contest_date" is %q, not a date such as 2024-10-05; mend it, or use --window all`,
			date)
	case !window.holds(p.Date):
		return nil, nil
	}
	p.public, err = shelve(public, &r.shelf, place)
	if err != nil {
		return nil, err
	}
	p.hidden, err = shelve(hidden, &r.shelf, place)
	if err != nil {
		return nil, err
	}
	if granted, err := p.findExample(r.Memory); err != nil {
		return nil, err
	} else if !granted {
		r.Memory.Omit(1, p.Bytes())
		return nil, nil
	}
	p.Digest, err = p.digest()
	return p, err
}

// findExample reports whether there was memory for that, and for the digest.
func (p *Problem) findExample(memory *budget.Budget) (granted bool, err error) {
	needed := p.public.decodingBytes()
	if !p.hidden.isPacked {
		needed += p.hidden.decodingBytes()
	}
	if !memory.Borrow(TestsUse, needed) {
		return false, nil
	}
	tests, err := p.public.decode()
	if err == nil && len(tests) == 0 {
		if !memory.Borrow(TestsUse, p.hidden.decodingBytes()) {
			return false, nil
		}
		tests, err = p.hidden.decode()
	}
	switch {
	case err != nil:
		return true, err
	case len(tests) == 0:
		return true, errors.New("it has no tests, so any program would pass; remove it")
	case p.Function == "" && tests[0].functional:
		return true, errors.New(`its tests are functional, but "metadata" has no "func_name"; add it`)
	}
	p.Example = tests[0]
	return true, nil
}

// Bytes is the size of the texts that it holds.
func (p *Problem) Bytes() int64 {
	return int64(len(p.Statement) + len(p.Starter) + len(p.Example.Input) + len(p.Example.Output))
}

// parseDate reads the day of an ISO date, or the milliseconds since 1970 that pandas writes in its place.
func parseDate(text string) time.Time {
	if milliseconds, err := strconv.ParseInt(text, 10, 64); err == nil && milliseconds > 1e11 {
		return time.UnixMilli(milliseconds).UTC()
	}
	date, _ := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))])
	return date
}

// TestsBytes is the memory that it takes to read and run the problem's tests.
func (p *Problem) TestsBytes() int64 { return p.public.decodingBytes() + p.hidden.decodingBytes() }

// Tests reads the problem's tests again. It is safe for concurrent use.
func (p *Problem) Tests() (public, hidden []Test, err error) {
	public, err = p.public.decode()
	if err == nil {
		hidden, err = p.hidden.decode()
	}
	if err != nil && !errors.Is(err, rows.ErrChanged) { // which names its place
		err = fmt.Errorf("%s: %w", p.Place, err)
	}
	return public, hidden, err
}

var problemLayout = rows.Layout{
	Needs: `"question_id", "question_content", "public_test_cases" and "private_test_cases", ` +
		`as in LiveCodeBench's test.jsonl`,
	Fits: func(row rows.Row) bool {
		return row.Has("question_id") && row.Has("question_content") &&
			row.Has("public_test_cases") && row.Has("private_test_cases")
	},
	Long: []string{"public_test_cases", "private_test_cases"},
}

// functionOf returns the name that a row's metadata gives, or "".
func functionOf(row rows.Row) (string, error) {
	cell, _ := row.Get("metadata")
	metadata, isObject := rows.Object(cell.Parsed())
	if !isObject && !cell.Empty() && cell.Value != "null" {
		return "", fmt.Errorf(`"metadata" must be a JSON object, but is %s`, rows.Show(cell.Value))
	}
	name, _ := metadata.Get("func_name")
	function, err := name.Text()
	return function, cmp.Or(cell.Err, err)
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
