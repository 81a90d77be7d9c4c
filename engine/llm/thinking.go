package llm

import (
	"slices"
	"strings"
	"unicode"
)

// This file knows the marks that models put around their thinking, for local tokenizers and servers' alike.

var pairs = [][2]string{
	{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"[THINK]", "[/THINK]"}, {"◁think▷", "◁/think▷"},
	{"<seed:think>", "</seed:think>"}, {"<|begin_of_thought|>", "<|end_of_thought|>"},
	{"<|START_THINKING|>", "<|END_THINKING|>"}, {"<|channel|>analysis<|message|>", "<|end|>"},
	{"<|open|>think<|sep|>", "<|close|>think<|sep|>"}, {"<thought>", "</thought>"}, {"<|channel>thought", "<channel|>"},
	{"<mm:think>", "</mm:think>"}, {"<think:opensource>", "</think:opensource>"},
	// Muse thinks in a message to itself, and has done so when it begins one to the user.
	{"to=self<|message|>", "to=user<|message|>"},
}

// ThinkingTags are the ways in which models open and close their thinking. They leave out gpt-oss, which closes it
// with a token that is other models' end of turn.
var ThinkingTags = slices.DeleteFunc(slices.Clone(pairs), func(pair [2]string) bool { return pair[1] == "<|end|>" })

// frames are the tokens from which gpt-oss, Kimi and Gemma build their marks. In a vocabulary without the first
// of a set, the others mean something else.
var frames = [][]string{
	{"<|channel|>", "<|message|>", "<|start|>", "<|end|>"},
	{"<|open|>", "<|close|>", "<|sep|>"},
	{"<|channel>", "<channel|>"},
}

// museFrame is Muse's. gpt-oss and Llama 4 each have some of its tokens, so only all of them together count.
var museFrame = []string{"<|eom|>", "<|message|>", "<|start|>"}

// ThinkingOpen reports whether a rendered prompt ends by opening a thinking block. A mark earlier in the text does not
// count, since a question may well mention one.
func ThinkingOpen(prompt string) bool {
	prompt = strings.TrimRightFunc(prompt, unicode.IsSpace)
	return slices.ContainsFunc(pairs, func(pair [2]string) bool { return strings.HasSuffix(prompt, pair[0]) })
}

// IsThinkingMarker reports whether a special token marks thinking. isToken says whether the vocabulary has another one.
func IsThinkingMarker(token string, isToken func(string) bool) bool {
	lacks := func(other string) bool { return !isToken(other) }
	if slices.Contains(museFrame, token) && !slices.ContainsFunc(museFrame, lacks) {
		return true
	}
	for _, frame := range frames {
		if slices.Contains(frame, token) {
			return isToken(frame[0])
		}
	}
	return slices.ContainsFunc(pairs, func(pair [2]string) bool { return token == pair[0] || token == pair[1] })
}

// LongestThinkingMark is more bytes than any mark has.
const LongestThinkingMark = 32

// finalChannel begins gpt-oss's answer. All before it is thinking and headers, whatever <|end|> closes.
const finalChannel = "<|channel|>final<|message|>"

// unstopped are the stretches of a response in which no stop text counts.
var unstopped = append(slices.Clone(ThinkingTags),
	[2]string{"<|channel|>analysis", finalChannel}, [2]string{"<|channel|>commentary", finalChannel})

// FirstStop returns the span of the earliest stop text that begins at the byte from or later, outside the
// response's thinking and the white space that follows it; -1 if there is none. opened says that the prompt
// opened a block. A stop within what may yet become an opening mark does not count, so text may be unfinished.
func FirstStop(text string, from int, opened bool, stops []string) (start, end int) {
	answer := 0 // where the stretch outside any block begins; -1 if the last block is not closed
	switch {
	case opened:
		answer = after(text, 0, marks(1)...)
	case beginsBareChannel(text):
		answer = after(text, 0, "assistantfinal")
	}
	for answer >= 0 {
		start, end = earliest(text, max(answer, from), stops)
		if start < 0 {
			break
		}
		opening, block := firstOpening(text, answer, end)
		if opening < 0 {
			return start, end
		}
		answer = after(text, opening, block[1])
	}
	return -1, -1
}

// beginsBareChannel recognises gpt-oss's thinking from a server that drops special tokens.
func beginsBareChannel(text string) bool {
	rest, found := strings.CutPrefix(text, "analysis")
	return found && rest != "" && rest[0] >= 'A' && rest[0] <= 'Z'
}

// marks lists every block's opening mark for side 0, and its closing one for 1.
func marks(side int) (all []string) {
	for _, block := range unstopped {
		all = append(all, block[side])
	}
	return all
}

// earliest returns the span of the first of some texts at the byte from or later, or -1.
func earliest(text string, from int, wanted []string) (start, end int) {
	start, from = -1, min(from, len(text))
	for _, one := range wanted {
		at := strings.Index(text[from:], one)
		if one != "" && at >= 0 && (start < 0 || from+at < start) {
			start, end = from+at, from+at+len(one)
		}
	}
	return start, end
}

// after returns the place that follows the first of some closing marks and any white space, or -1.
func after(text string, from int, closings ...string) int {
	start, end := earliest(text, from, closings)
	if start < 0 {
		return -1
	}
	return len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
}

// firstOpening finds the first opening mark that begins in text[from:to], or that text's end may have cut short.
// One that follows a quotation mark is only mentioned, and the last letters of a word are no sign of one.
func firstOpening(text string, from, to int) (int, [2]string) {
	lastWord := len(strings.TrimRightFunc(text, unicode.IsLetter))
	for at := from; at < to; at++ {
		if at > 0 && strings.ContainsRune("\"'`", rune(text[at-1])) {
			continue
		}
		for _, block := range unstopped {
			if strings.HasPrefix(text[at:], block[0]) || at < lastWord && strings.HasPrefix(block[0], text[at:]) {
				return at, block
			}
		}
	}
	return -1, [2]string{}
}

// ThinkingMarked reports whether a text has any mark of thinking.
func ThinkingMarked(text string) bool {
	start, _ := earliest(text, 0, append(marks(0), marks(1)...))
	return start >= 0 || beginsBareChannel(text)
}

// ClosesUnopened reports whether a text closes a block that its prompt must have opened.
func ClosesUnopened(text string) bool {
	closing, _ := earliest(text, 0, marks(1))
	if closing < 0 {
		return false
	}
	opening, _ := earliest(text[:closing], 0, marks(0))
	return opening < 0
}

// BeginsThinking reports whether a response begins with a block that is not empty.
func BeginsThinking(text string) bool {
	text = strings.TrimSpace(text)
	for _, block := range unstopped {
		if rest, found := strings.CutPrefix(text, block[0]); found {
			return !strings.HasPrefix(strings.TrimSpace(rest), block[1])
		}
	}
	return beginsBareChannel(text)
}
