package page

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/moeval/moeval/metrics"
)

// Format is a way to round and word a number.
type Format func(float64) string

// Digits shows so many significant digits, with an exponent only for the very small and very large.
func Digits(value float64, digits int) string {
	size := math.Abs(value)
	switch {
	case size == 0:
		return "0"
	case size < 1e-4 || size >= 1e6:
		shortExponent := strings.NewReplacer("e-0", "e-", "e+0", "e", "e+", "e")
		return shortExponent.Replace(strconv.FormatFloat(value, 'e', 2, 64))
	}
	return strconv.FormatFloat(value, 'f', max(0, digits-1-int(math.Floor(math.Log10(size)))), 64)
}

// ThreeDigits shows three significant digits.
func ThreeDigits(value float64) string { return Digits(value, 3) }

// FourDigits shows four significant digits.
func FourDigits(value float64) string { return Digits(value, 4) }

// FiveDigits shows five significant digits.
func FiveDigits(value float64) string { return Digits(value, 5) }

// Signed is ThreeDigits with a sign.
func Signed(value float64) string {
	if value > 0 {
		return "+" + ThreeDigits(value)
	}
	return ThreeDigits(value)
}

// Percent never rounds a disagreement away to 100.
func Percent(value float64) string {
	if value < 100 {
		value = min(value, 99.99)
	}
	return fmt.Sprintf("%.2f", value)
}

// RoundPercent shows a percentage to one decimal, with its unit.
func RoundPercent(value float64) string { return fmt.Sprintf("%.1f %%", value) }

// Cosine shows enough decimals to tell the distance from 1.
func Cosine(value float64) string {
	if value >= 1 {
		return "1"
	}
	return strconv.FormatFloat(value, 'f', min(10, max(4, 1-int(math.Floor(math.Log10(1-value))))), 64)
}

// AsGiven shows a figure of a few digits as it is, since its document has rounded it already; any other, rounded.
func AsGiven(rounded Format) Format {
	const few = 8
	return func(value float64) string {
		text, short := strconv.FormatFloat(value, 'f', -1, 64), rounded(value)
		digits := strings.TrimLeft(strings.Replace(text, ".", "", 1), "-0")
		shown, err := strconv.ParseFloat(short, 64)
		switch {
		case len(digits) > few || len(text) > few+2:
			return short
		case err == nil && shown == value: // with its sign and its zeros
			return short
		case short[0] == '+':
			return "+" + text
		}
		return text
	}
}

// AtLeast puts a mark before numbers that are only a lower bound.
func AtLeast(bounded bool, show Format) Format {
	if !bounded {
		return show
	}
	return func(value float64) string { return "≥ " + show(value) }
}

// Within is an interval as an aside in a sentence, and is empty if there is none.
func Within(interval *metrics.Interval, show Format) string {
	if interval == nil {
		return ""
	}
	return " (95 % interval " + show(interval[0]) + " to " + show(interval[1]) + ")"
}

// Span shows an interval in brackets, and is empty if there is none.
func Span(interval *metrics.Interval, show Format) string {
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

// Grouped is Thousands as a Format.
func Grouped(value float64) string { return Thousands(int(value)) }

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
	return ThreeDigits(value) + " " + units[0]
}

// Bytes is Size as a Format, for amounts that are known.
func Bytes(value float64) string { return cmp.Or(Size(int64(value)), "0") }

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

// NoDecimals rounds to a whole number.
func NoDecimals(value float64) string { return fmt.Sprintf("%.0f", value) }

// OneDecimal shows one.
func OneDecimal(value float64) string { return fmt.Sprintf("%.1f", value) }

// TwoDecimals shows two.
func TwoDecimals(value float64) string { return fmt.Sprintf("%.2f", value) }

// ThreeDecimals shows three.
func ThreeDecimals(value float64) string { return fmt.Sprintf("%.3f", value) }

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
func OrDash(value *float64, show Format) string {
	if value == nil {
		return "-"
	}
	return show(*value)
}

// SignedDecimal is OneDecimal with a sign, unless it rounds to zero.
func SignedDecimal(value float64) string {
	if text := fmt.Sprintf("%+.1f", value); text[1:] != "0.0" {
		return text
	}
	return "0.0"
}
