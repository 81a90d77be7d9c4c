package kv

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
)

// This file makes the prompts on which KV-cache profiles are tried: text, seeded tasks and LongBench's rows.

// Prompt is what a model reads before it writes.
type Prompt struct {
	ID     string
	Tokens []int32
	// Question counts the last tokens, at least one, which go through a profile's cache after any prefill.
	Question  int
	MaxTokens int

	Forced []int32 // a text's true continuation

	// These are a task's, or a row's.
	Group    string
	Row      int      // among those of its Group
	Expected []string // any one of them
	Depth    float64  // where a task's facts stand in the filler, from 0 to 1
	Cut      bool     // a row lost its middle
	// Grade scores an answer from 0 to 1. A row has one score, which is returned twice.
	Grade func(answer string) (strict, lenient float64)
}

// ErrTooShort is wrapped by the error of a context that has no room for a task or a row.
var ErrTooShort = errors.New("too short")

// PromptMaker makes prompts for one tokenizer. After an error from the tokenizer, Err is set and its prompts mean
// nothing.
type PromptMaker struct {
	Err error
	// Memory is what files are read within. It may be nil.
	Memory *budget.Budget

	tokenizer llm.Tokenizer
	seed      uint64
	space     string // what must be put before a sentence; SentencePiece adds its own
	// opening and closing surround a user's turn, up to where the assistant writes.
	opening, closing []int32
	// Thinks says that the template opens the thinking although it is told not to.
	Thinks bool
}

// NewPromptMaker finds what the chat template puts around a question.
func NewPromptMaker(tokenizer llm.Tokenizer, seed uint64) (*PromptMaker, error) {
	m := &PromptMaker{tokenizer: tokenizer, seed: seed, space: " ", opening: task.Prefix(tokenizer)}
	if tokenizer.Decode(m.encode("a")) == " a" {
		m.space = ""
	}
	if !tokenizer.HasChatTemplate() {
		m.closing = m.encode("\n")
		return m, m.Err
	}
	one, oneErr := tokenizer.EncodePrompt(m.chat("a"))
	other, otherErr := tokenizer.EncodePrompt(m.chat("b"))
	if err := errors.Join(oneErr, otherErr); err != nil {
		return nil, err
	} else if slices.Equal(one, other) {
		return nil, errors.New("the chat template leaves out what the user says")
	}
	start, end, most := 0, 0, min(len(one), len(other))
	for start < most && one[start] == other[start] {
		start++
	}
	for start+end < most && one[len(one)-1-end] == other[len(other)-1-end] {
		end++
	}
	m.opening, m.closing, m.Thinks = one[:start], one[len(one)-end:], tokenizer.OpensThinking(m.chat("a"))
	return m, m.Err
}

func (m *PromptMaker) chat(content string) llm.Prompt {
	return llm.Prompt{Messages: []llm.Message{{Role: "user", Content: content}}, Thinking: new(false)}
}

func (m *PromptMaker) encode(text string) []int32 {
	tokens, err := m.tokenizer.EncodePlain(text)
	if m.Err == nil {
		m.Err = err
	}
	return tokens
}

// random depends on the seed and the names alone, so a prompt is the same whichever others are made.
func (m *PromptMaker) random(names ...any) *rand.Rand {
	digest := fnv.New64a()
	fmt.Fprintln(digest, names...)
	return rand.New(rand.NewPCG(m.seed, digest.Sum64()))
}
