package page

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// CSV returns one rectangle under one line of keys, with numbers unrounded. Several tables are stacked: a
// first column "table" names each row's own, and the others are those of all the tables together.
func CSV(tables ...Table) []byte {
	var keys []string
	var reserved []int
	if len(tables) > 1 {
		keys, reserved = []string{"table"}, []int{0}
	}
	var records []map[int]string
	for _, t := range tables {
		// A key that a table has twice, as a user's names can bring about, gets two columns.
		used := slices.Clone(reserved)
		place := func(key string) int {
			at := 0
			for at < len(keys) && (keys[at] != key || slices.Contains(used, at)) {
				at++
			}
			if at == len(keys) {
				keys = append(keys, key)
			}
			used = append(used, at)
			return at
		}
		first := len(records)
		for range t.Rows {
			records = append(records, map[int]string{0: t.Name})
		}
		for index, column := range t.Columns {
			for end, suffix := range column.suffixes() {
				at := place(inert(cmp.Or(column.Key, column.Title) + suffix))
				for i, row := range t.Rows {
					records[first+i][at] = row[index].exact(end)
				}
			}
		}
	}
	lines := [][]string{keys}
	for _, record := range records {
		line := make([]string, len(keys))
		for at := range line {
			line[at] = record[at]
		}
		lines = append(lines, line)
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(lines) // a buffer takes everything
	return out.Bytes()
}

func (c Column) suffixes() []string {
	if c.Kind == IntervalColumn {
		return []string{"_low", "_high"}
	}
	return []string{""}
}

// exact returns a cell's value; of an interval, the given end.
func (c Cell) exact(end int) string {
	switch {
	case c.Interval != nil:
		return strconv.FormatFloat(c.Interval[end], 'f', -1, 64)
	case c.Number != nil:
		return strconv.FormatFloat(*c.Number, 'f', -1, 64)
	}
	return inert(c.Text)
}

// inert puts an apostrophe before a text that a spreadsheet would run as a formula, and spells out the
// control characters other than line feeds, which a terminal would obey.
func inert(text string) string {
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.ContainsRune("=+-@＝＋－＠", []rune(trimmed)[0]) {
		text = "'" + text
	}
	return spellOut(text, func(character rune) bool { return unicode.IsControl(character) && character != '\n' })
}
