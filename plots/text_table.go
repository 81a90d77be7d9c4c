package plots

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

const (
	leastWidth = 22 // as short as a text in a table is ever cut
	columnGap  = "  "
)

// textColumn is a table's column as a terminal shows it.
type textColumn struct {
	page.Column
	cells []page.Cell // escaped: its title, then a cell for each row
	width int         // without the gap before it
}

// table writes one that is too wide in parts, each with the columns that name the rows.
func (s *screen) table(t page.Table) {
	note := s.heading(t.Title, t.Note)
	t = t.Keep(func(column int) bool { return !t.Columns[column].Extra })
	more := len(t.Rows) - t.Most
	if t.Most > 0 && more > 1 {
		t.Rows = t.Rows[:t.Most]
		note = page.Join(" ", "And "+page.Thousands(more)+" more, in result.json.", note)
	}
	t, spared := spare(t, s.width)
	note = page.Join(" ", note, page.If(spared != nil, "Left out for width: "+strings.Join(spared, ", ")+"."))
	names, others, room := fitColumns(t, s.width)
	for part := 0; len(others) > 0; part++ {
		fit := 1
		for fit < len(others) && totalWidth(others[:fit+1]) <= room {
			fit++
		}
		if fit > 1 && fit < len(others) && others[fit].Kind == page.IntervalColumn { // it stays with its figure
			fit--
		}
		s.rows(names, others[:fit], part > 0)
		others = others[fit:]
		if len(others) > 0 {
			s.gap()
		}
	}
	s.paragraph(page.Faint, note)
}

// spare drops the columns that can be spared until a table fits with its names whole, and returns their titles.
func spare(t page.Table, width int) (narrower page.Table, titles []string) {
	const longestName = 36 // a longer one is rather cut
	for len(t.Columns) > 0 {
		_, others, room := layOut(t, longestName, width)
		least := slices.MaxFunc(t.Columns, func(a, b page.Column) int { return cmp.Compare(a.Spare, b.Spare) })
		if least.Spare == 0 || totalWidth(others) <= room {
			break
		}
		at := slices.Index(t.Columns, least)
		if least.Kind == page.IntervalColumn && at > 0 {
			least.Title = "the interval of " + t.Columns[at-1].Title
		}
		t, titles = t.Keep(func(column int) bool { return column != at }), append(titles, least.Title)
	}
	return t, titles
}

// fitColumns shortens the names a little if the table then fits whole. Else they get up to half of each part.
func fitColumns(t page.Table, width int) (names, others []textColumn, room int) {
	if t.Uncut {
		return layOut(t, math.MaxInt32, math.MaxInt32)
	}
	for limit := width; limit >= leastWidth; limit -= 2 {
		names, others, room = layOut(t, limit, width)
		if totalWidth(others) <= room {
			return names, others, room
		}
	}
	texts := slices.DeleteFunc(names, func(column textColumn) bool { return column.Kind != page.TextColumn })
	return layOut(t, width/2/max(1, len(texts)), width)
}

// layOut returns the columns that name rows, each within a limit, the others, and the room that is left for those.
func layOut(t page.Table, limit, width int) (names, others []textColumn, room int) {
	for index, column := range t.Columns {
		if column.Names {
			names = append(names, newTextColumn(t, index, limit))
		}
	}
	room = width - totalWidth(names)
	for index, column := range t.Columns {
		if !column.Names {
			others = append(others, newTextColumn(t, index, room-len(columnGap)))
		}
	}
	return names, others, room
}

func totalWidth(columns []textColumn) (width int) {
	for _, column := range columns {
		width += len(columnGap) + column.width
	}
	return width
}

// newTextColumn cuts the start off texts that exceed the room, unless two that differ would then look the same.
func newTextColumn(t page.Table, index, room int) textColumn {
	kinds := func(room int) int {
		return len(sortedSet(each(t.Rows, func(row []page.Cell) string { return keepEnd(row[index].Text, room) })))
	}
	room = max(room, leastWidth)
	for all := kinds(math.MaxInt32); kinds(room) < all; {
		room += 4
	}
	column := textColumn{Column: t.Columns[index]}
	for _, row := range t.Rows {
		cell := row[index]
		cell.Text = keepEnd(cell.Text, room)
		if cell.Text == "" && column.Kind == page.NumberColumn {
			cell.Text = "-"
		}
		column.cells = append(column.cells, cell)
		column.width = max(column.width, widthOf(cell.Text))
	}
	title := keepEnd(column.Title, room)
	if t.Bare {
		title = ""
	} else if column.Kind == page.IntervalColumn && widthOf(title) > column.width+2 {
		title = "interval"
	}
	column.cells = slices.Insert(column.cells, 0, page.Cell{Text: title, Tone: page.Faint})
	column.width = max(column.width, widthOf(title))
	return column
}

// rows leaves out empty titles, and in a further part of a table the rows that have nothing there.
func (s *screen) rows(names, others []textColumn, further bool) {
	for row := range others[0].cells {
		filled := func(column textColumn) bool { return column.cells[row].Text != "" }
		if (row == 0 || further) && !slices.ContainsFunc(others, filled) {
			continue
		}
		line := ""
		for _, column := range slices.Concat(names, others) {
			cell := column.cells[row]
			text, spaces := s.paint(cell.Tone, cell.Text), padding(cell.Text, column.width)
			if column.Kind == page.NumberColumn {
				line += columnGap + spaces + text
			} else {
				line += columnGap + text + spaces
			}
		}
		s.line(line)
	}
}
