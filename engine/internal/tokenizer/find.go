package tokenizer

import (
	"fmt"
	"strings"
	"time"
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
func findPattern(pattern string) (finder, error) { return findPatternWithin(pattern, patience) }

func findPatternWithin(pattern string, patience time.Duration) (finder, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("pattern %.60q has %d bytes, and the limit is %d", pattern, len(pattern), maxPatternBytes)
	}
	translated, err := translatePattern(pattern)
	if err != nil {
		return nil, fmt.Errorf("pattern %.60q: %w", pattern, err)
	}
	compiled, err := compilePattern(translated, patience, stackSlots)
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), " in `") // what follows is the long translated pattern
		return nil, fmt.Errorf("pattern %.60q: %s", pattern, reason)
	}
	return func(text string, scratch *[]rune, found func(start, end int)) error {
		s := search{runes: (*scratch)[:0], found: found, lastEnd: -1}
		for _, character := range text {
			s.runes = append(s.runes, character)
		}
		*scratch = s.runes
		allowance := time.Duration(len(s.runes)) * patiencePerCharacter
		if s.run(compiled, patience+allowance) {
			return nil
		}
		// The text may hold one very long word, or the process may have been suspended.
		allowance += 3 * patience
		roomy, err := compilePattern(translated, allowance, stackSlots+slotsPerCharacter*len(s.runes))
		if err == nil && !s.run(roomy, allowance) {
			err = fmt.Errorf("the tokenizer's pattern %.60q backtracks beyond the limit on a text of %d characters", pattern, len(s.runes))
		}
		return err
	}, nil
}

func compilePattern(translated string, timeout time.Duration, slots int) (*regexp2.Regexp, error) {
	compiled, err := regexp2.Compile(translated, regexp2.Multiline|regexp2.ExplicitCapture, regexp2.OptionMaxBacktrackingStackSize(slots))
	if err == nil {
		compiled.MatchTimeout = timeout
	}
	return compiled, err
}

// search is a pass over one text, which can be taken up again where it stopped.
type search struct {
	runes         []rune
	found         func(start, end int)
	index, offset int // one position, in runes and in bytes
	lastEnd       int
}

func (s *search) advance(target int) int {
	for ; s.index < target; s.index++ {
		s.offset += utf8.RuneLen(s.runes[s.index])
	}
	return s.offset
}

// run reports whether it reached the end. The library's own time-out holds for one match, and not for their sum.
func (s *search) run(compiled *regexp2.Regexp, allowance time.Duration) bool {
	started, late := time.Now(), false
	err := compiled.FindRunesMatches(s.runes, s.index, func(match regexp2.MatchView) bool {
		start, length, _ := match.GroupRange(0)
		late = time.Since(started) > allowance
		// Oniguruma's iterator drops an empty match that touches the match before it.
		if length > 0 || start != s.lastEnd {
			s.found(s.advance(start), s.advance(start+length))
		}
		s.lastEnd = start + length
		return !late
	})
	return err == nil && !late
}
