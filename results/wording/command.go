package wording

import (
	"fmt"
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command quotes a program and its arguments for a POSIX shell.
func Command(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; Escape(word) != word {
			quoted[i] = spelledOut(word)
		} else if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// spelledOut quotes a word that holds characters on which a terminal would act.
func spelledOut(word string) string {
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
