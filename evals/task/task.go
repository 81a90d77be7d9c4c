// Package task is what all evaluations share: their settings, their shards, and what they give the paired runner,
// which is sequences to score, or prompts and a way to grade responses.
package task

import (
	"context"

	"github.com/moeval/moeval/engine/llm"
)

// Item is one problem.
type Item struct {
	ID     string            // as in the data; unique within a Task
	Group  string            // a difficulty, or a LongBench task
	Gold   string            // the expected answer for display, if it is short
	Labels map[string]string // what else the result says of it, such as its platform

	Prompt    llm.Prompt
	MaxTokens int // the benchmark's own limit
	Stop      []string
	Sampling  llm.Sampling // the benchmark's own
	// Open says that the benchmark has no protocol that binds all models. MaxTokens then gives way to a shorter
	// context, and Sampling to what the ref's files recommend.
	Open bool
}

// Reply is a response as a grader sees it.
type Reply struct {
	// Text may hold thinking, between <think> and </think> or the like.
	Text      string
	Truncated bool
}

// Verdict is a reply's grade.
type Verdict struct {
	Extracted string  `saved:"Extracted"` // the answer or the code; "" if there is none
	Score     float64 `saved:"Score"`     // from 0 to 1
	// Reason is such as "correct", "wrong answer", "no answer" or "time limit", with any detail after a colon.
	Reason string `saved:"Reason"`
}

// Task is a benchmark's problems.
type Task interface {
	Items() []Item
	// Grade is safe for concurrent use. An error is a fault of the grader, never of the reply.
	Grade(ctx context.Context, item int, reply Reply) (Verdict, error)
}
