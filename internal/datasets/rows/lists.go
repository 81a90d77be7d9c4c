package rows

import "slices"

// ListReader returns the list in a cell, or false if the cell holds one value.
type ListReader func(Cell) ([]any, bool)

// Lists returns the reader for a column whose cells may each be a text or a list of texts. JSON and Parquet say
// which. A table has only text, so there a cell that spells a list of texts is one. A list of numbers, such as
// [1, 2], may well be a text, and counts only if the whole column is lists.
func (f *File) Lists(layout Layout, all []Row, names ...string) ListReader {
	if !f.isTable(layout) {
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
		allTexts := !slices.ContainsFunc(list, func(item any) bool {
			_, isText := item.(string)
			return !isText && item != nil
		})
		return list, isList && (allTexts || onlyLists)
	}
}

func (f *File) isTable(layout Layout) bool {
	stream, err := f.stream(layout)
	return err == nil && stream.parquet == nil && !stream.isJSON()
}
