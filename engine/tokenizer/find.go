package tokenizer

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"
)

// finder searches a text.
type finder struct {
	// find reports the byte range of each match, left to right. It may keep a buffer in scratch.
	find func(text string, scratch *[]rune, found func(start, end int)) error
	// meet says how the search can meet a seam between two characters.
	meet func(before, after rune) contact
}

// findString takes a needle that is not empty.
func findString(needle string) finder {
	find := func(text string, _ *[]rune, found func(start, end int)) error {
		for done := 0; ; {
			at := strings.Index(text[done:], needle)
			if at < 0 {
				return nil
			}
			done += at + len(needle)
			found(done-len(needle), done)
		}
	}
	meet := func(before, after rune) contact {
		return contact{
			crosses: strings.Contains(needle, string(before)+string(after)),
			mayEnd:  strings.HasSuffix(needle, string(before)), mayStart: strings.HasPrefix(needle, string(after)),
			ends: needle == string(before), starts: needle == string(after),
		}
	}
	return finder{find, meet}
}

func findCharacters(matches func(rune) bool) finder {
	find := func(text string, _ *[]rune, found func(start, end int)) error {
		for at, character := range text {
			if matches(character) {
				found(at, at+utf8.RuneLen(character))
			}
		}
		return nil
	}
	meet := func(before, after rune) contact {
		ends, starts := matches(before), matches(after)
		return contact{mayEnd: ends, mayStart: starts, ends: ends, starts: starts}
	}
	return finder{find, meet}
}

// findPattern compiles a pattern in Oniguruma's syntax, in which ^ and $ match at every line.
func findPattern(pattern string) (finder, error) { return findPatternWithin(pattern, patience) }

func findPatternWithin(pattern string, patience time.Duration) (finder, error) {
	if len(pattern) > maxPatternBytes {
		return finder{}, fmt.Errorf("pattern %.60q has %d bytes, and the limit is %d",
			pattern, len(pattern), maxPatternBytes)
	}
	translated, err := translatePattern(pattern)
	if err != nil {
		return finder{}, fmt.Errorf("pattern %.60q: %w", pattern, err)
	}
	compiled, err := compilePattern(translated, patience, stackSlots)
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), " in `") // what follows is the long translated pattern
		return finder{}, fmt.Errorf("pattern %.60q: %s", pattern, reason)
	}
	find := func(text string, scratch *[]rune, found func(start, end int)) error {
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
			err = fmt.Errorf("the tokenizer's pattern %.60q backtracks beyond the limit on a text of %d characters",
				pattern, len(s.runes))
		}
		return err
	}
	tree, err := syntax.Parse(translated, syntax.ParseOptions{RegexOptions: syntax.RegexOptions(patternOptions)})
	if err != nil {
		return finder{}, fmt.Errorf("pattern %.60q: %w", pattern, err)
	}
	meet := func(before, after rune) contact {
		whole := reachOf(tree.Root, before, after)
		if whole.crosses || whole.looksBack || whole.empty {
			return contact{crosses: true}
		}
		// If the character matches where the text ends with it, it is in that match or in one that began earlier.
		ends, err := compiled.MatchRunes([]rune{before})
		return contact{mayEnd: whole.ends, mayStart: whole.starts, ends: ends && err == nil}
	}
	return finder{find, meet}, nil
}

const patternOptions = regexp2.Multiline | regexp2.ExplicitCapture

func compilePattern(translated string, timeout time.Duration, slots int) (*regexp2.Regexp, error) {
	compiled, err := regexp2.Compile(translated, patternOptions, regexp2.OptionMaxBacktrackingStackSize(slots))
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
