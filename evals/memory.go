package evals

import (
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
)

var problemRows = budget.Use{Needs: "the results of so many problems need", Advice: "take fewer with --limit"}

// checkMemory is the last of a run's plans, and takes the sequences that the paired pass is planned for. It returns
// the largest shortfall that any plan has found, except to a sweep, which has more to plan.
func (c *Comparison) checkMemory(sequences []stream.Sequence) error {
	omitted := c.work.Omitted
	if len(c.work.Benchmarks) > 0 {
		omitted = c.omittedProblems()
	}
	c.reserved = c.memory.Reserved()
	problems := c.problemsBytes(omitted)
	c.reserved += problems
	c.memory.Borrow(problemRows, problems)

	var err error
	if c.runner == nil {
		err = c.checkPass(sequences, c.settings.Long.Shard.Share(omitted))
	} else if !c.served() {
		err = c.checkPass(sequences, stream.Size{})
	}
	// Responses may be short, so their most is no reason to refuse. But the figure of a refusal must allow for it.
	if err == nil && c.runner != nil && c.memory.Err() != nil {
		responses := c.runner.MostResponses(c.scoredContext(), omitted.Sequences)
		if !c.unmeasured {
			err = c.checkPass(sequences, responses)
		}
	}
	if err != nil || c.settings.sweeps {
		return err
	}
	return c.memory.Err()
}

// omittedProblems is the most that the problems which a reader passed over would have added.
func (c *Comparison) omittedProblems() stream.Size {
	rows, bytes := c.memory.Omitted()
	tokens := task.TokensIn(bytes)
	if c.work.Context > 0 {
		tokens = min(tokens, rows*int64(c.work.Context))
	}
	c.memory.Drop(rows*task.SequenceBytes + 8*tokens) // as ids, and in prompts
	return stream.Size{Sequences: rows, Tokens: tokens, Scored: tokens}
}

// problemsBytes is what a benchmark's results take besides their rows of tokens.
func (c *Comparison) problemsBytes(omitted stream.Size) int64 {
	// A problem has a row in each coder's document, and in the pages that are made from it.
	const forProblem = 12 << 10
	if len(c.work.Benchmarks) == 0 {
		return 0
	}
	size := stream.SizeOf(c.work.Sequences...)
	size.Add(omitted)
	coders := int64(len(c.lineup.Models) - 1)
	if c.runner != nil {
		return forProblem * coders * (int64(c.runner.Problems()) + omitted.Sequences) * int64(1+c.runner.Samples()) / 2
	}
	if len(c.work.Benchmarks) > 1 { // each takes a copy of its own tokens, and then they are joined
		return forProblem*coders*size.Sequences + 3*stream.RowBytes*size.Scored
	}
	return forProblem * coders * size.Sequences
}

func (c *Comparison) checkPass(sequences []stream.Sequence, omitted stream.Size) error {
	job := c.job(sequences)
	job.Reserved = c.reserved
	if c.runner == nil {
		c.settings.Long.Shard.Keep(job)
	}
	if c.served() {
		return c.memory.Defer(kld.CheckServerMemory(c.lineup, *job, c.settings.Servers.TopLogProbabilities, omitted))
	}
	_, err := job.PlanWith(omitted)
	return c.memory.Defer(err)
}
