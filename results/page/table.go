package page

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/metrics"
)

// Table is a titled grid. Every row has a cell for each column.
type Table struct {
	Name        string // if it is saved: the stem of its files, such as "ranking-2"
	Title, Note string
	Detail      bool // it grows with layers, domains or tasks, so a brief form may leave it out
	Uncut       bool // its texts are to be copied, so a terminal shows them whole, however wide
	Bare        bool // its rows speak for themselves, so a terminal leaves out the columns' titles
	Most        int  // unless it is 0, a terminal shows about so many rows, and counts the rest
	Columns     []Column
	Rows        [][]Cell
}

// Kind says what a column's cells hold.
type Kind int

// The kinds. Numbers are set flush right. CSV gives an interval two columns.
const (
	TextColumn Kind = iota
	NumberColumn
	IntervalColumn
)

// Column has a heading for people and a key for programs.
type Column struct {
	Title string
	Key   string // heads it in CSV; Title does if it is empty
	Kind  Kind
	Names bool // it says which row this is, so it is repeated if the table is cut into parts
	Extra bool // a terminal leaves it out
	// Spare, unless it is 0, lets a terminal leave it out to keep each row on one line. The highest goes first.
	Spare int
}

// Cell is a text, with the exact value that it shows, if any. The zero Cell is "not measured".
type Cell struct {
	Text     string
	Number   *float64
	Interval *metrics.Interval
	Tone     Tone
}

// Tone is how a terminal with colours sets a text off.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Strong
	Faint
	Accent
	Alert
)

// mostRows bounds a table that grows with the number of problems, and with that the size of a report.
const mostRows = 200

// FirstRows returns as many items as a table may list, and a note for it if there are more.
func FirstRows[T any](items []T) (first []T, note string) {
	if len(items) <= mostRows {
		return items, ""
	}
	return items[:mostRows],
		fmt.Sprintf("The first %d of %s. result.json has them all.", mostRows, Thousands(len(items)))
}

// OfHeadlines lays them out as rows.
func OfHeadlines(title, note string, headlines []Headline) Table {
	g := NewGrid(title, note)
	for _, h := range headlines {
		g.Row().Label("figure", h.Label).Numeral("value", h.Value).In(Strong).Interval(h.Show, h.Interval)
		g.Text("", h.Remark).In(Faint)
	}
	return g.Table().AsBare()
}

// Named returns the table with the name under which it is saved.
func (t Table) Named(name string) Table {
	t.Name = name
	return t
}

// AsDetail returns the table marked as a Detail.
func (t Table) AsDetail() Table {
	t.Detail = true
	return t
}

// AsBare returns the table marked as Bare.
func (t Table) AsBare() Table {
	t.Bare = true
	return t
}

// Keep returns a copy with some of the columns.
func (t Table) Keep(wanted func(column int) bool) Table {
	all := t
	t.Columns, t.Rows = nil, make([][]Cell, len(all.Rows))
	for at, column := range all.Columns {
		if !wanted(at) {
			continue
		}
		t.Columns = append(t.Columns, column)
		for i, row := range all.Rows {
			t.Rows[i] = append(t.Rows[i], row[at])
		}
	}
	return t
}

// Reworded returns a copy in which a function has changed every text.
func (t Table) Reworded(change func(string) string) Table {
	t.Title, t.Note = change(t.Title), change(t.Note)
	t.Columns, t.Rows = slices.Clone(t.Columns), slices.Clone(t.Rows)
	for i := range t.Columns {
		t.Columns[i].Title = change(t.Columns[i].Title)
	}
	for i := range t.Rows {
		t.Rows[i] = slices.Clone(t.Rows[i])
		for j := range t.Rows[i] {
			t.Rows[i][j].Text = change(t.Rows[i][j].Text)
		}
	}
	return t
}
