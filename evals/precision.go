package evals

import (
	"context"
	"slices"

	"github.com/moeval/moeval/engine/stream"
)

// precision is the name that results record.
func (s Settings) precision() string {
	switch {
	case s.Exact:
		return "exact"
	case s.Fast:
		return "fast"
	}
	return "auto"
}

// allowRounding lets the coders round their activations where the precision auto finds that harmless. Generation and
// servers have none, since one token's change there sends a whole response another way. It goes by all of a run's
// sequences, so that every shard chooses alike.
func (c *Comparison) allowRounding(ctx context.Context) error {
	if c.settings.precision() != "auto" || c.runner != nil || c.served() || c.settings.sweeps {
		return nil
	}
	scored := make([]int, max(len(c.work.Benchmarks), 1))
	for _, sequence := range c.work.Sequences {
		scored[sequence.Group] += len(sequence.Scored)
	}
	if slices.Min(scored) < stream.LeastTokensToRound {
		return nil
	}
	ref := c.lineup.Models[0]
	for _, coder := range c.lineup.Models[1:] {
		if err := stream.AllowRounding(ctx, ref.Network, coder.Network, c.settings.Threads); err != nil {
			return err
		}
	}
	return nil
}
