package rows

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// IsPlain reports whether the file is meant as text, and not as rows, even broken ones. It goes by the file's head.
func (s *Stream) IsPlain() bool {
	if s.parquet != nil || s.namedJSON() || s.extension == ".csv" || s.extension == ".tsv" {
		return false
	}
	// A pipe has only its content to go by, and spreadsheets save their tables with tabs as ".txt".
	pipe, vague := s.extension == "", s.extension == "" || s.extension == ".txt"
	switch opensJSON := jsonRowStart.MatchString(s.head); {
	case pipe && (opensJSON || startsWithHeader(s.head, s.layout)):
		return false
	case opensJSON:
		return !holdsJSONRows(s.head, s.cut, s.layout) && !mostlyJSONRows(s.head, s.layout)
	case vague:
		return !holdsTable(s.head, s.layout) && (!titledJSON(s.head) || !mostlyJSONRows(s.head, s.layout))
	}
	return true
}

// holdsJSONRows reports whether a text is all rows, and not just opens with a piece of JSON. cut says that it goes on.
func holdsJSONRows(text string, cut bool, layout Layout) bool {
	layout.Long = nil
	end := io.EOF
	if cut {
		end = io.ErrUnexpectedEOF
	}
	reader := newJSONReader(&Stream{layout: layout}, newCursor(text, func() (string, error) { return "", end }))
	for count := 0; ; count++ {
		row, err := reader.next()
		switch {
		case count == 0 && err == nil && !layout.Fits(row):
			return false
		case count == 0 && errors.Is(err, io.ErrUnexpectedEOF): // within the first row
			return layout.Fits(keysIn(text))
		case err != nil:
			return count > 0 && errors.Is(err, end)
		}
	}
}

func mostlyJSONRows(text string, layout Layout) bool {
	lines, likeRows, fitting := 0, 0, false
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			lines++
		}
		if jsonRowStart.MatchString(line) {
			likeRows++
			fitting = fitting || holdsJSONRows(line, false, layout)
		}
	}
	return fitting && 2*likeRows > lines
}

// titledJSON reports whether a line that could be a table's header starts like a row of JSON.
func titledJSON(text string) bool {
	lines := strings.SplitN(text, "\n", maxTitleLines+2)
	return slices.ContainsFunc(lines[:min(len(lines), maxTitleLines+1)], jsonRowStart.MatchString)
}

// startsWithHeader reports whether the first line is a header as programs write one. Prose has spaces
// after its commas, and a heading of one word has a capital.
func startsWithHeader(text string, layout Layout) bool {
	line, _, _ := strings.Cut(text, "\n")
	header, delimiter := splitHeader(line, layout)
	if len(header) == 1 {
		return line == strings.ToLower(line)
	}
	return header != nil && !strings.Contains(line, string(rune(delimiter))+" ")
}

// holdsTable reports whether there is such a header of several columns, perhaps under a title, and most of the
// records below it have as many cells. A document that merely shows a table has more prose than that.
func holdsTable(text string, layout Layout) bool {
	const sampled = 1000
	header, s := findHeader(cursorOn(text), layout)
	if len(header) < 2 || s.padded || s.delimiter == '|' && header[0] == "" { // the last is Markdown
		return false
	}
	regular, others := 0, 0
	for s.text.more() && regular+others < sampled {
		cells, err := s.record()
		if err != nil {
			break
		}
		if len(cells) == len(header) {
			regular++
		} else if !blank(cells) {
			others++
		}
	}
	return regular > others
}
