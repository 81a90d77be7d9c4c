package livecodebench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// This file probes LiveCodeBench: one teacher-forced pass up to the output of a problem's first test, and the token
// that each model would write there.

// Probe adds a sequence for each problem, whose domain is its difficulty.
func Probe(w *task.Work, request task.Request, set *Set) error {
	tokenizer, limit := request.Tokenizer, cmp.Or(w.Context, math.MaxInt32)
	text := func(id int32) string { return strings.ToValidUTF8(string(tokenizer.Piece(id)), "\uFFFD") }
	var rows []assemble.CodeProblem
	var golds []int32
	var best [][]int32 // [problem][model]
	truncated := 0
	for index, item := range set.Items() {
		prompt, output := set.Probe(index)
		tokens, gold, err := splitProbe(tokenizer, prompt, output)
		if err != nil {
			return fmt.Errorf("%s: problem %s: %w", set.Source(), item.ID, err)
		}
		tokens, cut := task.DropMiddle(slices.Concat(task.Prefix(tokenizer), tokens), limit)
		if cut {
			truncated++
		}
		if !w.Add(item.Group, tokens, task.Everything) {
			return fmt.Errorf("%s: problem %s is too short to score", set.Source(), item.ID)
		}
		golds, best = append(golds, gold), append(best, make([]int32, 1+len(request.Coders)))
		w.Sequences[len(w.Sequences)-1].Best = best[index]
		rows = append(rows, assemble.CodeProblem{
			ID: item.ID, Difficulty: item.Group, Platform: item.Labels["platform"], Gold: text(gold), Truncated: cut,
		})
	}
	if truncated > 0 {
		w.Warnf("%d of LiveCodeBench's %d prompts are longer than %d tokens, and lost their middle",
			truncated, len(rows), limit)
	}
	w.Benchmarks = append(w.Benchmarks, func(coder int) assemble.Benchmark {
		graded := slices.Clone(rows)
		for index := range graded {
			guess := func(id int32) assemble.Guess { return assemble.Guess{Text: text(id), Pass: id == golds[index]} }
			graded[index].Ref, graded[index].Coder = guess(best[index][0]), guess(best[index][coder])
		}
		return assemble.Benchmark{
			Name: results.LiveCodeBench, DataSource: set.Source(), Window: set.Window(), CodeProblems: graded,
		}
	})
	return nil
}

// splitProbe encodes a prompt and its output as one text, as a model has seen such text, and parts the ids before
// the first that holds some of the output. An empty output is a line break.
func splitProbe(tokenizer llm.Tokenizer, prompt, output string) (tokens []int32, first int32, err error) {
	alone, err := tokenizer.Encode(prompt)
	if err != nil {
		return nil, 0, err
	}
	whole, err := tokenizer.Encode(prompt + cmp.Or(output, "\n"))
	if err != nil {
		return nil, 0, err
	}
	rest := 0 // bytes of the prompt
	for _, id := range alone {
		rest += len(tokenizer.Piece(id))
	}
	for index, id := range whole {
		rest -= len(tokenizer.Piece(id))
		if rest < 0 {
			return whole[:index], id, nil
		}
	}
	return nil, 0, fmt.Errorf("its first test's output, %.20q, has no tokens", output)
}
