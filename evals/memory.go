package evals

import (
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
)

var problemRows = budget.Use{Needs: "the results of so many problems need", Advice: "take fewer with --limit"}

// checkMemory is the last of a run's plans, and takes the sequences that the paired pass is planned for. It returns
// the largest shortfall that any plan has found, except to an evaluation that has its own pass to plan.
func (c *Comparison) checkMemory(sequences []stream.Sequence) error {
	omitted := c.Work.Omitted
	if len(c.Work.Benchmarks) > 0 {
		omitted = c.omittedProblems()
	}
	c.reserved = c.Settings.Budget.Reserved()
	problems := c.problemsBytes(omitted)
	c.reserved += problems
	c.Settings.Budget.Borrow(problemRows, problems)

	var err error
	if c.runner == nil {
		err = c.checkPass(sequences, c.Settings.Shard.Share(omitted))
	} else if !c.served() {
		err = c.checkPass(sequences, stream.Size{})
	}
	// Responses may be short, so their most is no reason to refuse. But the figure of a refusal must allow for it.
	if err == nil && c.runner != nil && c.Settings.Budget.Err() != nil {
		responses := c.runner.MostResponses(c.scoredContext(), omitted.Sequences)
		if !c.unmeasured {
			err = c.checkPass(sequences, responses)
		}
	}
	if err != nil || c.ownPass {
		return err
	}
	return c.Settings.Budget.Err()
}

// omittedProblems is the most that the problems which a reader passed over would have added.
func (c *Comparison) omittedProblems() stream.Size {
	rows, bytes := c.Settings.Budget.Omitted()
	tokens := task.TokensIn(bytes)
	if c.Work.Context > 0 {
		tokens = min(tokens, rows*int64(c.Work.Context))
	}
	c.Settings.Budget.Drop(rows*task.SequenceBytes + 8*tokens) // as ids, and in prompts
	return stream.Size{Sequences: rows, Tokens: tokens, Scored: tokens}
}

// problemsBytes is what a benchmark's results take besides their rows of tokens.
func (c *Comparison) problemsBytes(omitted stream.Size) int64 {
	// A problem has a row in each coder's document, and in the pages that are made from it.
	const forProblem = 12 << 10
	if len(c.Work.Benchmarks) == 0 {
		return 0
	}
	size := stream.SizeOf(c.Work.Sequences...)
	size.Add(omitted)
	coders := int64(len(c.Models.Models) - 1)
	if c.runner != nil {
		return forProblem * coders * (int64(c.runner.Problems()) + omitted.Sequences) * int64(1+c.runner.Samples()) / 2
	}
	if len(c.Work.Benchmarks) > 1 { // each takes a copy of its own tokens, and then they are joined
		return forProblem*coders*size.Sequences + 3*stream.RowBytes*size.Scored
	}
	return forProblem * coders * size.Sequences
}

func (c *Comparison) checkPass(sequences []stream.Sequence, omitted stream.Size) error {
	job := c.Job(sequences)
	job.Reserved = c.reserved
	if c.runner == nil {
		c.Settings.Shard.Keep(job)
	}
	if c.served() {
		return c.Settings.Budget.Defer(kld.CheckServerMemory(c.Models, *job, c.Settings.TopLogProbabilities, omitted))
	}
	_, err := job.PlanWith(omitted)
	return c.Settings.Budget.Defer(err)
}
