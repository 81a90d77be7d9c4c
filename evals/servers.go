package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/evals/internal/remote"
	"github.com/moeval/moeval/internal/engine/lineup"
)

const (
	leastTopLogProbabilities   = 5  // for top-5 agreement
	defaultTopLogProbabilities = 20 // the most that vLLM gives unless it is told otherwise
)

func (s Servers) check() error {
	switch {
	case s.Concurrency < 0 || s.Timeout < 0 || s.Retries < 0:
		return errors.New("concurrency, the time-out and retries must not be below 0")
	case s.TopLogProbabilities != 0 && s.TopLogProbabilities < leastTopLogProbabilities:
		return fmt.Errorf("top-5 agreement needs at least %d log-probabilities a token", leastTopLogProbabilities)
	}
	return nil
}

func (s Servers) withDefaults() Servers {
	s.TopLogProbabilities = cmp.Or(s.TopLogProbabilities, defaultTopLogProbabilities)
	return s
}

// HasServer reports whether any of the models is named by a server's URL.
func (s Settings) HasServer() bool {
	return slices.ContainsFunc(slices.Concat(s.Coders, []string{s.Ref}), func(name string) bool {
		return strings.HasPrefix(strings.ToLower(name), "http://") || strings.HasPrefix(strings.ToLower(name), "https://")
	})
}

func (c *Comparison) served() bool {
	return slices.ContainsFunc(c.lineup.Models, func(model lineup.Model) bool { return model.Server != nil })
}

// checkServers makes sure that divergence can be measured through them, with as many log-probabilities as
// are to be asked for.
func (c *Comparison) checkServers(ctx context.Context) error {
	topK := c.settings.Servers.TopLogProbabilities
	c.resolved["top-logprobs"] = topK
	if err := remote.Check(ctx, c.lineup); err != nil {
		return err
	}
	for _, model := range c.lineup.Models {
		if model.Server != nil {
			if err := model.Server.Score(ctx, [][]int32{{4, 5}}, topK, func(int, []lineup.Prediction) error { return nil }); err != nil {
				return err
			}
		}
	}
	return nil
}
