package summary

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/moeval/moeval/metrics"
)

// columns is the width that no line exceeds, but for the one with the folder's path.
const columns = 96

// page collects lines. Users' text must pass through escape before it gets here.
type page struct {
	strings.Builder
	colour bool
}

func (p *page) paint(code, text string) string {
	if !p.colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p *page) bold(text string) string   { return p.paint("1", text) }
func (p *page) dim(text string) string    { return p.paint("2", text) }
func (p *page) accent(text string) string { return p.paint("36", text) }
func (p *page) alert(text string) string  { return p.paint("33", text) }

func (p *page) line(text string) { p.WriteString(strings.TrimRight(text, " ") + "\n") }

func (p *page) heading(title, note string) {
	p.line("")
	p.line(p.bold(title) + "  " + p.dim(note))
}

// table writes indented rows. Each letter of align, l or r, is a column. A row with fewer cells than
// that lets its last one run on.
func (p *page) table(align string, rows ...[]string) {
	runsOn := func(row []string, i int) bool { return len(row) < len(align) && i == len(row)-1 }
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, cell := range row {
			if !runsOn(row, i) {
				widths[i] = max(widths[i], cells(cell))
			}
		}
	}
	for _, row := range rows {
		var text strings.Builder
		for i, cell := range row {
			switch padding := strings.Repeat(" ", max(0, widths[i]-cells(cell))); {
			case runsOn(row, i):
				text.WriteString("  " + cell)
			case widths[i] == 0: // a column that this run has nothing for
			case align[i] == 'r':
				text.WriteString("  " + padding + cell)
			default:
				text.WriteString("  " + cell + padding)
			}
		}
		p.line(text.String())
	}
}

func (p *page) widest() (widest int) {
	for line := range strings.Lines(p.String()) {
		widest = max(widest, cells(strings.TrimSuffix(line, "\n")))
	}
	return widest
}

func (p *page) header(titles ...string) []string {
	for i, title := range titles {
		titles[i] = p.dim(title)
	}
	return titles
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// cells returns how many terminal columns a text takes.
func cells(text string) (count int) {
	for _, character := range colourCode.ReplaceAllString(text, "") {
		switch kind := width.LookupRune(character).Kind(); {
		case unicode.In(character, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			count += 2
		default:
			count++
		}
	}
	return count
}

// escape spells out all that a terminal would obey or hide.
func escape(text string) string {
	var out strings.Builder
	for _, character := range text {
		if unicode.IsGraphic(character) {
			out.WriteRune(character)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return out.String()
}

// keepEnd escapes a text and drops its start until it fits, never half an escape.
func keepEnd(text string, room int) string {
	if whole := escape(text); cells(whole) <= room {
		return whole
	}
	characters := []rune(text)
	characters = characters[max(0, len(characters)-room):]
	for len(characters) > 0 && cells(escape(string(characters))) >= room {
		characters = characters[1:]
	}
	return "…" + escape(string(characters))
}

// keepStart escapes a text and drops its end until it fits.
func keepStart(text string, room int) string {
	if whole := escape(text); cells(whole) <= room {
		return whole
	}
	characters := []rune(text)
	characters = characters[:min(len(characters), room)]
	for len(characters) > 0 && cells(escape(string(characters))) >= room {
		characters = characters[:len(characters)-1]
	}
	return escape(string(characters)) + "…"
}

// figure shows so many significant digits, with an exponent only for the very small and very large.
func figure(value float64, digits int) string {
	size := math.Abs(value)
	switch {
	case size == 0:
		return "0"
	case size < 1e-4 || size >= 1e6:
		return strings.NewReplacer("e-0", "e-", "e+0", "e", "e+", "e").Replace(strconv.FormatFloat(value, 'e', 2, 64))
	}
	return strconv.FormatFloat(value, 'f', max(0, digits-1-int(math.Floor(math.Log10(size)))), 64)
}

func three(value float64) string { return figure(value, 3) }
func five(value float64) string  { return figure(value, 5) }

func signed(value float64) string {
	if value > 0 {
		return "+" + three(value)
	}
	return three(value)
}

// percent never rounds a disagreement away to 100.
func percent(value float64) string {
	if value < 100 {
		value = min(value, 99.99)
	}
	return fmt.Sprintf("%.2f", value)
}

func tenths(value float64) string { return fmt.Sprintf("%.1f %%", value) }

// cosine shows enough decimals to tell the distance from 1.
func cosine(value float64) string {
	if value >= 1 {
		return "1"
	}
	return strconv.FormatFloat(value, 'f', min(10, max(4, 1-int(math.Floor(math.Log10(1-value))))), 64)
}

func span(interval *metrics.Interval, show func(float64) string) string {
	if interval == nil {
		return ""
	}
	return "[" + show(interval[0]) + ", " + show(interval[1]) + "]"
}

func thousands(number int) string {
	text := strconv.Itoa(number)
	for end := len(text) - 3; end > 0; end -= 3 {
		text = text[:end] + "," + text[end:]
	}
	return text
}

func count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return thousands(number) + " " + noun
}

// size is in units of 1,000, and empty if unknown.
func size(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	value, units := float64(bytes)/1000, []string{"kB", "MB", "GB", "TB"}
	for value >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return three(value) + " " + units[0]
}

func duration(seconds float64) string {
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
