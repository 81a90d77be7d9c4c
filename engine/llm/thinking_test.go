package llm

import (
	"slices"
	"strings"
	"testing"
)

func TestATokenMarksThinkingOnlyInItsOwnVocabulary(t *testing.T) {
	for _, c := range []struct{ model, marks, others string }{
		{"Muse", "<|start|> <|message|> <|eom|>", "<|eot|>"},
		{"gpt-oss", "<|start|> <|message|> <|channel|> <|end|>", "<|return|>"},
		{"Llama 4", "", "<|eom|> <|eot|>"},
		{"Phi", "", "<|end|>"},
		{"Gemma 4", "<|channel> <channel|>", "<|turn>"},
	} {
		marks := strings.Fields(c.marks)
		vocabulary := append(strings.Fields(c.others), marks...)
		isToken := func(token string) bool { return slices.Contains(vocabulary, token) }
		for _, token := range vocabulary {
			if got := IsThinkingMarker(token, isToken); got != slices.Contains(marks, token) {
				t.Errorf("%s of %s: got %v", token, c.model, got)
			}
		}
	}
}
