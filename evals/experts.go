package evals

import (
	"context"
	"errors"
	"fmt"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// Experts prepares to profile the ref's routing on text or chats; without Data, on the built-in sample. It takes
// no coders.
//
// The options' and the result's types are internal: they serve moeval's command, and their members may change.
func Experts(ctx context.Context, settings Settings, options expertsdoc.Options) (*experts.Profiling, error) {
	switch {
	case len(settings.Coders) > 0 || settings.Generation != nil:
		return nil, errors.New("experts are profiled on the ref alone and on given text: leave out the coders and generation")
	case settings.HasServer():
		return nil, errors.New("a server does not show its routing: name the model's files as --ref")
	}
	paired := settings
	paired.Coders = []string{settings.Ref}
	if err := paired.check(); err != nil {
		return nil, err
	}
	if len(settings.Data) == 0 {
		settings.Data = []Data{{Path: datasets.Sample}}
	}
	if settings.Progress == nil {
		settings.Progress = func(float64, string) {}
	}
	if err := kld.Check(settings.sources(), kld.Protocol, settings.Limit); err != nil {
		return nil, err
	}
	models, err := settings.open(ctx)
	if err != nil {
		return nil, err
	}
	c := &Comparison{settings: settings, lineup: models, memory: budget.New(settings.Memory)}
	profiling, err := c.planProfile(ctx, options)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return profiling, nil
}

func (c *Comparison) planProfile(ctx context.Context, options expertsdoc.Options) (profiling *experts.Profiling, err error) {
	request := task.Request{
		Tokenizer: c.lineup.Tokenizer, Models: 1, Context: c.settings.Context, ModelContext: c.lineup.Context,
		Limit: c.settings.Limit, Words: true, Memory: c.memory,
	}
	if request.Context == 0 && request.ModelContext > 0 && request.ModelContext < leastContext {
		return nil, fmt.Errorf("the model's settings give a context length of %d, too short for a window: correct them, or give --ctx", request.ModelContext)
	}
	if c.work, err = kld.Prepare(ctx, request, c.settings.sources(), kld.Protocol); err != nil {
		return nil, err
	}
	profiling, err = experts.Plan(c.lineup, c.work, *c.job(nil), options, c.settings.tierPercents(), c.settings.Long, c.memory)
	if err == nil {
		profiling.Precision = c.settings.precision()
		profiling.Fingerprints.TokenIDs = tokenFingerprint(c.work.Sequences)
	}
	return profiling, err
}
