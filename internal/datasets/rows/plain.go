package rows

import (
	"slices"
	"strings"
)

// PlainText returns the file's text, and false if the file is meant as rows, even as broken ones.
func (f *File) PlainText(layout Layout) (string, bool) {
	// A pipe has only its content to go by, and spreadsheets save their tables with tabs as ".txt".
	pipe, vague := f.extension == "", f.extension == "" || f.extension == ".txt"
	opensJSON := jsonRowStart.MatchString(f.text)
	switch {
	case f.parquet != nil, f.namedJSON(), f.extension == ".csv", f.extension == ".tsv",
		pipe && (opensJSON || startsWithHeader(f.text, layout)),
		opensJSON && holdsJSONRows(f.text, layout),
		vague && !opensJSON && (holdsTable(f.text, layout) || titledJSON(f.text) && mostlyJSONRows(f.text, layout)):
		return "", false
	}
	return f.text, true
}

// holdsJSONRows tells rows in a file named like text from text that opens with a piece of JSON: either it
// is all rows, or most of its lines are.
func holdsJSONRows(text string, layout Layout) bool {
	if rows, err := jsonRows(text, layout); err == nil {
		return len(rows) > 0 && layout.Fits(rows[0])
	}
	return mostlyJSONRows(text, layout)
}

func mostlyJSONRows(text string, layout Layout) bool {
	lines, likeRows, fitting := 0, 0, false
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			lines++
		}
		if jsonRowStart.MatchString(line) {
			likeRows++
			if !fitting {
				rows, _ := jsonRows(line, layout)
				fitting = len(rows) > 0 && layout.Fits(rows[0])
			}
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
	header, s := findHeader(text, layout)
	if len(header) < 2 || s.padded || s.delimiter == '|' && header[0] == "" { // the last is Markdown
		return false
	}
	regular, others := 0, 0
	for s.rest != "" && regular+others < sampled {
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
