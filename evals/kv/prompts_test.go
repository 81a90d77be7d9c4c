package kv

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
)

func maker(t *testing.T, seed uint64) *PromptMaker {
	models, err := engine.Open(t.Context(), "demo", nil, llm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = models.Close() })
	m, err := NewPromptMaker(models.Tokenizer, seed)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestInstancesHideTheirFactsWhereTheySay(t *testing.T) {
	m := maker(t, 0)
	facts := map[string]string{"instruction": "When asked for", "arithmetic": "Mara has", "passkey": "The pass key is"}
	for _, task := range Tasks {
		answers := map[string]bool{}
		for index := range 9 {
			prompt, err := m.Instance(task, index, 2000)
			if err != nil || len(prompt.Tokens) != 2000 {
				t.Fatalf("%s: %d tokens, %v", task.Name, len(prompt.Tokens), err)
			}
			text := m.tokenizer.Decode(prompt.Tokens)
			if at := float64(strings.Index(text, facts[task.Part])) / float64(len(text)); math.Abs(
				at-prompt.Depth) > 0.08 {
				t.Errorf("%s: the fact stands at %.2f, not %.2f", prompt.ID, at, prompt.Depth)
			}
			if question := m.tokenizer.Decode(prompt.Tokens[2000-prompt.Question:]); strings.Contains(question,
				prompt.Expected[0]) {
				t.Errorf("%s: the question gives the answer away: %q", prompt.ID, question)
			}
			if shorter, _ := m.Instance(task, index, 500); shorter.Expected[0] != prompt.Expected[0] {
				t.Errorf("%s: the answer depends on the context", prompt.ID)
			}
			answers[prompt.Expected[0]] = true
		}
		if len(answers) < 6 {
			t.Errorf("%s has only the answers %v", task.Name, answers)
		}
		if _, err := m.Instance(task, 0, 32); !errors.Is(err, ErrTooShort) {
			t.Errorf("%s in 32 tokens: got %v", task.Name, err)
		}
	}
}

func TestSeedDecidesInstances(t *testing.T) {
	tokens := func(seed uint64) []int32 {
		prompt, _ := maker(t, seed).Instance(Tasks[2], 1, 400)
		return prompt.Tokens
	}
	if first := tokens(1); !slices.Equal(first, tokens(1)) || slices.Equal(first, tokens(2)) {
		t.Error("an instance is not a function of its seed")
	}
}

func TestNumbersAreGraded(t *testing.T) {
	grade := numberGrader("48123", "coins")
	for answer, want := range map[string][2]bool{
		" 48123.": {true, true}, "**48,123** coins": {true, true}, "48123, I think": {false, true},
		"7 and 48123": {false, true},
		"481234":      {}, "148123": {}, "48123.5": {}, "-48123": {}, "": {},
	} {
		if strict, lenient := grade(answer); [2]bool{strict, lenient} != want {
			t.Errorf("%q: got %v and %v", answer, strict, lenient)
		}
	}
}

func TestReportsAreGraded(t *testing.T) {
	p := instruction(maker(t, 0).random("any"))
	status, color, _ := strings.Cut(strings.TrimPrefix(p.expected, "STATUS:"), "\nCOLOR:")
	for answer, want := range map[string][2]bool{
		status + " \nCOLOR:" + color + "\n": {true, true}, strings.ToLower(status + "," + color): {false, true},
		status: {}, color + status: {},
	} {
		if strict, lenient := p.grade(answer); [2]bool{strict, lenient} != want {
			t.Errorf("%q: got %v and %v", answer, strict, lenient)
		}
	}
}

func TestContextsScoreTheSameTokens(t *testing.T) {
	m := maker(t, 0)
	passages, err := m.BuiltInPassages(2, 900, 20)
	if err != nil || len(passages) != 2 {
		t.Fatalf("got %d passages, %v", len(passages), err)
	}
	short, long := m.Continuation(passages[0], 100, 1), m.Continuation(passages[0], 900, 1)
	if len(short.Tokens) != 100 || len(long.Tokens) != 900 || len(long.Forced) != 20 ||
		!slices.Equal(short.Forced, long.Forced) ||
		!slices.Equal(short.Tokens[10:], long.Tokens[810:]) {
		t.Errorf("got %+v and %+v", short, long)
	}
	if _, err := m.Passages(m.encode("too short"), 1, 100, 20); err == nil {
		t.Error("a short text was taken")
	}
}
