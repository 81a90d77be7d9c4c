package evals

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/evals/internal/respond"
	"github.com/moeval/moeval/evals/internal/task"
	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/results/assemble"
)

func (g *Generation) check() error {
	switch {
	case g == nil:
	case g.Samples < 0 || g.MaxTokens < 0 || g.TopK < 0:
		return errors.New("samples, the most tokens and top-k must not be below 0")
	case g.Temperature != nil && !(*g.Temperature >= 0 && *g.Temperature <= math.MaxFloat32):
		return errors.New("the temperature must be a number from 0 up")
	case g.TopP != nil && !(*g.TopP > 0 && *g.TopP <= 1):
		return errors.New("top-p must be above 0, and at most 1")
	case slices.Contains(g.Stop, ""):
		return errors.New("a stop text must not be empty")
	}
	return nil
}

// generate prepares a benchmark in generate mode. samples is the benchmark's own number, and finish, which
// may be nil, adds what else the benchmark says of a coder's attempts.
func (c *Comparison) generate(ctx context.Context, benchmark assemble.Benchmark, problems task.Task, samples int, finish func(*assemble.Generation)) (err error) {
	s, g := c.settings, c.settings.Generation
	samples = cmp.Or(g.Samples, samples)
	if g.Samples == 0 && g.Temperature != nil && *g.Temperature == 0 {
		samples = 1 // more would be the same
	}
	c.runner, err = respond.New(benchmark.Name, problems, c.lineup, respond.Options{
		Samples: samples, MaxTokens: g.MaxTokens, Temperature: g.Temperature, TopP: g.TopP, TopK: g.TopK, Stop: g.Stop, Thinking: g.Thinking,
		Seed: s.Seed, Context: c.work.Context, Threads: s.Threads, Exact: s.Exact, Memory: s.Memory, Phase: s.Phase, Progress: s.Progress,
		Long: s.Long,
	})
	if err != nil {
		return err
	}
	if c.served() {
		if err := c.checkServers(ctx); errors.Is(err, lineup.ErrNoPromptLogProbabilities) || err != nil && c.lineup.Tokenizer == nil {
			c.leaveUnmeasured(err)
		} else if err != nil {
			return err
		}
	}
	c.lineup.WarnOfGeneration()
	c.runner.AddPrompts(c.work)
	sampling := c.runner.Sampling()
	c.work.Benchmarks = append(c.work.Benchmarks, func(coder int) assemble.Benchmark {
		own := benchmark
		own.Generation = &assemble.Generation{Sampling: sampling, Attempts: c.runner.Attempts(coder)}
		if finish != nil {
			finish(own.Generation)
		}
		return own
	})

	c.resolved["stop-tokens"] = c.lineup.StopTokens()
	c.resolved["samples"], c.resolved["temperature"], c.resolved["stop"] = samples, sampling.Temperature, g.Stop
	c.resolved["top-p"], c.resolved["top-k"], c.resolved["thinking"] = cmp.Or(sampling.TopP, 1), sampling.TopK, g.Thinking
	if c.resolved["max-tokens"] = nil; sampling.MaxTokens > 0 {
		c.resolved["max-tokens"] = sampling.MaxTokens
	}
	return nil
}

func (c *Comparison) leaveUnmeasured(reason error) {
	c.unmeasured = true
	why, _, _ := strings.Cut(reason.Error(), "\n")
	c.work.Warnf("%s%s", unmeasured, why)
}

const unmeasured = "divergence is not measured, and its keys are null: "

func saysUnmeasured(warning string) bool { return strings.HasPrefix(warning, unmeasured) }

// Resume has Run save each response in a journal as it comes, and first takes over those that the journal
// holds. It returns how many it found, and how many the run needs: none, unless the models generate.
//
// The journal's type is internal: it serves moeval's command, and its members may change.
func (c *Comparison) Resume(journal respond.Journal) (found, total int, err error) {
	if c.runner == nil {
		return 0, 0, nil
	}
	return c.runner.Resume(journal)
}
