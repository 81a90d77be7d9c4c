package summary

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// columns is the width that no line exceeds, but for the one with the folder's path.
const columns = 96

// sheet collects lines. Users' text must pass through escape before it gets here.
type sheet struct {
	strings.Builder
	colour bool
}

func (p *sheet) paint(code, text string) string {
	if !p.colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p *sheet) bold(text string) string   { return p.paint("1", text) }
func (p *sheet) dim(text string) string    { return p.paint("2", text) }
func (p *sheet) accent(text string) string { return p.paint("36", text) }
func (p *sheet) alert(text string) string  { return p.paint("33", text) }

func (p *sheet) line(text string) { p.WriteString(strings.TrimRight(text, " ") + "\n") }

func (p *sheet) heading(title, note string) {
	p.line("")
	p.line(p.bold(title) + "  " + p.dim(note))
}

// table writes indented rows. Each letter of align, l or r, is a column. A row with fewer cells than
// that lets its last one run on.
func (p *sheet) table(align string, rows ...[]string) {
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

func (p *sheet) widest() (widest int) {
	for line := range strings.Lines(p.String()) {
		widest = max(widest, cells(strings.TrimSuffix(line, "\n")))
	}
	return widest
}

func (p *sheet) header(titles ...string) []string {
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
