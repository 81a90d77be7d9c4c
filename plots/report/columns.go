package report

import (
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

func texts[T any](title string, of func(T) string) page.Field[T] {
	return page.Field[T]{Column: page.Column{Title: title}, Cell: func(item T) page.Cell { return page.Text(of(item)) }}
}

// numerals is a column of numbers that are already text.
func numerals[T any](title string, of func(T) string) page.Field[T] {
	field := texts(title, of)
	field.Kind = page.Numbers
	return field
}

func numbers[T any](title string, show func(float64) string, of func(T) *float64) page.Field[T] {
	return page.Field[T]{
		Column: page.Column{Title: title, Kind: page.Numbers},
		Cell:   func(item T) page.Cell { return page.Number(of(item), show) },
	}
}

func counts[T any](title string, of func(T) int) page.Field[T] {
	return numerals(title, func(item T) string { return wording.Thousands(of(item)) })
}

func intervals[T any](show func(float64) string, of func(T) *metrics.Interval) page.Field[T] {
	return page.Field[T]{
		Column: page.Column{Title: "95 % interval", Kind: page.Intervals},
		Cell:   func(item T) page.Cell { return page.Interval(of(item), show) },
	}
}

// tileTable lays headline figures out as rows.
func tileTable(title, note string, tiles []tile) page.Table {
	return page.Of("figures", title, note, tiles,
		texts("figure", func(t tile) string { return t.Label }),
		numerals("value", func(t tile) string { return t.Value }),
		page.Field[tile]{
			Column: page.Column{Title: "95 % interval", Kind: page.Intervals},
			Cell:   func(t tile) page.Cell { return page.Text(t.Interval) },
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
