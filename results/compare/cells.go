package compare

import (
	"strconv"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// asGiven shows a figure of a few digits as it is, since its document has rounded it already; any other, rounded.
func asGiven(rounded func(float64) string) func(float64) string {
	const few = 8
	return func(value float64) string {
		text, short := strconv.FormatFloat(value, 'f', -1, 64), rounded(value)
		if digits := strings.TrimLeft(strings.Replace(text, ".", "", 1), "-0"); len(digits) > few || len(text) > few+2 {
			return short
		}
		if same, err := strconv.ParseFloat(short, 64); err == nil && same == value { // with its sign and its zeros
			return short
		}
		if short[0] == '+' {
			return "+" + text
		}
		return text
	}
}

// ShowKLD rounds a KLD as the tables do.
var ShowKLD = asGiven(wording.Three)

var (
	three   = asGiven(wording.Three)
	four    = asGiven(func(value float64) string { return wording.Figure(value, 4) })
	five    = asGiven(wording.Five)
	signed  = asGiven(wording.Signed)
	percent = asGiven(wording.Percent)
	cosine  = asGiven(wording.Cosine)
)

func hundredths(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) }

func textCell[T any](title, key string, of func(T) string) page.Field[T] {
	return page.Field[T]{Column: page.Column{Title: title, Key: key}, Cell: func(item T) page.Cell { return page.Text(of(item)) }}
}

func numberCell[T any](title, key string, show func(float64) string, of func(T) *float64) page.Field[T] {
	return page.Field[T]{
		Column: page.Column{Title: title, Key: key, Kind: page.Numbers},
		Cell:   func(item T) page.Cell { return page.Number(of(item), show) },
	}
}

func integer[T any, N int | int64](title, key string, of func(T) *N) page.Field[T] {
	return numberCell(title, key, func(value float64) string { return wording.Thousands(int(value)) }, func(item T) *float64 { return float(of(item)) })
}

func float[N int | int64](value *N) *float64 {
	if value == nil {
		return nil
	}
	return new(float64(*value))
}

func interval[T any](key string, show func(float64) string, of func(T) *metrics.Interval) page.Field[T] {
	return page.Field[T]{
		Column: page.Column{Title: "95 % interval", Key: key + "_ci95", Kind: page.Intervals},
		Cell:   func(item T) page.Cell { return page.Interval(of(item), show) },
	}
}

func answer[T any](title, key string, of func(T) *bool) page.Field[T] {
	return textCell(title, key, func(item T) string {
		switch value := of(item); {
		case value == nil:
			return ""
		case *value:
			return "yes"
		}
		return "no"
	})
}

// naming marks a column as one that says which row this is.
func naming[T any](field page.Field[T]) page.Field[T] {
	field.Names = true
	return field
}

// detail marks a table that grows with layers, domains or tasks.
func detail(t page.Table) page.Table {
	t.Detail = true
	return t
}
