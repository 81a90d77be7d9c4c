package page

import (
	"strconv"
	"strings"
	"unicode"
)

// EscapeMarkdown makes a text stand for itself in a paragraph, a heading, a list's item or a table's cell.
// Line breaks and whatever else is invisible are spelled out, as in \n.
func EscapeMarkdown(text string) string {
	characters := []rune(text)
	inWord := func(i int) bool {
		return i >= 0 && i < len(characters) && (unicode.IsLetter(characters[i]) || unicode.IsDigit(characters[i]))
	}
	// A mark at the start of a line, or after its digits, could open a list or underline a heading.
	start := len(text) - len(strings.TrimLeft(text, " "))
	afterDigits := len(text) - len(strings.TrimLeft(text[start:], "0123456789"))
	var out strings.Builder
	for i, character := range characters {
		switch {
		case character == '<':
			out.WriteString("&lt;")
		case character == '>':
			out.WriteString("&gt;")
		case character == '&':
			out.WriteString("&amp;")
		case character == ' ' && i < start:
			out.WriteString("&#32;")
		case !unicode.IsGraphic(character):
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		case character == '_' && inWord(i-1) && inWord(i+1): // as in Q4_K_M, where it opens nothing
			out.WriteRune(character)
		case strings.ContainsRune("\\`*_[]|~#$", character),
			i == start && strings.ContainsRune("-+=", character) && !inWord(i+1),
			i == afterDigits && i > start && strings.ContainsRune(".)", character) && !inWord(i+1):
			out.WriteString(`\` + string(character))
		default:
			out.WriteRune(character)
		}
	}
	return out.String()
}

// Markdown returns the table under a heading of the given level, or under none for 0.
func (t Table) Markdown(level int) string {
	var out strings.Builder
	if level > 0 && t.Title != "" {
		out.WriteString(strings.Repeat("#", level) + " " + EscapeMarkdown(t.Title) + "\n\n")
	}
	line := func(cell func(column int) string) {
		for column := range t.Columns {
			out.WriteString("| " + cell(column) + " ")
		}
		out.WriteString("|\n")
	}
	line(func(column int) string { return EscapeMarkdown(t.Columns[column].Title) })
	line(func(column int) string {
		if t.Columns[column].Kind == Numbers {
			return "--:"
		}
		return "---"
	})
	for _, row := range t.Rows {
		line(func(column int) string {
			if cell := row[column]; cell.Interval != nil { // our own brackets, which make no link
				return cell.Text
			}
			return EscapeMarkdown(row[column].Text)
		})
	}
	if t.Note != "" {
		out.WriteString("\n" + EscapeMarkdown(t.Note) + "\n")
	}
	return out.String()
}
