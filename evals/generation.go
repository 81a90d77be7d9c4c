package evals

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results/assemble"
)

// Generate prepares a benchmark in generate mode. samples is the benchmark's own number, and finish, which
// may be nil, adds what else the benchmark says of a coder's attempts.
func (c *Comparison) Generate(
	ctx context.Context, benchmark assemble.Benchmark, problems task.Task, samples int,
	finish func(*assemble.Generation),
) (err error) {
	settings := c.Settings
	settings.Context = c.Work.Context
	c.runner, err = respond.New(ctx, settings, c.Models, benchmark.Name, problems, samples)
	if err != nil {
		return err
	}
	if c.served() {
		if err := c.planServedDivergence(ctx); err != nil {
			return err
		}
	}
	c.Models.WarnOfGeneration()
	c.runner.AddPrompts(c.Work)
	sampling := c.runner.Sampling()
	c.Work.Benchmarks = append(c.Work.Benchmarks, func(coder int) assemble.Benchmark {
		own := benchmark
		own.Generation = &assemble.Generation{Sampling: sampling, Attempts: c.runner.Attempts(coder)}
		if finish != nil {
			finish(own.Generation)
		}
		return own
	})
	c.Record.Settings["samples"] = c.runner.Samples()
	c.recordSampling(c.Models)
	return nil
}

// recordSampling takes the models that generate.
func (c *Comparison) recordSampling(models *llm.Group) {
	sampling := c.runner.Sampling()
	maps.Copy(c.Record.Settings, map[string]any{
		"stop-tokens": models.StopTokens(), "temperature": sampling.Temperature,
		"top-p": cmp.Or(sampling.TopP, 1), "top-k": sampling.TopK, "min-p": task.UnlessZero(sampling.MinP),
		"max-tokens":         task.UnlessZero(sampling.MaxTokens),
		"repetition-penalty": task.UnlessZero(sampling.RepetitionPenalty),
	})
}

// measureResponses is the paired pass over the ref's responses, which are numbered as their problems are. Any scores
// are in by then, so a server that fails in it, or too little memory, costs a benchmark only its figures of divergence.
func (c *Comparison) measureResponses(ctx context.Context) (*stream.Job, []stream.Measurement, error) {
	job := c.Job(nil)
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
	if obstructed && ctx.Err() == nil && !c.refReplies {
		c.leaveUnmeasured(err)
		return c.Job(nil), make([]stream.Measurement, len(job.Models)-1), nil
	}
	if shortened {
		c.Work.Warnf("divergence covers only the first %d tokens of a prompt with its response: %s",
			c.scoredContext(), raiseScoredContext)
	}
	return job, measurements, err
}

func (c *Comparison) leaveUnmeasured(reason error) {
	c.unmeasured = true
	why, _, _ := strings.Cut(reason.Error(), "\n")
	c.Work.Warnf("%s%s", unmeasured, why)
}

const unmeasured = "divergence is not measured, and its keys are null: "
