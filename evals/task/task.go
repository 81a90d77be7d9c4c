// Package task is what all evaluations share: their settings, their shards, and what they give the paired runner,
// which is sequences to score, or prompts and a way to grade responses.
package task

import (
	"context"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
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

// Prepared is what every evaluation knows once it has checked all that can be checked, and before its long work.
type Prepared struct {
	Models *llm.Group // nil if it opens none
	// Record has the fingerprints, the warnings so far, and each coder that gets results of its own. Its Settings are
	// those that the evaluation has chosen itself, by their flags' names.
	Record results.Run
	// Outlines have the keys and the nulls that the results will have. Their numbers mean nothing.
	Outlines []any
}

// Close closes the models' files.
func (p *Prepared) Close() error {
	if p.Models == nil {
		return nil
	}
	return p.Models.Close()
}

// Storage is where a run keeps its progress, and finds that of earlier attempts. The zero Storage keeps nothing.
type Storage struct {
	Store   *saving.Store
	Journal Journal
}

// Saved returns the responses that earlier attempts finished.
func (s Storage) Saved() ([]folder.Response, error) {
	if s.Journal == nil {
		return nil, nil
	}
	return s.Journal.Saved()
}

// Save keeps a finished response.
func (s Storage) Save(response folder.Response) error {
	if s.Journal == nil {
		return nil
	}
	return s.Journal.Save(response)
}

// Journal keeps finished responses.
type Journal interface {
	Save(response folder.Response) error
	Saved() ([]folder.Response, error)
}
