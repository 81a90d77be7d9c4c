package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// addedToken is found in the text as a whole, before the text is split into words.
type addedToken struct {
	id   int32
	text string

	control               bool // ordinary text to EncodePlain
	normalised            bool // looked for after the normaliser has run
	verbatim              bool // its text is already as the normaliser would leave it
	stripLeft, stripRight bool // swallows the white space on that side
	singleWord            bool // does not match next to a word character
}

// isControl says whether llama.cpp would hold an added token to be a control token. Its converter and loader go by
// the spelling where the model's files do not declare the token special, and so must we for EncodePlain to give the
// same ids from both containers.
func isControl(text string, declared bool) bool {
	switch text {
	case "<|channel|>", "<|message|>", "<|start|>", "<|constrain|>", // gpt-oss
		"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<tool_response|>", `<|"|>`: // Gemma 4
		return false
	case "<pad>", "<mask>", "<2mass>", "[@BOS@]", "<end_of_turn>", "</s>", "<eos>", "[EOS]", "[EOT]", "<EOT>",
		"<turn|>", "<|tool_response>", "[e~[":
		return true
	}
	enclosed := func(opening, closing string) bool {
		return strings.HasPrefix(text, opening) && strings.HasSuffix(text, closing)
	}
	return declared || enclosed("<|", "|>") || enclosed("<｜", "｜>") || enclosed("<unused", ">")
}

// addedSet is a byte trie of added tokens. Node 0 is the root.
type addedSet struct {
	begins [256]bool
	edges  map[trieEdge]int32
	ends   map[int32]*addedToken

	touched seamCache // by mayTouch
}

type trieEdge struct {
	node int32
	next byte
}

func (s *addedSet) add(token addedToken) {
	if token.text == "" {
		return
	}
	if s.edges == nil {
		s.edges, s.ends = map[trieEdge]int32{}, map[int32]*addedToken{}
	}
	s.begins[token.text[0]] = true
	node := int32(0)
	for i := range len(token.text) {
		edge := trieEdge{node, token.text[i]}
		if s.edges[edge] == 0 {
			s.edges[edge] = int32(len(s.edges) + 1)
		}
		node = s.edges[edge]
	}
	if s.ends[node] == nil {
		s.ends[node] = &token
	}
}

// longest returns the longest token with which the text begins, or nil.
func (s *addedSet) longest(text string, control bool) *addedToken {
	var found *addedToken
	node := int32(0)
	for i := range len(text) {
		node = s.edges[trieEdge{node, text[i]}]
		if node == 0 {
			break
		}
		if token := s.ends[node]; token != nil && (control || !token.control) {
			found = token
		}
	}
	return found
}

// partition visits, in order, each added token (without the white space that it swallows) and each stretch of text
// between them, for which token is nil. Control tokens are looked for only if control is set.
func (s *addedSet) partition(text string, control bool, visit func(span Span, token *addedToken) error) error {
	done := 0
	for at := 0; at < len(text) && s.edges != nil; at++ {
		if !s.begins[text[at]] {
			continue
		}
		token := s.longest(text[at:], control)
		if token == nil {
			continue
		}
		match := Span{at, at + len(token.text)}
		at = match.End - 1
		if token.singleWord && touchesWord(text, match) {
			continue
		}
		before := match.Start
		if token.stripLeft && before > done {
			before = done + len(strings.TrimRightFunc(text[done:before], unicode.IsSpace))
		}
		if before > done {
			if err := visit(Span{done, before}, nil); err != nil {
				return err
			}
		}
		if err := visit(match, token); err != nil {
			return err
		}
		done = match.End
		if token.stripRight {
			done = len(text) - len(strings.TrimLeftFunc(text[done:], unicode.IsSpace))
		}
	}
	if done < len(text) {
		return visit(Span{done, len(text)}, nil)
	}
	return nil
}

func touchesWord(text string, span Span) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:span.Start])
	after, _ := utf8.DecodeRuneInString(text[span.End:])
	return isWordCharacter(before) || isWordCharacter(after)
}
