package kv

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/engine/saving"
	kvdoc "github.com/moeval/moeval/results/kv"
)

// outcomeVersion rises when a saved outcome changes its meaning, so that a resumed run measures it again.
const outcomeVersion = 2

// Run does the long work. The document's hardware is the caller's to describe.
func (s *Study) Run(ctx context.Context) (document kvdoc.Document, err error) {
	start := time.Now()
	runner, err := s.plan.Open(ctx)
	if err != nil {
		return document, err
	}
	defer runner.Close()
	store := s.in.Store
	fitted, trials := saving.OpenMemo[*Selector](store, "selectors"), saving.OpenMemo[[]generate.Outcome](store, "trials")
	defer trials.Flush()
	if trials.Len() > 0 {
		store.Tellf("the measuring resumes with %d prompts done", trials.Len())
	}
	selectors, err := s.train(func(settings paging.Settings) (*Selector, error) {
		key := saving.Key(settings.Keys.Name, settings.Values.Name, settings.Rotate, s.calibration)
		if known, found := fitted.Get(key); found {
			return known, nil
		}
		s.in.Phase("training the selector")
		s.in.Progress(0, fmt.Sprintf("%d prompts", len(s.calibration)))
		trained, err := TrainSelector(runner, s.calibration, settings)
		if err == nil {
			fitted.Put(key, trained)
			fitted.Flush()
		}
		return trained, err
	})
	if err != nil {
		return document, err
	}

	s.in.Phase("measuring")
	done, total := 0, 0
	for _, b := range s.batches {
		for _, prompt := range b.prompts {
			total += s.effort(b, prompt)
		}
	}
	document, err = s.assemble(func(b batch, index int) ([]generate.Outcome, error) {
		s.in.Progress(float64(done)/float64(total), fmt.Sprintf("%s %d/%d at %d tokens", b.name, index+1, len(b.prompts), b.context))
		done += s.effort(b, b.prompts[index])
		key := saving.Key(outcomeVersion, b.name, b.context, index, b.prompts[index].Tokens, s.in.Group.StopTokens())
		if known, found := trials.Get(key); found {
			return known, nil
		}
		outcomes, err := runner.Run(s.trialOf(b, b.prompts[index]), s.settings)
		if err == nil {
			trials.Put(key, outcomes)
		}
		return outcomes, err
	})
	document.Selectors, document.WallSeconds = selectors, store.Seconds(start)
	return document, err
}

// effort guesses a prompt's time, in prefilled tokens.
func (s *Study) effort(b batch, prompt Prompt) int {
	const step, usualAnswer = 16, 16
	t := s.trialOf(b, prompt)
	if t.Finished != nil {
		t.MaxTokens = min(t.MaxTokens, usualAnswer)
	}
	return len(t.Context) + (1+len(s.settings))*(2*(len(t.Question)+len(t.Forced))+step*t.MaxTokens)
}

// trialOf lets an answer end with its turn. A text goes on for all its tokens, so that every cache is as long.
func (s *Study) trialOf(b batch, prompt Prompt) generate.Trial {
	split := len(prompt.Tokens) - prompt.Question
	if s.in.Always {
		split = 0
	}
	t := generate.Trial{Context: prompt.Tokens[:split], Question: prompt.Tokens[split:], Forced: prompt.Forced, MaxTokens: prompt.MaxTokens}
	if b.section != kvdoc.BackendTruth {
		t.Finished = s.endsTurn
	}
	return t
}

func (s *Study) endsTurn(tokens generate.Generated) bool {
	return len(tokens) > 0 && slices.Contains(s.in.Group.Models[0].StopTokens, tokens[len(tokens)-1])
}

// train gives each learned profile its selector. Profiles that pack pages alike share one.
func (s *Study) train(fit func(paging.Settings) (*Selector, error)) (reports []kvdoc.Selector, err error) {
	var packings []paging.Settings
	var selectors []*Selector
	for index, definition := range s.setup.Profiles[1:] {
		settings := &s.settings[s.outcomeOf[1+index]-1]
		if !learns(*settings) {
			continue
		}
		packing := paging.Settings{Keys: settings.Keys, Values: settings.Values, Rotate: settings.Rotate}
		if !slices.Contains(packings, packing) {
			fitted, err := fit(packing)
			if err != nil {
				return nil, err
			}
			packings, selectors, reports = append(packings, packing), append(selectors, fitted), append(reports, describe(fitted.Report))
		}
		at := slices.Index(packings, packing)
		settings.Selector, reports[at].Profiles = selectors[at], append(reports[at].Profiles, definition.Name)
	}
	return reports, nil
}

func describe(r SelectorReport) kvdoc.Selector {
	described := kvdoc.Selector{
		TrainingPrompts: r.TrainingPrompts, HeldOutPrompts: r.HeldOutPrompts, TrainingPages: r.TrainingPages, HeldOutPages: r.HeldOutPages,
		Accuracy: r.Accuracy, MajorityAccuracy: r.MajorityAccuracy, UnsafeRate: r.UnsafeRate,
		Escaped: r.Escaped, OracleEscaped: r.OracleEscaped, ExtraBytes: r.ExtraBytes,
	}
	if r.Logistic != nil {
		described.Bias = r.Bias
		for index, name := range paging.FeatureNames {
			described.Weights = append(described.Weights, kvdoc.Weight{Feature: name, Weight: r.Weights[index], Mean: r.Means[index], Scale: r.Scales[index]})
		}
	}
	return described
}

// outline assembles a document from placeholders, against which gates can be checked.
func (s *Study) outline() kvdoc.Document {
	document, _ := s.assemble(func(b batch, index int) ([]generate.Outcome, error) { // which cannot fail
		outcomes := slices.Repeat([]generate.Outcome{{
			Scores: make([]generate.Score, min(len(b.prompts[index].Forced), 1)), Generated: generate.Generated{0},
			Steps: []time.Duration{1}, Attention: []time.Duration{1}, Length: 1, Bytes: 1,
		}}, 1+len(s.settings))
		for at, settings := range s.settings {
			o := &outcomes[1+at]
			if o.Size.Pages, o.Counts.PagesStored = 1, 1; settings.Read.Policy != paging.All {
				o.Counts.Watched = 1
			}
		}
		return outcomes, nil
	})
	document.Selectors, _ = s.train(func(paging.Settings) (*Selector, error) { return new(Selector), nil })
	return document
}
