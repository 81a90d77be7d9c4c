package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// finder reports the byte range of each match, left to right. It may keep a buffer in scratch.
type finder func(text string, scratch *[]rune, found func(start, end int)) error

func findString(needle string) finder {
	return func(text string, _ *[]rune, found func(start, end int)) error {
		for done := 0; needle != ""; {
			at := strings.Index(text[done:], needle)
			if at < 0 {
				break
			}
			done += at + len(needle)
			found(done-len(needle), done)
		}
		return nil
	}
}

func findCharacters(matches func(rune) bool) finder {
	return func(text string, _ *[]rune, found func(start, end int)) error {
		for at, character := range text {
			if matches(character) {
				found(at, at+utf8.RuneLen(character))
			}
		}
		return nil
	}
}

// findPattern compiles a pattern in Oniguruma's syntax, in which ^ and $ match at every line.
func findPattern(pattern string) (finder, error) {
	translated, err := translatePattern(pattern)
	if err != nil {
		return nil, fmt.Errorf("pattern %.60q: %w", pattern, err)
	}
	// The backtracking stack grows with the length of a word, and no word is too long.
	compiled, err := regexp2.Compile(translated,
		regexp2.Multiline|regexp2.ExplicitCapture, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), " in `") // what follows is the long translated pattern
		return nil, fmt.Errorf("pattern %.60q: %s", pattern, reason)
	}
	return func(text string, scratch *[]rune, found func(start, end int)) error {
		runes := (*scratch)[:0]
		for _, character := range text {
			runes = append(runes, character)
		}
		*scratch = runes
		index, offset := 0, 0 // one position, in runes and in bytes
		advance := func(target int) int {
			for ; index < target; index++ {
				offset += utf8.RuneLen(runes[index])
			}
			return offset
		}
		lastEnd := -1
		return compiled.FindRunesMatches(runes, 0, func(match regexp2.MatchView) bool {
			start, length, _ := match.GroupRange(0)
			// Oniguruma's iterator drops an empty match that touches the match before it.
			if length > 0 || start != lastEnd {
				found(advance(start), advance(start+length))
			}
			lastEnd = start + length
			return true
		})
	}, nil
}
