package plots

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// medium is what a figure is drawn for, which decides how a user's names are written.
type medium int

const (
	pixels  medium = iota // there is only our font, so other characters are spelled out, like \u6570
	browser               // has a font for every script
)

// legible makes a user's name one line, and spells out the characters that would be left blank.
func (m medium) legible(name string) string {
	face := font.DefaultCache.Lookup(noteStyle.Font, noteStyle.Font.Size)
	var out strings.Builder
	for _, character := range name {
		switch {
		case unicode.IsControl(character):
			out.WriteByte(' ')
		case !unicode.IsGraphic(character), m == pixels && !fontHas(face, character):
			fmt.Fprintf(&out, `\u%04x`, character)
		default:
			out.WriteRune(character)
		}
	}
	return out.String()
}

// shorten makes a user's name legible, and cuts its middle until it fits.
func (m medium) shorten(name string, style text.Style, width vg.Length) string {
	characters := []rune(name)
	name = m.legible(name)
	for keep := min(len(characters)-1, int(width/2)); keep > 0 && style.Width(name) > width; keep-- {
		name = m.legible(string(characters[:keep/3]) + "…" + string(characters[len(characters)-(keep-keep/3):]))
	}
	return name
}

// labels shortens names and keeps them apart: by dropping what they all share, or else by numbering them.
func (m medium) labels(names []string, width vg.Length) []string {
	fitted := func(names []string) (labels []string, distinct bool) {
		labels = each(names, func(name string) string { return m.shorten(name, noteStyle, width) })
		return labels, len(sortedSet(labels)) == len(labels)
	}
	labels, distinct := fitted(names)
	tooWide := func(name string) bool { return noteStyle.Width(m.legible(name)) > width }
	if len(names) > 1 && (!distinct || slices.ContainsFunc(names, tooWide)) {
		if cores, distinct := fitted(withoutShared(names, `/\`)); distinct { // whole folders first
			return cores
		}
		if cores, distinct := fitted(withoutShared(names, `/\-: `)); distinct {
			return cores
		}
	}
	if !distinct {
		for i, name := range names {
			labels[i] = fmt.Sprintf("%d: %s", i+1, m.shorten(name, noteStyle, width-16))
		}
	}
	return labels
}

// withoutShared replaces by an ellipsis the words with which all the names begin, and those with which they end.
func withoutShared(names []string, separators string) []string {
	words := each(names, func(name string) []rune { return []rune(name) })
	for range 2 {
		first, cut := words[0], 0
		for at, character := range first {
			differs := func(word []rune) bool { return at+1 >= len(word) || word[at] != character }
			if slices.ContainsFunc(words, differs) {
				break
			}
			if strings.ContainsRune(separators, character) || character > unicode.MaxLatin1 {
				cut = at + 1
			}
		}
		for i := range words {
			if cut > 1 {
				words[i] = append([]rune("…"), words[i][cut:]...)
			}
			slices.Reverse(words[i])
		}
	}
	return each(words, func(word []rune) string { return string(word) })
}

// setter sets text as text.Plain does, but leaves room for the characters that its font lacks.
type setter struct{ text.Plain }

func (s setter) Box(line string, in font.Font) (width, height, depth vg.Length) {
	face := s.Fonts.Lookup(in, in.Size)
	extents := face.Extents()
	return svgTextWidth(face, line), extents.Ascent, extents.Descent
}

func (s setter) Draw(canvas vg.Canvas, line string, style text.Style, at vg.Point) {
	if strings.Contains(line, "\n") {
		s.Plain.Draw(canvas, line, style, at)
		return
	}
	shift := float64(style.XAlign) * float64(style.Width(line))
	sin, cos := math.Sincos(style.Rotation)
	style.XAlign = text.XLeft
	s.Plain.Draw(canvas, line, style, at.Add(vg.Point{X: vg.Length(shift * cos), Y: vg.Length(shift * sin)}))
}
