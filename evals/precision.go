package evals

import (
	"context"
	"slices"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
)

// Remade follows any change of the coders' networks since the comparison was prepared.
func (c *Comparison) Remade(ctx context.Context) error { return c.allowRounding(ctx) }

// allowRounding chooses where the pass may leave float32 without harm. Generation and servers have no such choice,
// since one token's change there sends a whole response another way. It goes by all of a run's sequences, so that
// every shard chooses alike.
func (c *Comparison) allowRounding(ctx context.Context) error {
	if c.Settings.Precision == task.Exact || c.runner != nil || c.served() || c.ownPass {
		return nil
	}
	if c.Models.Logits != nil { // which has no weights to judge a coder's by
		return nil
	}
	scored := make([]int, max(len(c.Work.Benchmarks), 1))
	for _, sequence := range c.Work.Sequences {
		scored[sequence.Group] += len(sequence.Scored)
	}
	eightBits := c.Settings.Precision == task.Auto && c.Settings.GainsByEightBits() &&
		slices.Min(scored) >= stream.LeastTokensToRound
	sixteenBits := slices.Min(scored) >= stream.LeastTokensForSixteenBits && !c.needsFloats()

	ref := c.Models.Models[0].Network
	for index := 1; index < len(c.Models.Models); index++ {
		coder := &c.Models.Models[index]
		if eightBits {
			if err := stream.AllowRounding(ctx, ref, coder.Network, c.Settings.Threads); err != nil {
				return err
			}
		}
		// Where activations are quantised, any change of the last bits draws all their rounding errors anew, which
		// takes as many tokens to average out as does rounding to 8 bits.
		redrawn := c.Models.Models[0].RoundsActivations() || coder.RoundsActivations()
		if redrawn && slices.Min(scored) < stream.LeastTokensToRound {
			continue
		}
		// A control may be all but the same as the ref, and its figures stand beside its coder's.
		if sixteenBits && coder.Control == nil {
			var err error
			coder.SixteenBits, err = c.Settings.SuitsSixteenBits(ctx, ref, coder.Network)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// needsFloats reports whether the work has figures that rounding to 16 bits would show in. Attribution compares
// the ref with itself but for one layer, and a probe grades the ref's own answer once for all coders.
func (c *Comparison) needsFloats() bool {
	if c.Work.Analysis != nil && c.Work.Analysis.Attribute {
		return true
	}
	return slices.ContainsFunc(c.Work.Sequences, func(s stream.Sequence) bool {
		return s.Searches != nil || s.Best != nil
	})
}
