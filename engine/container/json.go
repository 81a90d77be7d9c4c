package container

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
)

// scanner walks the JSON of a safetensors header or index. Unlike encoding/json it shows repeated keys,
// and it is several times as fast on half a million entries. Its first error sticks.
type scanner struct {
	data     []byte
	position int
	depth    int
	err      error
}

func (s *scanner) fail(wanted string) {
	if s.err == nil {
		s.err = fmt.Errorf("expected %s at byte %d", wanted, s.position)
	}
}

// peek returns the next byte that is not white space, or 0 at the end or after an error.
func (s *scanner) peek() byte {
	for ; s.err == nil && s.position < len(s.data); s.position++ {
		if c := s.data[s.position]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.position++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.fail(fmt.Sprintf("%q", c))
	}
}

// sequence calls item for each of the comma-separated items between two brackets.
func (s *scanner) sequence(opening, closing byte, item func()) {
	s.expect(opening)
	s.depth++
	if s.depth > maxNesting {
		s.fail(fmt.Sprintf("at most %d levels of nesting", maxNesting))
	}
	if !s.accept(closing) {
		for more := s.err == nil; more; more = s.accept(',') {
			item()
		}
		s.expect(closing)
	}
	s.depth--
}

// object calls member for each key, which must consume the value.
func (s *scanner) object(member func(key []byte)) {
	s.sequence('{', '}', func() {
		key := s.text()
		s.expect(':')
		if s.err == nil {
			member(key)
		}
	})
}

// name reads a string that is short enough to print.
func (s *scanner) name() []byte {
	return s.short(s.text())
}

func (s *scanner) short(text []byte) []byte {
	if len(text) > maxNameBytes {
		s.fail(fmt.Sprintf("a name of at most %d bytes", maxNameBytes))
		return nil
	}
	return text
}

// text reads a string. The result may share memory with the data.
func (s *scanner) text() []byte {
	s.expect('"')
	if s.err != nil {
		return nil
	}
	escaped := false
	for end := s.position; end < len(s.data) && s.data[end] >= ' '; end++ {
		switch s.data[end] {
		case '\\':
			escaped = true
			end++
		case '"':
			text := s.data[s.position:end]
			if escaped {
				var unescaped string
				if json.Unmarshal(s.data[s.position-1:end+1], &unescaped) != nil {
					s.fail("a string with valid escapes")
				}
				text = []byte(unescaped)
			}
			s.position = end + 1
			return text
		}
	}
	s.fail("the end of the string that starts")
	return nil
}

// numbers reads an array of at most limit whole numbers, reusing the memory of into.
func (s *scanner) numbers(into []uint64, limit int) []uint64 {
	into = into[:0]
	s.sequence('[', ']', func() {
		if c := s.peek(); c < '0' || c > '9' {
			s.fail("a whole number")
		} else if len(into) == limit {
			s.fail(fmt.Sprintf("at most %d numbers", limit))
		}
		var number uint64
		for ; s.err == nil && s.position < len(s.data) && s.data[s.position]-'0' <= 9; s.position++ {
			digit := uint64(s.data[s.position] - '0')
			if number > (math.MaxUint64-digit)/10 {
				s.fail("a number that fits 64 bits")
			}
			number = number*10 + digit
		}
		into = append(into, number)
	})
	return into
}

// skip passes over any value. Bare words are not checked, since Python writes NaN and Infinity.
func (s *scanner) skip() {
	switch s.peek() {
	case '{':
		s.object(func([]byte) { s.skip() })
	case '[':
		s.sequence('[', ']', s.skip)
	case '"':
		s.text()
	default:
		start := s.position
		for s.position < len(s.data) && s.data[s.position] > ' ' &&
			!strings.ContainsRune(`,:[]{}"`, rune(s.data[s.position])) {
			s.position++
		}
		if s.position == start {
			s.fail("a value")
		}
	}
}

// finish returns the first error, or one for anything that follows the value.
func (s *scanner) finish() error {
	s.peek()
	if s.position < len(s.data) {
		s.fail("nothing more")
	}
	return s.err
}
