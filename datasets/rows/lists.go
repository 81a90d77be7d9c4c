package rows

import (
	"slices"
	"strings"
)

// ListReader returns the list in a cell, or false if the cell holds one value.
type ListReader func(Cell) ([]any, bool)

// Lists returns the reader for a column whose cells may each be a text or a list of texts. JSON and Parquet say
// which. A table has only text, so there a cell that spells a list of texts is one. A list of numbers, such as
// [1, 2], may well be a text, and counts only if the whole column is lists.
func (f *File) Lists(layout Layout, all []Row, names ...string) ListReader {
	if _, isTable := f.table(layout); !isTable {
		return func(cell Cell) ([]any, bool) {
			list, isList := cell.Value.([]any)
			return list, isList
		}
	}
	onlyLists := !slices.ContainsFunc(all, func(row Row) bool {
		cell, _ := row.Get(names...)
		_, isList := cell.List()
		return !isList && !cell.Empty()
	})
	return func(cell Cell) ([]any, bool) {
		list, isList := cell.List()
		return list, isList && (allTexts(list) || onlyLists)
	}
}

// ResponseLists is Lists for whole responses, which are never a mere literal as a short answer or a line of code may
// be. So a table's cell that spells a tuple of texts is a list too, and so is a string that is a JSON list of texts.
func (f *File) ResponseLists(layout Layout, all []Row, names ...string) ListReader {
	_, isTable := f.table(layout)
	listIn := f.Lists(layout, all, names...)
	return func(cell Cell) ([]any, bool) {
		list, isList := listIn(cell)
		if isList {
			return list, true
		}
		if isTable {
			list, _ = cell.Sequence()
		} else if text, _ := cell.Value.(string); strings.HasPrefix(strings.TrimSpace(text), "[") {
			if value, err := parseJSON(text, 1); err == nil {
				list, _ = value.([]any)
			}
		}
		return list, len(list) > 0 && allTexts(list)
	}
}

// allTexts allows for a missing text.
func allTexts(list []any) bool {
	return !slices.ContainsFunc(list, func(item any) bool {
		_, isText := item.(string)
		return !isText && item != nil
	})
}
