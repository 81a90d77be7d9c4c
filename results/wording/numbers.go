// Package wording rounds and words figures, so that a terminal's summary and a report say the same.
package wording

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/moeval/moeval/metrics"
)

// Figure shows so many significant digits, with an exponent only for the very small and very large.
func Figure(value float64, digits int) string {
	size := math.Abs(value)
	switch {
	case size == 0:
		return "0"
	case size < 1e-4 || size >= 1e6:
		return strings.NewReplacer("e-0", "e-", "e+0", "e", "e+", "e").Replace(strconv.FormatFloat(value, 'e', 2, 64))
	}
	return strconv.FormatFloat(value, 'f', max(0, digits-1-int(math.Floor(math.Log10(size)))), 64)
}

// Three shows three significant digits.
func Three(value float64) string { return Figure(value, 3) }

// Five shows five significant digits.
func Five(value float64) string { return Figure(value, 5) }

// Signed is Three with a sign.
func Signed(value float64) string {
	if value > 0 {
		return "+" + Three(value)
	}
	return Three(value)
}

// Percent never rounds a disagreement away to 100.
func Percent(value float64) string {
	if value < 100 {
		value = min(value, 99.99)
	}
	return fmt.Sprintf("%.2f", value)
}

// Tenths shows a percentage to one decimal, with its unit.
func Tenths(value float64) string { return fmt.Sprintf("%.1f %%", value) }

// Cosine shows enough decimals to tell the distance from 1.
func Cosine(value float64) string {
	if value >= 1 {
		return "1"
	}
	return strconv.FormatFloat(value, 'f', min(10, max(4, 1-int(math.Floor(math.Log10(1-value))))), 64)
}

// Span shows an interval in brackets, and is empty if there is none.
func Span(interval *metrics.Interval, show func(float64) string) string {
	if interval == nil {
		return ""
	}
	return "[" + show(interval[0]) + ", " + show(interval[1]) + "]"
}

// Thousands groups digits by commas.
func Thousands(number int) string {
	text := strconv.Itoa(number)
	for end := len(text) - 3; end > 0; end -= 3 {
		text = text[:end] + "," + text[end:]
	}
	return text
}

// Count puts a number before a noun, which takes an s.
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return Thousands(number) + " " + noun
}

// Size is in units of 1,000, and empty if unknown.
func Size(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	value, units := float64(bytes)/1000, []string{"kB", "MB", "GB", "TB"}
	for value >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return Three(value) + " " + units[0]
}

// Duration shows seconds in the units that suit them.
func Duration(seconds float64) string {
	switch whole := int(math.Round(seconds)); {
	case seconds < 10:
		return fmt.Sprintf("%.2f s", seconds)
	case whole < 120:
		return fmt.Sprintf("%d s", whole)
	case whole < 7200:
		return fmt.Sprintf("%d min %d s", whole/60, whole%60)
	default:
		return fmt.Sprintf("%d h %d min", whole/3600, whole%3600/60)
	}
}

// Whole shows no decimals.
func Whole(value float64) string { return fmt.Sprintf("%.0f", value) }

// Tenth shows one decimal.
func Tenth(value float64) string { return fmt.Sprintf("%.1f", value) }

// Points shows a difference of scores, and never rounds one away to 0.
func Points(value float64) string {
	switch text := fmt.Sprintf("%+.1f", value); {
	case math.Abs(value) < 1e-9: // gains and losses that cancel can leave a rounding error
		return "0"
	case text[1:] == "0.0":
		return fmt.Sprintf("%+.1g", value)
	default:
		return text
	}
}

// OrDash shows a dash for what was not measured.
func OrDash(value *float64, show func(float64) string) string {
	if value == nil {
		return "-"
	}
	return show(*value)
}

// SignedTenth is Tenth with a sign, unless it rounds to zero.
func SignedTenth(value float64) string {
	if text := fmt.Sprintf("%+.1f", value); text[1:] != "0.0" {
		return text
	}
	return "0.0"
}
