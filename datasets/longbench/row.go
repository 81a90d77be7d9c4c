package longbench

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
)

// Row is one problem.
type Row struct {
	ID   string
	Task Task
	// Answers has at least one gold answer. For v2 it is the letter.
	Answers []string
	Classes []string
	// Length is the row's own count of words or characters; for v2, "short", "medium" or "long". It may be "".
	Length string
	// Band is the range of lengths that the row is reported under, in LongBench-E and v2.
	Band                          string
	Difficulty, Domain, SubDomain string // for v2

	context  rows.Text
	input    string
	hasInput bool
	choices  [4]string
	sample   bool
	file     string
}

// Question is what the row asks about its context. It is empty for a prediction, and in tasks that ask nothing.
func (r *Row) Question() string { return r.input }

// Bands returns the ranges of lengths by which an edition is reported.
func Bands(edition Edition) []string {
	return map[Edition][]string{E: {"0-4k", "4-8k", "8k+"}, V2: {"short", "medium", "long"}}[edition]
}

// Difficulties are those of v2.
var Difficulties = []string{"easy", "hard"}

var paragraph = regexp.MustCompile(`(?:Paragraph |段落)(\p{Nd}+)`)

// ParagraphNumber returns the number in a retrieval task's gold answer, or "".
func ParagraphNumber(gold string) string {
	if match := paragraph.FindStringSubmatch(gold); match != nil {
		return match[1]
	}
	return ""
}

// fields reads the cells that LongBench's rows have.
type fields struct{ rows.Fields }

func fieldsOf(row rows.Row) *fields { return &fields{rows.Fields{Row: row}} }

func (f *fields) required(name string) string {
	text := f.Text(name)
	if text == "" {
		f.Fail(fmt.Errorf("%q is missing or empty", name))
	}
	return text
}

// oneOf reads a cell that is empty or has one of a few values, in any case.
func (f *fields) oneOf(name string, values []string) string {
	text := strings.TrimSpace(f.Text(name))
	index := slices.IndexFunc(values, func(value string) bool { return strings.EqualFold(value, text) })
	if index >= 0 {
		return values[index]
	}
	if text != "" {
		f.Fail(fmt.Errorf("%q must be one of %s, but is %s", name, strings.Join(values, ", "), rows.Show(text)))
	}
	return ""
}

func (f *fields) list(name string) (texts []string) {
	cell, _ := f.Get(name)
	values, _ := cell.List()
	f.Fail(cell.Err)
	if len(values) == 0 {
		f.Fail(fmt.Errorf(`%q must be a list such as ["a", "b"], but is %s`, name, rows.Show(cell.Value)))
	}
	for _, value := range values {
		if value == nil {
			f.Fail(fmt.Errorf("%q has a null in it", name))
		}
		text, err := rows.Cell{Column: cell.Column, Value: value}.Text()
		texts = append(texts, text)
		f.Fail(err)
	}
	return texts
}

// task is the one that the row itself names, or else fallback, unless that is the zero Task. fallback also settles the
// edition, since copies of LongBench-E may leave "_e" out of their rows.
func (f *fields) task(fallback Task) (Task, error) {
	name := string(V2)
	if f.Has("answers") || !f.Has("answer") {
		name = f.Text("dataset", "task")
	}
	task, found := named(name)
	switch {
	case found && task.Name != fallback.Base():
		return task, nil
	case fallback != Task{}:
		return fallback, nil
	case name != "":
		return Task{}, unknownTask(name)
	}
	return Task{}, cmp.Or(f.Err,
		errors.New("nothing names its task; give one --task, or name the file after it, as in hotpotqa.jsonl"))
}

// gold reads what grading needs, which prediction files have too.
func (f *fields) gold(task Task) Row {
	row := Row{ID: f.Label("_id"), Task: task}
	if task.Edition == V2 {
		f.required("answer")
		row.Answers = []string{f.oneOf("answer", []string{"A", "B", "C", "D"})}
		row.Band, row.Difficulty = f.oneOf("length", Bands(V2)), f.oneOf("difficulty", Difficulties)
		row.Length, row.Domain, row.SubDomain = row.Band, f.Text("domain"), f.Text("sub_domain")
		return row
	}
	row.Answers, row.Length = f.list("answers"), f.Label("length")
	if task.Metric == Classification {
		row.Classes = f.list("all_classes")
	}
	for _, answer := range row.Answers {
		if task.Metric == Retrieval && ParagraphNumber(answer) == "" {
			f.Fail(fmt.Errorf(`an answer of %s must be like "Paragraph 3" or "段落3", but is %s`,
				task.Name, rows.Show(answer)))
		}
	}
	return row
}

// problem reads a whole row.
func (f *fields) problem(task Task) Row {
	row := f.gold(task)
	cell, _ := f.Get("context")
	context, err := cell.Long()
	f.Fail(err)
	row.context, row.input, row.hasInput = context, f.Text("input", "question"), f.Has("input", "question")
	if cell.Value == nil {
		f.Fail(errors.New(`"context" is null; fill it in or remove the row`))
	}
	switch task.Edition {
	case V2:
		row.input = f.required("question")
		for i, letter := range "ABCD" {
			name := "choice_" + string(letter)
			row.choices[i] = f.Text(name)
			if !f.Has(name) {
				f.Fail(fmt.Errorf("%q is missing", name))
			}
		}
	case E:
		length, err := strconv.ParseFloat(row.Length, 64)
		switch bands := Bands(E); {
		case err != nil || !(length >= 0):
			f.Fail(fmt.Errorf(`LongBench-E is reported by "length", which must be a number, but is %s`,
				rows.Show(row.Length)))
		case length < 4000:
			row.Band = bands[0]
		case length < 8000:
			row.Band = bands[1]
		default:
			row.Band = bands[2]
		}
	}
	return row
}

// heldBytes estimates the memory of a row and of its item, less its context.
func (r *Row) heldBytes() int64 {
	const forRow = 2 << 10
	size := forRow
	for _, text := range slices.Concat(r.Answers, r.Classes, r.choices[:], []string{r.input}) {
		size += 2*len(text) + 16
	}
	return int64(size)
}

// distinguish makes ids unique. A row without one is numbered within its task. Every row of a shared id is
// renamed, so that a response under the old id cannot be graded against the wrong row.
func distinguish(all []*Row) {
	rename := func(newID func(row *Row, occurrence int) string) {
		uses, seen := map[string]int{}, map[string]int{}
		for _, row := range all {
			uses[row.ID]++
		}
		for _, row := range all {
			if id := row.ID; uses[id] > 1 {
				seen[id]++
				row.ID = newID(row, seen[id])
			}
		}
	}
	position := map[Task]int{}
	for _, row := range all {
		position[row.Task]++
		if row.ID == "" {
			row.ID = strconv.Itoa(position[row.Task])
		}
	}
	if len(position) > 1 {
		rename(func(row *Row, _ int) string { return row.Task.Name + "/" + row.ID })
	}
	rename(func(row *Row, occurrence int) string { return row.ID + "#" + strconv.Itoa(occurrence) })
}
