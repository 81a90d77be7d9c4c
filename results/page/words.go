package page

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Escape spells out all that a terminal would obey or hide, as in \n.
func Escape(text string) string {
	return spellOut(text, func(character rune) bool { return !unicode.IsGraphic(character) })
}

func spellOut(text string, which func(rune) bool) string {
	var out strings.Builder
	for _, character := range text {
		if which(character) {
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		} else {
			out.WriteRune(character)
		}
	}
	return out.String()
}

// These bound what a report shows of answers. Lengths are in characters.
const (
	MostAnswers    = 12 // in a row, each set side by side
	MostOfCell     = 80
	MostOfAnswer   = 600
	MostOfResponse = 2400
)

// Shorten drops a text's middle. It keeps more of the end, where an answer stands.
func Shorten(text string, most int) string {
	characters := []rune(text)
	if len(characters) <= most {
		return text
	}
	start, end := most/3, len(characters)-(most-most/3)
	gap := " […" + Count(end-start, "character") + " left out…] "
	return string(characters[:start]) + gap + string(characters[end:])
}

// Join joins the texts that are not empty.
func Join(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), separator)
}

// If returns a text if it applies, and else nothing. An empty text is never shown.
func If(applies bool, text string) string {
	if !applies {
		return ""
	}
	return text
}

// Enumerate joins names as a sentence does, and counts those beyond the sixth.
func Enumerate(names []string) string {
	const most = 6
	if len(names) > most+1 {
		names = append(names[:most:most], fmt.Sprint(len(names)-most, " more"))
	}
	return And(names)
}

// And joins all of some names as a sentence does.
func And(names []string) string {
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// wordEnd is what follows a word in a sentence, as against a part of a name, a path or a flag.
var wordEnd = regexp.MustCompile(`^(?:'s?)?[.:]?(?:$|[\s,;)])`)

// WordReplacer returns a function that replaces words and phrases where they stand whole, the longest first.
func WordReplacer(replacements map[string]string) func(string) string {
	words := slices.SortedFunc(maps.Keys(replacements), func(a, b string) int { return len(b) - len(a) })
	return func(text string) string {
		var out strings.Builder
		for text != "" {
			found := slices.IndexFunc(words, func(word string) bool {
				return word != "" && strings.HasPrefix(text, word) && wordEnd.MatchString(text[len(word):])
			})
			if found >= 0 {
				out.WriteString(replacements[words[found]])
				text = text[len(words[found]):]
			}
			next := strings.IndexAny(text, " (") + 1 // where another word can begin
			if next == 0 {
				next = len(text)
			}
			out.WriteString(text[:next])
			text = text[next:]
		}
		return out.String()
	}
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command quotes a program and its arguments for a POSIX shell.
func Command(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case Escape(word) != word:
			quoted[i] = inOctal(word)
		case plainWord.MatchString(word):
			quoted[i] = word
		default:
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// inOctal quotes a word that holds characters on which a terminal would act.
func inOctal(word string) string {
	var text strings.Builder
	for _, character := range []byte(word) {
		if character < ' ' || character > '~' || character == '\'' || character == '\\' {
			fmt.Fprintf(&text, `\%03o`, character)
		} else {
			text.WriteByte(character)
		}
	}
	return "$'" + text.String() + "'"
}
