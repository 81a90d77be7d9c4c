package tokenizer

import (
	"encoding/json"
	"strconv"
	"strings"
)

// scanner walks JSON that is known to be valid, so it can pass over commas and colons as it does over spaces.
// The vocabulary and the merges are nearly all of tokenizer.json, and reflection would triple the time to load them.
type scanner struct{ rest string }

func (s *scanner) skip() {
	at := 0
	for at < len(s.rest) && (s.rest[at] <= ' ' || s.rest[at] == ',' || s.rest[at] == ':') {
		at++
	}
	s.rest = s.rest[at:]
}

// take consumes the next character if it is the given one.
func (s *scanner) take(character byte) bool {
	s.skip()
	if s.rest == "" || s.rest[0] != character {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) text() (string, bool) {
	s.skip()
	if !strings.HasPrefix(s.rest, `"`) {
		return "", false
	}
	end, escaped := 1, false
	for ; s.rest[end] != '"'; end++ {
		if s.rest[end] == '\\' {
			end++
			escaped = true
		}
	}
	quoted := s.rest[:end+1]
	s.rest = s.rest[end+1:]
	if !escaped {
		return quoted[1:end], true
	}
	var text string
	err := json.Unmarshal([]byte(quoted), &text)
	return text, err == nil
}

func (s *scanner) id() (int32, bool) {
	s.skip()
	end := 0
	for end < len(s.rest) && '0' <= s.rest[end] && s.rest[end] <= '9' {
		end++
	}
	id, err := strconv.ParseInt(s.rest[:end], 10, 32)
	s.rest = s.rest[end:]
	return int32(id), err == nil
}
