package summary

import (
	"slices"

	"github.com/moeval/moeval/results/page"
)

// leastWidth is as short as a text in a table is ever cut.
const leastWidth = 22

// gridColumn is a table's column as the terminal shows it: its title, then its cells.
type gridColumn struct {
	page.Column
	texts []string
	width int // with the gap before it
}

// grid writes a table. One that is too wide is cut into parts, each with the columns that name the rows.
func (p *sheet) grid(t page.Table) {
	if len(t.Rows) == 0 {
		return
	}
	p.line("")
	p.paragraph("", p.bold, t.Title)
	// Names are shortened a little if the table then fits whole; else they get up to half of each part.
	names, others, room := layOut(t, columns)
	for limit := columns; limit >= leastWidth && totalWidth(others) > room; limit -= 2 {
		names, others, room = layOut(t, limit)
	}
	if totalWidth(others) > room {
		texts := slices.DeleteFunc(names, func(column gridColumn) bool { return column.Kind != page.Texts })
		names, others, room = layOut(t, columns/2/max(1, len(texts)))
	}
	for len(others) > 0 {
		fit := 1
		for used := others[0].width; fit < len(others) && used+others[fit].width <= room; fit++ {
			used += others[fit].width
		}
		if fit > 1 && fit < len(others) && others[fit].Kind == page.Intervals { // it stays with its figure
			fit--
		}
		p.gridPart(slices.Concat(names, others[:fit]))
		if others = others[fit:]; len(others) > 0 {
			p.line("")
		}
	}
	if t.Note != "" {
		p.paragraph("  ", p.dim, t.Note)
	}
}

// layOut returns the columns that name rows, each within a limit, the others, and the room that is left for those.
func layOut(t page.Table, limit int) (names, others []gridColumn, room int) {
	for index, column := range t.Columns {
		if column.Names {
			names = append(names, newGridColumn(t, index, limit))
		}
	}
	room = columns - totalWidth(names)
	for index, column := range t.Columns {
		if !column.Names {
			others = append(others, newGridColumn(t, index, room-2))
		}
	}
	return names, others, room
}

func totalWidth(part []gridColumn) (width int) {
	for _, column := range part {
		width += column.width
	}
	return width
}

// newGridColumn cuts the start off texts that exceed the room, unless two that differ would then look the same.
func newGridColumn(t page.Table, index, room int) gridColumn {
	column := gridColumn{Column: t.Columns[index]}
	for room = max(room, leastWidth); ; room += 4 {
		column.texts, column.width = []string{keepEnd(column.Title, room)}, 0
		origins, distinct := map[string]string{}, true
		for _, row := range t.Rows {
			text := row[index].Text
			shown := keepEnd(text, room)
			if origin, seen := origins[shown]; seen && origin != escape(text) {
				distinct = false
			}
			origins[shown], column.texts = escape(text), append(column.texts, shown)
		}
		if distinct {
			break
		}
	}
	for _, text := range column.texts {
		column.width = max(column.width, 2+cells(text))
	}
	return column
}

func (p *sheet) gridPart(part []gridColumn) {
	align, rows := "", make([][]string, len(part[0].texts))
	for _, column := range part {
		align += map[bool]string{false: "l", true: "r"}[column.Kind == page.Numbers]
		for i, text := range column.texts {
			if text == "" && column.Kind == page.Numbers {
				text = "-"
			}
			if i == 0 || column.Kind == page.Intervals {
				text = p.dim(text)
			}
			rows[i] = append(rows[i], text)
		}
	}
	p.table(align, rows...)
}
