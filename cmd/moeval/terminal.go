package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

func isTerminal(output io.Writer) bool {
	file, ok := output.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func wantsColour(output io.Writer) bool { return isTerminal(output) && os.Getenv("NO_COLOR") == "" }

// printable spells out control characters other than newlines and tabs, since messages quote names from
// files that others made.
func printable(text string) string {
	var safe strings.Builder
	for _, character := range strings.TrimRight(text, "\n") {
		if unicode.IsControl(character) && character != '\n' && character != '\t' {
			safe.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		} else {
			safe.WriteRune(character)
		}
	}
	return safe.String()
}
