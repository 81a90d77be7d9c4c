// Package python spells values as Python does, since that is how a model saw them in its training.
package python

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Float is repr of a finite float.
func Float(value float64) string {
	if size := math.Abs(value); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// JSONString is json.dumps of a text. ascii is its ensure_ascii.
func JSONString(text string, ascii bool) string {
	var out strings.Builder
	for _, character := range text {
		switch short := strings.IndexRune("\"\\\b\f\n\r\t", character); {
		case short >= 0:
			out.Write([]byte{'\\', `"\bfnrt`[short]})
		case character < ' ' || ascii && character > '~':
			for _, unit := range utf16.AppendRune(nil, character) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		default:
			out.WriteRune(character)
		}
	}
	return `"` + out.String() + `"`
}

// String is repr of a text.
func String(text string) string {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	var out strings.Builder
	for _, character := range text {
		switch short := strings.IndexRune("\\\n\r\t", character); {
		case short >= 0:
			out.Write([]byte{'\\', `\nrt`[short]})
		case character == quote:
			out.WriteString(`\` + string(quote))
		case unicode.IsPrint(character):
			out.WriteRune(character)
		case character <= 0xff:
			fmt.Fprintf(&out, `\x%02x`, character)
		case character <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, character)
		default:
			fmt.Fprintf(&out, `\U%08x`, character)
		}
	}
	return string(quote) + out.String() + string(quote)
}
