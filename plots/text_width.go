package plots

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/moeval/moeval/results/page"
)

// widthOf returns how many of a terminal's columns an escaped text takes.
func widthOf(text string) (count int) {
	for _, character := range text {
		switch {
		case unicode.In(character, unicode.Mn, unicode.Me):
		case isWide(character):
			count += 2
		default:
			count++
		}
	}
	return count
}

func isWide(character rune) bool {
	kind := width.LookupRune(character).Kind()
	return kind == width.EastAsianWide || kind == width.EastAsianFullwidth
}

// padding is the spaces that bring an escaped text to a width.
func padding(text string, width int) string { return strings.Repeat(" ", max(0, width-widthOf(text))) }

// keepEnd escapes a text and drops its start until it fits, never half an escape.
func keepEnd(text string, room int) string {
	if whole := page.Escape(text); widthOf(whole) <= room {
		return whole
	}
	characters := []rune(text)
	characters = characters[max(0, len(characters)-room):]
	for len(characters) > 0 && widthOf(page.Escape(string(characters))) >= room {
		characters = characters[1:]
	}
	return "…" + page.Escape(string(characters))
}

// keepStart escapes a text and drops its end until it fits.
func keepStart(text string, room int) string {
	if whole := page.Escape(text); widthOf(whole) <= room {
		return whole
	}
	characters := []rune(text)
	characters = characters[:min(len(characters), room)]
	for len(characters) > 0 && widthOf(page.Escape(string(characters))) >= room {
		characters = characters[:len(characters)-1]
	}
	return page.Escape(string(characters)) + "…"
}

// wrap escapes a text and breaks it into lines at its spaces. Those after the first leave room for a hanging
// indent. A word that is longer than a line loses its start.
func wrap(text string, room, hanging int) (lines []string) {
	if text == "" {
		return nil
	}
	for word := range strings.SplitSeq(text, " ") {
		word = keepEnd(word, room-hanging)
		if last := len(lines) - 1; last >= 0 && widthOf(lines[last])+1+widthOf(word) <= room-min(last, 1)*hanging {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
