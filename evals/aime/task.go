package aime

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

// MathArena's protocol. It samples each model as its publisher says, and these settings serve where that is unknown.
const (
	// Samples is the number of responses to each problem.
	Samples     = 4
	maxTokens   = 131072
	temperature = 0.6
	topP        = 0.95

	instruction = "Solve the problem below. The answer is an integer from 0 to 999; " +
		"put your final answer in \\boxed{}.\n\n"
)

// Task is problems to be answered in full.
type Task struct{ items []task.Item }

// NewTask takes the first limit problems of each set, or all if limit is 0. An item's group is its domain.
func NewTask(sets []Set, limit int) *Task {
	t, ids := &Task{}, problemIDs(sets, limit)
	for _, set := range sets {
		for _, problem := range set.first(limit) {
			question := llm.Message{Role: "user", Content: instruction + problem.Statement}
			t.items = append(t.items, task.Item{
				ID: ids[len(t.items)], Group: set.Domain, Gold: strconv.Itoa(problem.Answer),
				Prompt:    llm.Prompt{Messages: []llm.Message{question}},
				MaxTokens: maxTokens, Sampling: llm.Sampling{Temperature: temperature, TopP: topP}, Open: true,
			})
		}
	}
	return t
}

func (s Set) first(limit int) []datasets.Problem {
	return s.Problems[:min(len(s.Problems), cmp.Or(limit, math.MaxInt32))]
}

// problemIDs returns the data's own ids if they tell all problems apart, and else numbers the problems. A
// limit leaves some out, but changes none.
func problemIDs(sets []Set, limit int) (ids []string) {
	seen, count := map[string]bool{"": true}, 0
	for _, set := range sets {
		for _, problem := range set.Problems {
			seen[problem.ID] = true
			count++
		}
	}
	before := 0
	for _, set := range sets {
		for index, problem := range set.first(limit) {
			if len(seen) <= count {
				problem.ID = fmt.Sprintf("AIME25_P%02d", before+index+1)
			}
			ids = append(ids, problem.ID)
		}
		before += len(set.Problems)
	}
	return ids
}

// Items implements task.Task.
func (t *Task) Items() []task.Item { return t.items }

// Grade implements task.Task.
func (t *Task) Grade(_ context.Context, item int, reply task.Reply) (task.Verdict, error) {
	text, finished := task.Answer(reply)
	if !finished {
		return task.Verdict{Reason: "no answer: truncated within the thinking"}, nil
	}
	answer, from := extract(text, reply.Truncated)
	verdict := task.Verdict{Extracted: answer, Reason: "wrong answer"}
	if answer == t.items[item].Gold {
		verdict.Score, verdict.Reason = 1, "correct"
	}
	switch from {
	case nowhere:
		verdict.Reason = "no answer"
	case cutOffBox:
		verdict.Reason = "no answer: truncated within the last box"
	case lastNumber:
		verdict.Reason += ": no usable box, so the last number was taken"
	case lastBox:
	}
	return verdict, nil
}
