package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results/assemble"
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
	case g.NoTopK && g.TopK > 0:
		return errors.New("top-k cannot be both set and switched off")
	case g.MinP != nil && !(*g.MinP >= 0 && *g.MinP <= 1):
		return errors.New("min-p must be from 0 to 1")
	case g.RepetitionPenalty != nil && !llm.IsPenalty(*g.RepetitionPenalty):
		return errors.New("the repetition penalty must be from 0.01 to 100")
	case slices.Contains(g.Stop, ""):
		return errors.New("a stop text must not be empty")
	case g.ReasoningEffort != "" && !slices.Contains(llm.Efforts, g.ReasoningEffort):
		return fmt.Errorf("the reasoning effort is one of %s, not %q", strings.Join(llm.Efforts, ", "), g.ReasoningEffort)
	case g.ReasoningEffort != "" && g.Thinking != nil && *g.Thinking == (g.ReasoningEffort == "none"):
		return fmt.Errorf("--thinking contradicts --reasoning-effort %s: leave one out", g.ReasoningEffort)
	}
	return nil
}

// generate prepares a benchmark in generate mode. samples is the benchmark's own number, and finish, which
// may be nil, adds what else the benchmark says of a coder's attempts.
func (c *Comparison) generate(ctx context.Context, benchmark assemble.Benchmark, problems task.Task, samples int, finish func(*assemble.Generation)) (err error) {
	s, g := c.settings, c.settings.Generation
	options := respond.Options{
		Samples: g.Samples, UsualSamples: samples, MaxTokens: g.MaxTokens, Temperature: g.Temperature, TopP: g.TopP,
		MinP: g.MinP, RepetitionPenalty: g.RepetitionPenalty, Stop: g.Stop, Thinking: g.Thinking, Effort: g.ReasoningEffort,
		Seed: s.Seed, Context: c.work.Context, Threads: s.Threads, Exact: !s.Fast, Memory: s.Memory, Phase: s.Phase, Progress: s.Progress,
		Long: s.Long, Budget: c.memory,
	}
	if g.TopK > 0 || g.NoTopK {
		options.TopK = &g.TopK
	}
	c.runner, err = respond.New(ctx, benchmark.Name, problems, c.lineup, options)
	if err != nil {
		return err
	}
	if c.served() {
		if err := c.planServedDivergence(ctx); err != nil {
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
	c.resolved["samples"], c.resolved["temperature"], c.resolved["stop"] = c.runner.Samples(), sampling.Temperature, g.Stop
	c.resolved["top-p"], c.resolved["top-k"], c.resolved["thinking"] = cmp.Or(sampling.TopP, 1), sampling.TopK, g.Thinking
	c.resolved["max-tokens"], c.resolved["min-p"] = unlessZero(sampling.MaxTokens), unlessZero(sampling.MinP)
	c.resolved["repetition-penalty"] = unlessZero(sampling.RepetitionPenalty)
	c.resolved["reasoning-effort"] = unlessZero(sampling.ReasoningEffort)
	return nil
}

// unlessZero gives run.json a null for a setting that is not in force.
func unlessZero[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

// measureResponses is the paired pass over the ref's responses, which are numbered as their problems are. The scores
// are in by then, so a server that fails in it, or too little memory, costs only the figures of divergence.
func (c *Comparison) measureResponses(ctx context.Context) (*stream.Job, []stream.Measurement, error) {
	job := c.job(nil)
	job.Reserved += c.problemsBytes(stream.Size{})
	var measurements []stream.Measurement
	var shortened bool
	var err error
	if !c.unmeasured {
		job.Sequences, job.Places, shortened, err = c.runner.Responses(c.scoredContext())
	}
	obstructed := err != nil // by the tokenizer
	if err == nil {
		measurements, err = c.measure(ctx, job)
		obstructed = errors.As(err, new(kld.ServerObstacle)) || errors.As(err, new(*budget.Error))
	}
	if obstructed && ctx.Err() == nil {
		c.leaveUnmeasured(err)
		return c.job(nil), make([]stream.Measurement, len(job.Models)-1), nil
	}
	if shortened {
		c.work.Warnf("divergence covers only the first %d tokens of a prompt with its response: %s",
			c.scoredContext(), raiseScoredContext)
	}
	return job, measurements, err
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
