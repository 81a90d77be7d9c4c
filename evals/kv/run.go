package kv

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals/task"
	kvdoc "github.com/moeval/moeval/results/kv"
)

// outcomeVersion rises when a saved outcome changes its meaning, so that a resumed run measures it again.
const outcomeVersion = 2

const trainingPhase, measuringPhase = "training the selector", "measuring"

// Run does the long work. The document's hardware is the caller's to describe.
func (e *Evaluation) Run(ctx context.Context, storage task.Storage) (document kvdoc.Document, err error) {
	start := time.Now()
	runner, err := e.plan.Open(ctx)
	if err != nil {
		return document, err
	}
	defer runner.Close()
	store := storage.Store
	fitted := saving.OpenMemo[*Selector](store, "selectors")
	trials := saving.OpenMemo[[]generate.Outcome](store, "trials")
	defer trials.Flush()
	if trials.Len() > 0 {
		store.Tellf("the measuring resumes with %d prompts done", trials.Len())
	}
	e.settings.Agenda(task.Phase{Name: trainingPhase, Pace: task.Uneven}, task.Phase{Name: measuringPhase})
	selectors, err := e.train(func(settings paging.Settings) (*Selector, error) {
		key := saving.Key(settings.Keys.Name, settings.Values.Name, settings.Rotate, e.calibration)
		if known, found := fitted.Get(key); found {
			return known, nil
		}
		e.settings.Phase(trainingPhase)
		e.settings.Progress(0, fmt.Sprintf("%d prompts", len(e.calibration)))
		trained, err := TrainSelector(runner, e.calibration, settings)
		if err == nil {
			fitted.Put(key, trained)
			fitted.Flush()
		}
		return trained, err
	})
	if err != nil {
		return document, err
	}

	e.settings.Phase(measuringPhase)
	done, total := 0, 0
	for _, b := range e.batches {
		for _, prompt := range b.prompts {
			total += e.effort(b, prompt)
		}
	}
	document, err = e.assemble(func(b batch, index int) ([]generate.Outcome, error) {
		before := done
		done += e.effort(b, b.prompts[index])
		key := saving.Key(outcomeVersion, b.name, b.context, index, b.prompts[index].Tokens, e.Models.StopTokens())
		if known, found := trials.Get(key); found {
			return known, nil
		}
		e.settings.Progress(float64(before)/float64(total),
			fmt.Sprintf("%s %d/%d at %d tokens", b.name, index+1, len(b.prompts), b.context))
		outcomes, err := runner.Run(e.trialOf(b, b.prompts[index]), e.caches)
		if err == nil {
			trials.Put(key, outcomes)
		}
		return outcomes, err
	})
	document.Selectors, document.WallSeconds = selectors, store.Seconds(start)
	return document, err
}

// effort guesses a prompt's time, in prefilled tokens.
func (e *Evaluation) effort(b batch, prompt Prompt) int {
	const step, usualAnswer = 16, 16
	t := e.trialOf(b, prompt)
	if t.Finished != nil {
		t.MaxTokens = min(t.MaxTokens, usualAnswer)
	}
	return len(t.Context) + (1+len(e.caches))*(2*(len(t.Question)+len(t.Forced))+step*t.MaxTokens)
}

// trialOf lets an answer end with its turn. A text goes on for all its tokens, so that every cache is as long.
func (e *Evaluation) trialOf(b batch, prompt Prompt) generate.Trial {
	split := len(prompt.Tokens) - prompt.Question
	if e.options.Compress == Always {
		split = 0
	}
	t := generate.Trial{
		Context: prompt.Tokens[:split], Question: prompt.Tokens[split:], Forced: prompt.Forced,
		MaxTokens: prompt.MaxTokens,
	}
	if b.section != kvdoc.BackendTruth {
		t.Finished = e.endsTurn
	}
	return t
}

func (e *Evaluation) endsTurn(tokens generate.Generated) bool {
	return len(tokens) > 0 && slices.Contains(e.Models.Models[0].StopTokens, tokens[len(tokens)-1])
}

// train gives each learned profile its selector. Profiles that pack pages alike share one.
func (e *Evaluation) train(fit func(paging.Settings) (*Selector, error)) (reports []kvdoc.Selector, err error) {
	var packings []paging.Settings
	var selectors []*Selector
	for index, definition := range e.setup.Profiles[1:] {
		settings := &e.caches[e.outcomeOf[1+index]-1]
		if !learns(*settings) {
			continue
		}
		packing := paging.Settings{Keys: settings.Keys, Values: settings.Values, Rotate: settings.Rotate}
		if !slices.Contains(packings, packing) {
			fitted, err := fit(packing)
			if err != nil {
				return nil, err
			}
			packings = append(packings, packing)
			selectors = append(selectors, fitted)
			reports = append(reports, describe(fitted.Report))
		}
		at := slices.Index(packings, packing)
		settings.Selector, reports[at].Profiles = selectors[at], append(reports[at].Profiles, definition.Name)
	}
	return reports, nil
}

func describe(r SelectorReport) kvdoc.Selector {
	described := kvdoc.Selector{
		TrainingPrompts: r.TrainingPrompts, HeldOutPrompts: r.HeldOutPrompts,
		TrainingPages: r.TrainingPages, HeldOutPages: r.HeldOutPages,
		Accuracy: r.Accuracy, MajorityAccuracy: r.MajorityAccuracy, UnsafeRate: r.UnsafeRate,
		Escaped: r.Escaped, OracleEscaped: r.OracleEscaped, ExtraBytes: r.ExtraBytes,
	}
	if r.Logistic != nil {
		described.Bias = r.Bias
		for index, name := range paging.FeatureNames {
			described.Weights = append(described.Weights, kvdoc.Weight{
				Feature: name, Weight: r.Weights[index], Mean: r.Means[index], Scale: r.Scales[index],
			})
		}
	}
	return described
}

// outline assembles a document from placeholders, against which gates can be checked.
func (e *Evaluation) outline() kvdoc.Document {
	document, _ := e.assemble(func(b batch, index int) ([]generate.Outcome, error) { // which cannot fail
		outcomes := slices.Repeat([]generate.Outcome{{
			Scores: make([]generate.Score, min(len(b.prompts[index].Forced), 1)), Generated: generate.Generated{0},
			Steps: []time.Duration{1}, Attention: []time.Duration{1}, Length: 1, Bytes: 1,
		}}, 1+len(e.caches))
		for at, settings := range e.caches {
			o := &outcomes[1+at]
			o.Size.Pages, o.Counts.PagesStored = 1, 1
			if settings.Read.Policy != paging.All {
				o.Counts.Watched = 1
			}
		}
		return outcomes, nil
	})
	document.Selectors, _ = e.train(func(paging.Settings) (*Selector, error) { return new(Selector), nil })
	return document
}
