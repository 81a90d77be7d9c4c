package page

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/metrics"
)

// Grid builds a table cell by cell. A cell goes into the next column of its title, which is made if there is none, so a
// row may pass over columns. The methods that qualify a cell or a column act on the last one added.
type Grid struct {
	table Table
	next  int // the column after that of the last cell
}

// NewGrid begins a table.
func NewGrid(title, note string) *Grid { return &Grid{table: Table{Title: title, Note: note}} }

// Row begins a row.
func (g *Grid) Row() *Grid {
	g.table.Rows = append(g.table.Rows, make([]Cell, len(g.table.Columns)))
	g.next = 0
	return g
}

// Table ends the table, without the columns in which every cell is empty.
func (g *Grid) Table() Table {
	return g.table.Keep(func(column int) bool {
		return slices.ContainsFunc(g.table.Rows, func(row []Cell) bool { return row[column].Text != "" })
	})
}

func (g *Grid) add(column Column, cell Cell) *Grid {
	t := &g.table
	ahead := slices.IndexFunc(t.Columns[g.next:], func(other Column) bool { return other.Title == column.Title })
	if ahead < 0 || ahead > 0 && column.Kind == IntervalColumn { // an interval stays with its figure
		ahead = 0
		t.Columns = slices.Insert(t.Columns, g.next, column)
		for i, row := range t.Rows {
			t.Rows[i] = slices.Insert(row, g.next, Cell{})
		}
	}
	g.next += ahead + 1
	*g.cell() = cell
	return g
}

func (g *Grid) column() *Column { return &g.table.Columns[g.next-1] }

func (g *Grid) cell() *Cell { return &g.table.Rows[len(g.table.Rows)-1][g.next-1] }

// Text adds a text.
func (g *Grid) Text(title, text string) *Grid { return g.add(Column{Title: title}, Cell{Text: text}) }

// Label adds a text that names the row.
func (g *Grid) Label(title, text string) *Grid { return g.Text(title, text).Naming() }

// Numeral adds a number that is already text.
func (g *Grid) Numeral(title, text string) *Grid {
	return g.add(Column{Title: title, Kind: NumberColumn}, Cell{Text: text})
}

// Number adds a value, which is nil if it was not measured.
func (g *Grid) Number(title string, show Format, value *float64) *Grid {
	g.Numeral(title, "")
	if value != nil {
		*g.cell() = Cell{Text: show(*value), Number: new(*value)}
	}
	return g
}

// Count adds a whole number.
func (g *Grid) Count(title string, count int) *Grid {
	return g.Number(title, Grouped, new(float64(count)))
}

// Interval adds that of the last figure, or nil.
func (g *Grid) Interval(show Format, interval *metrics.Interval) *Grid {
	key := cmp.Or(g.column().Key, g.column().Title) + "_ci95"
	column := Column{Title: "95 % interval", Key: key, Kind: IntervalColumn}
	return g.add(column, Cell{Text: Span(interval, show), Interval: interval, Tone: Faint})
}

// YesOrNo adds a truth, which is nil if it is unknown.
func (g *Grid) YesOrNo(title string, truth *bool) *Grid {
	switch {
	case truth == nil:
		return g.Text(title, "")
	case *truth:
		return g.Text(title, "yes")
	}
	return g.Text(title, "no")
}

// Key heads the column in CSV, in place of its title.
func (g *Grid) Key(key string) *Grid {
	g.column().Key = key
	return g
}

// Naming marks the column as one that says which row this is.
func (g *Grid) Naming() *Grid {
	g.column().Names = true
	return g
}

// Extra marks the column as one that a terminal leaves out.
func (g *Grid) Extra() *Grid {
	g.column().Extra = true
	return g
}

// Spare marks the column as one that a narrow terminal may leave out. Those of a higher order go first.
func (g *Grid) Spare(order int) *Grid {
	g.column().Spare = order
	return g
}

// In sets the cell off.
func (g *Grid) In(tone Tone) *Grid {
	g.cell().Tone = tone
	return g
}

// Float converts a count for Number, and keeps nil.
func Float[N int | int64](count *N) *float64 {
	if count == nil {
		return nil
	}
	return new(float64(*count))
}
