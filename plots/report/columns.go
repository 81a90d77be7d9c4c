package report

import (
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/table"
	"github.com/moeval/moeval/results/wording"
)

func texts[T any](title string, of func(T) string) table.Field[T] {
	return table.Field[T]{Column: table.Column{Title: title}, Cell: func(item T) table.Cell { return table.Text(of(item)) }}
}

// numerals is a column of numbers that are already text.
func numerals[T any](title string, of func(T) string) table.Field[T] {
	field := texts(title, of)
	field.Kind = table.Numbers
	return field
}

func numbers[T any](title string, show func(float64) string, of func(T) *float64) table.Field[T] {
	return table.Field[T]{
		Column: table.Column{Title: title, Kind: table.Numbers},
		Cell:   func(item T) table.Cell { return table.Number(of(item), show) },
	}
}

func counts[T any](title string, of func(T) int) table.Field[T] {
	return numerals(title, func(item T) string { return wording.Thousands(of(item)) })
}

func intervals[T any](show func(float64) string, of func(T) *metrics.Interval) table.Field[T] {
	return table.Field[T]{
		Column: table.Column{Title: "95 % interval", Kind: table.Intervals},
		Cell:   func(item T) table.Cell { return table.Interval(of(item), show) },
	}
}

// tileTable lays headline figures out as rows.
func tileTable(title, note string, tiles []tile) table.Table {
	return table.Of("figures", title, note, tiles,
		texts("figure", func(t tile) string { return t.Label }),
		numerals("value", func(t tile) string { return t.Value }),
		table.Field[tile]{
			Column: table.Column{Title: "95 % interval", Kind: table.Intervals},
			Cell:   func(t tile) table.Cell { return table.Text(t.Interval) },
		})
}

// between words an interval, and is empty if there is none.
func between(interval *metrics.Interval, show func(float64) string) string {
	if interval == nil {
		return ""
	}
	return show(interval[0]) + " to " + show(interval[1])
}

// within is an interval as an aside in a sentence.
func within(interval *metrics.Interval, show func(float64) string) string {
	if interval == nil {
		return ""
	}
	return " (95 % interval " + between(interval, show) + ")"
}
