package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/kv"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
)

// KV prepares to measure the ref under profiles of its KV cache. It takes no coders. Data holds LongBench's rows, by
// default the built-in samples; Limit is the instances of each task and the rows of each of LongBench's, by default 3;
// and Calibration is the text from which selectors learn.
//
// The types of the options and the result are internal: they serve moeval's command, and their members may change.
func KV(ctx context.Context, settings Settings, options kv.Options, rows LongBenchOptions) (*kv.Study, error) {
	switch limit := settings.Calibration.Limit; {
	case len(settings.Coders) > 0 || settings.Generation != nil || settings.Calibration.Profile != "":
		return nil, errors.New("KV-cache profiles are measured on the ref alone, greedily: leave out the coders, generation and the experts' profile")
	case settings.HasServer():
		return nil, errors.New("a server does not show its cache: name the model's files as --ref")
	case limit != 0 && limit < kv.LeastPrompts:
		return nil, fmt.Errorf("--calibration-limit must be at least %d, since every fourth prompt is held out", kv.LeastPrompts)
	}
	paired := settings
	paired.Coders = []string{settings.Ref}
	if err := cmp.Or(paired.check(), options.Check()); err != nil {
		return nil, err
	}
	in := kv.Input{
		Options: options, Seed: settings.Seed, Limit: cmp.Or(settings.Limit, kv.DefaultLimit), CalibrationPrompts: settings.Calibration.Limit,
		Phase: settings.Phase, Progress: settings.Progress, Store: settings.Long.Store, Memory: budget.New(settings.Memory),
	}
	if in.Phase == nil {
		in.Phase = func(string) {}
	}
	if in.Progress == nil {
		in.Progress = func(float64, string) {}
	}
	err := readKV(ctx, &in, settings, rows)
	if err != nil {
		return nil, err
	}
	if in.Group, err = settings.open(ctx); err != nil {
		return nil, err
	}
	in.Group.WarnOfGeneration()
	in.Engine = generate.Options{Threads: settings.Threads, Exact: !settings.Fast, Memory: settings.Memory}
	in.Precision = settings.precision()
	study, err := kv.Plan(ctx, in)
	if err != nil {
		return nil, errors.Join(err, in.Group.Close())
	}
	return study, nil
}

// readKV comes before the model is opened, so that a mistyped name does not wait for a download.
func readKV(ctx context.Context, in *kv.Input, settings Settings, rows LongBenchOptions) (err error) {
	if in.Texts, err = ownTexts([]string{cmp.Or(in.Text, datasets.Sample)}); err != nil {
		return err
	}
	if in.Calibration, err = ownTexts(paths(settings.Calibration.Data)); err != nil || slices.Contains(in.Skip, kv.LongBench) {
		return err
	}
	if len(settings.Data) == 0 {
		settings.Data = []Data{{Path: datasets.Sample}}
	}
	options := rows.with(settings.Data, in.Limit, settings.Download)
	options.Memory = in.Memory
	if in.Rows, err = longbench.Load(ctx, options); err != nil {
		return err
	}
	if !slices.ContainsFunc(in.Rows.Items(), kv.IsQuestion) {
		return fmt.Errorf("%s has no rows that LongBench scores by qa_f1, as it does hotpotqa and qasper: give such --data, or --skip longbench", in.Rows.Source())
	}
	return nil
}

// ownTexts checks some files, and returns those that are not the built-in sample.
func ownTexts(files []string) (own []string, err error) {
	for _, file := range files {
		if err := kld.Check([]task.Source{{Path: file}}, kld.Protocol, 1); err != nil {
			return nil, err
		}
		if file != datasets.Sample {
			own = append(own, file)
		}
	}
	return own, nil
}
