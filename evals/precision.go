package evals

import (
	"context"
	"slices"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
)

// allowRounding lets the coders round their activations where the precision auto finds that harmless. Generation and
// servers have none, since one token's change there sends a whole response another way. It goes by all of a run's
// sequences, so that every shard chooses alike.
func (c *Comparison) allowRounding(ctx context.Context) error {
	if c.Settings.Precision != task.Auto || c.runner != nil || c.served() || c.ownPass {
		return nil
	}
	scored := make([]int, max(len(c.Work.Benchmarks), 1))
	for _, sequence := range c.Work.Sequences {
		scored[sequence.Group] += len(sequence.Scored)
	}
	if slices.Min(scored) < stream.LeastTokensToRound {
		return nil
	}
	ref := c.Models.Models[0]
	for _, coder := range c.Models.Models[1:] {
		if err := stream.AllowRounding(ctx, ref.Network, coder.Network, c.Settings.Threads); err != nil {
			return err
		}
	}
	return nil
}
