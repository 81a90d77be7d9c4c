package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/internal/caveat"
)

const raiseScoredContext = "raise --logprobs-ctx if the servers have memory to spare for the logits"

func (c *Comparison) served() bool {
	return slices.ContainsFunc(c.Models.Models, func(model llm.Model) bool { return model.Server != nil })
}

// checkServers makes sure that divergence can be measured through them, with as many log-probabilities as
// are to be asked for.
func (c *Comparison) checkServers(ctx context.Context) error {
	topK := c.Settings.TopLogProbabilities
	c.Record.Settings["top-logprobs"] = topK
	if err := kld.CheckServers(ctx, c.Models); err != nil {
		return err
	}
	for _, model := range c.Models.Models {
		if model.Server == nil {
			continue
		}
		err := model.Server.Score(ctx, [][]int32{{4, 5}}, topK, func(int, []llm.Prediction) error { return nil })
		if err != nil {
			return err
		}
	}
	return nil
}

// window lowers a number of tokens to what every server can score. Either may be 0, for no limit.
func (c *Comparison) window(tokens int) int {
	for _, model := range c.Models.Models {
		if model.Server != nil && model.Server.Window() > 0 {
			tokens = min(cmp.Or(tokens, model.Server.Window()), model.Server.Window())
		}
	}
	return tokens
}

// scoredContext is the most tokens of a prompt with its response that the paired pass takes; 0 for all.
func (c *Comparison) scoredContext() int {
	if !c.served() {
		return 0
	}
	return c.window(c.Settings.ScoredContext)
}

// planServedDivergence finds out whether, and on which problems, a benchmark's divergence can be measured.
func (c *Comparison) planServedDivergence(ctx context.Context) error {
	c.Record.Settings["logprobs-ctx"] = c.scoredContext()
	err := c.checkServers(ctx)
	obstructed := errors.Is(err, llm.ErrNoPromptLogProbabilities) || errors.As(err, new(kld.ServerObstacle))
	if err != nil && ctx.Err() == nil && (obstructed || c.Models.Tokenizer == nil) {
		c.leaveUnmeasured(err)
		return nil
	}
	if err != nil {
		return err
	}
	if err := c.checkOverlong(); err != nil {
		c.leaveUnmeasured(err)
	}
	return nil
}

// checkOverlong warns of the prompts that are too long for a server to score, and fails if that is all of them.
func (c *Comparison) checkOverlong() error {
	switch overlong, all := c.runner.Overlong(c.scoredContext()); overlong {
	case 0:
	case all:
		return fmt.Errorf("every prompt has %d tokens or more: %s", c.scoredContext(), raiseScoredContext)
	default:
		c.Work.Warnf("divergence leaves out the %d of the %d prompts that have %d tokens or more: %s",
			overlong, all, c.scoredContext(), raiseScoredContext)
	}
	return nil
}

// warnOfOtherWeights ends a run. Each reply has been checked already, so no figure is affected.
func (c *Comparison) warnOfOtherWeights(ctx context.Context) {
	for _, model := range c.Models.Models {
		if model.Server == nil {
			continue
		}
		if err := model.Server.CheckWeights(ctx); err != nil {
			c.Work.Warnf("%v; the figures are all from the first weights"+caveat.Harmless, err)
		}
	}
}
