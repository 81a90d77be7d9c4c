package kv

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	kvdoc "github.com/moeval/moeval/results/kv"
)

// Evaluation is checked, and has all its prompts.
type Evaluation struct {
	task.Prepared

	settings task.Settings
	options  Options
	// texts and calibrationTexts are paths; nil for the built-in texts.
	texts, calibrationTexts []string
	rows                    *longbench.Set // nil if LongBench is skipped

	notes task.Work // for its warnings and its records of data
	plan  *generate.TrialPlan
	// caches are the distinct ones. outcomeOf gives each profile's place among a trial's outcomes, the dense one's
	// first.
	caches      []paging.Settings
	outcomeOf   []int
	contexts    []int // as resolved
	setup       kvdoc.Setup
	text        []int32 // the tokens of --text that are used
	calibration [][]int32
	batches     []batch
}

// Prepare checks all that can be checked without reading the weights. Of the settings, Data holds LongBench's rows, by
// default the built-in samples; Limit is the instances of each task and the rows of each of LongBench's; and
// Calibration is the text from which selectors learn.
func Prepare(ctx context.Context, settings task.Settings, options Options) (e *Evaluation, err error) {
	if settings.HasServer() {
		return nil, errors.New("a server does not show its cache: name the model's files as --ref")
	}
	if limit := settings.Calibration.Limit; limit != 0 && limit < LeastPrompts {
		return nil, fmt.Errorf("--calibration-limit must be at least %d, since every fourth prompt is held out",
			LeastPrompts)
	}
	if err := cmp.Or(settings.Resolve(), options.Check()); err != nil {
		return nil, err
	}
	settings.Data = task.OrSample(settings.Data)
	settings.Limit = cmp.Or(settings.Limit, DefaultLimit)
	settings.Budget = budget.New(settings.Memory)
	e = &Evaluation{settings: settings, options: options}
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	e.Models, err = engine.Open(ctx, settings.Ref, nil, settings.Options)
	if err != nil {
		return nil, err
	}
	e.Models.WarnOfGeneration()
	if err := e.planTrials(ctx); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.record()
	return e, nil
}

// read comes before the model is opened, so that a mistyped name does not wait for a download.
func (e *Evaluation) read(ctx context.Context) (err error) {
	e.texts, err = ownTexts([]string{cmp.Or(e.options.Text, datasets.Sample)})
	if err != nil {
		return err
	}
	e.calibrationTexts, err = ownTexts(task.Paths(e.settings.Calibration.Data))
	if err != nil || slices.Contains(e.options.Skip, LongBench) {
		return err
	}
	e.rows, err = longbench.Load(ctx, e.options.Rows.With(e.settings))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(e.rows.Items(), IsQuestion) {
		return fmt.Errorf("%s has no rows that LongBench scores by qa_f1, as it does hotpotqa and qasper: "+
			"give such --data, or --skip longbench", e.rows.Source())
	}
	return nil
}

// record completes the Record and the Outlines.
func (e *Evaluation) record() {
	digest := sha256.New()
	for _, b := range e.batches {
		for _, prompt := range b.prompts {
			fmt.Fprintln(digest, prompt.Tokens, prompt.Forced)
		}
	}
	fingerprints := &e.Record.Fingerprints
	fingerprints.Ref, fingerprints.Data = e.Models.Models[0].Fingerprint, e.notes.Data
	fingerprints.TokenIDs = fmt.Sprintf("%x", digest.Sum(nil))
	profiles := map[string]string{}
	for _, profile := range e.options.Profiles {
		profiles[profile.Name] = profile.Settings.String()
	}
	e.Record.Settings = map[string]any{"contexts": e.contexts, "profiles": profiles, "limit": e.settings.Limit}
	e.Record.Warnings = slices.Concat(e.Models.Warnings, e.notes.Warnings)
	e.Outlines = []any{e.outline()}
}

// ownTexts checks some files, and returns those that are not the built-in sample.
func ownTexts(files []string) (own []string, err error) {
	for _, file := range files {
		err := kld.Check([]task.Source{{Path: file}}, task.OwnProtocol, 1)
		if err != nil && !errors.Is(err, kld.ErrOnlyPrompts) { // here a chat is only its words
			return nil, err
		}
		if file != datasets.Sample {
			own = append(own, file)
		}
	}
	return own, nil
}
