// Package page holds tables apart from their presentation, and writes them as Markdown and CSV.
//
// Cells hold raw text. Each writer escapes it for its own medium.
package page

import "github.com/moeval/moeval/metrics"

// Table is a titled grid. Every row has a cell for each column.
type Table struct {
	Name        string // safe as a file's stem, such as "ranking-2"
	Title, Note string
	// Detail marks a table that grows with layers, domains or tasks, which a short view may leave out.
	Detail  bool
	Columns []Column
	Rows    [][]Cell
}

// Kind says what a column's cells hold.
type Kind int

// The kinds. Numbers are set flush right. CSV gives an interval two columns.
const (
	Texts Kind = iota
	Numbers
	Intervals
)

// Column has a heading for people and a key for programs.
type Column struct {
	Title string
	Key   string // heads it in CSV; Title does if it is empty
	Kind  Kind
	Names bool // it says which row this is, so it is repeated if the table is cut into parts
}

// Cell is a text, with the exact value that it shows, if any. The zero Cell is "not measured".
type Cell struct {
	Text     string
	Number   *float64
	Interval *metrics.Interval
}

// Text returns a cell of text.
func Text(text string) Cell { return Cell{Text: text} }

// Number returns a cell that shows a value in the given way, or an empty one for nil.
func Number(value *float64, show func(float64) string) Cell {
	if value == nil {
		return Cell{}
	}
	return Cell{Text: show(*value), Number: value}
}

// Interval returns a cell such as "[0.1, 0.2]", or an empty one for nil.
func Interval(interval *metrics.Interval, show func(float64) string) Cell {
	if interval == nil {
		return Cell{}
	}
	return Cell{Text: "[" + show(interval[0]) + ", " + show(interval[1]) + "]", Interval: interval}
}

// Field is a column, with the way to fill it from an item.
type Field[T any] struct {
	Column
	Cell func(T) Cell
}

// Of returns a table with a row for each item. It leaves out the columns in which every cell is empty.
func Of[T any](name, title, note string, items []T, fields ...Field[T]) Table {
	t := Table{Name: name, Title: title, Note: note, Rows: make([][]Cell, len(items))}
	for _, field := range fields {
		cells, filled := make([]Cell, len(items)), false
		for i, item := range items {
			cells[i] = field.Cell(item)
			filled = filled || cells[i].Text != ""
		}
		if !filled {
			continue
		}
		t.Columns = append(t.Columns, field.Column)
		for i, cell := range cells {
			t.Rows[i] = append(t.Rows[i], cell)
		}
	}
	return t
}
