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
}

// frames are the tokens from which gpt-oss, Kimi and Gemma build their marks. In a vocabulary without the first
// of a set, the others mean something else.
var frames = [][]string{
	{"<|channel|>", "<|message|>", "<|start|>", "<|end|>"},
	{"<|open|>", "<|close|>", "<|sep|>"},
	{"<|channel>", "<channel|>"},
}

// ThinkingOpen reports whether a rendered prompt ends by opening a thinking block. A mark earlier in the text does not
// count, since a question may well mention one.
func ThinkingOpen(prompt string) bool {
	prompt = strings.TrimRightFunc(prompt, unicode.IsSpace)
	return slices.ContainsFunc(pairs, func(pair [2]string) bool { return strings.HasSuffix(prompt, pair[0]) })
}

// IsThinkingMarker reports whether a special token marks thinking. isToken says whether the vocabulary has another one.
func IsThinkingMarker(token string, isToken func(string) bool) bool {
	for _, frame := range frames {
		if slices.Contains(frame, token) {
			return isToken(frame[0])
		}
	}
	return slices.ContainsFunc(pairs, func(pair [2]string) bool { return token == pair[0] || token == pair[1] })
}
