package main

import (
	"strings"

	"github.com/rivo/uniseg"
)

// This file fits printable text to a terminal's columns.

func columnsOf(text string) int { return uniseg.StringWidth(text) }

// padTo adds spaces up to a width.
func padTo(text string, width int) string {
	return text + strings.Repeat(" ", max(width-columnsOf(text), 0))
}

// cutTo drops the middle of a text that is too wide, since names differ at either end.
func cutTo(text string, width int) string {
	if columnsOf(text) <= width {
		return text
	}
	characters := []rune(text)
	for kept := min(width, len(characters)) - 1; kept > 0; kept-- {
		start, end := characters[:kept/3], characters[len(characters)-(kept-kept/3):]
		if cut := string(start) + "…" + string(end); columnsOf(cut) <= width {
			return cut
		}
	}
	return "…"
}

// hang breaks a text at its spaces, and sets it beside a head. A word that is longer than a line stays whole.
func hang(head, text string, width int) []string {
	return flow(head, strings.Repeat(" ", columnsOf(head)), strings.Fields(text), width)
}

// flow fills lines with words. The first line starts with a head, and the others with an indent.
func flow(head, indent string, words []string, width int) []string {
	lines := []string{head}
	for index, word := range words {
		last := &lines[len(lines)-1]
		switch {
		case index == 0:
			*last += word
		case columnsOf(*last)+1+columnsOf(word) <= width:
			*last += " " + word
		default:
			lines = append(lines, indent+word)
		}
	}
	return lines
}
