package kv

import (
	"errors"
	"fmt"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/metrics"
)

// This file trains, on a model's own pages, the classifier that says which pages should escape their codec.

// LeastPrompts are needed, since every fourth is held out. Pages of one prompt resemble each other, so a split by
// page would flatter the selector.
const LeastPrompts = 4

// mostPages are fitted; more would only take time.
const mostPages = 50_000

// Selector is a paging.Selector.
type Selector struct {
	Report SelectorReport `saved:"Report"`
}

// SelectorReport is the fit, and how it does with no bias on the held-out pages. Shares run from 0 to 1.
type SelectorReport struct {
	// Model's features are paging.FeatureNames.
	*metrics.Logistic `saved:"Logistic"`
	TrainingPrompts   int `saved:"TrainingPrompts"`
	HeldOutPrompts    int `saved:"HeldOutPrompts"`
	TrainingPages     int `saved:"TrainingPages"`
	HeldOutPages      int `saved:"HeldOutPages"`

	Accuracy float64 `saved:"Accuracy"`
	// MajorityAccuracy is that of always giving the commoner label of the training pages.
	MajorityAccuracy float64 `saved:"MajorityAccuracy"`
	// UnsafeRate is the share of all pages that it packs although the oracle would not.
	UnsafeRate float64 `saved:"UnsafeRate"`
	// The shares of pages that it and the oracle let escape.
	Escaped       float64 `saved:"Escaped"`
	OracleEscaped float64 `saved:"OracleEscaped"`
	// ExtraBytes is its bytes over the oracle's, less 1.
	ExtraBytes float64 `saved:"ExtraBytes"`
}

// Logit implements paging.Selector.
func (s *Selector) Logit(features *paging.Features) float64 { return s.Report.Logit(features[:]) }

// TrainSelector labels the prompts' pages by the oracle's rule, for the codecs of settings, and fits a selector to
// them.
func TrainSelector(runner *generate.TrialRunner, prompts [][]int32, settings paging.Settings) (*Selector, error) {
	if len(prompts) < LeastPrompts {
		return nil, fmt.Errorf("the selector needs %d prompts to learn from, and has %d", LeastPrompts, len(prompts))
	}
	pages := make([][]paging.Example, len(prompts))
	for index, prompt := range prompts {
		var err error
		pages[index], err = runner.Examples(prompt, settings)
		if err != nil {
			return nil, err
		}
	}
	return fit(pages)
}

func fit(prompts [][]paging.Example) (*Selector, error) {
	var training, heldOut []paging.Example
	var r SelectorReport
	for index, pages := range prompts {
		if index%LeastPrompts == LeastPrompts-1 {
			heldOut, r.HeldOutPrompts = append(heldOut, pages...), r.HeldOutPrompts+1
		} else {
			training, r.TrainingPrompts = append(training, pages...), r.TrainingPrompts+1
		}
	}
	if len(training) == 0 || len(heldOut) == 0 {
		return nil, errors.New("the selector's prompts are too short to fill a page")
	}
	var features [][]float64
	var labels []bool
	unsafe := 0
	// Keys and values alternate, so the step is odd.
	for index, step := 0, ((len(training)-1)/mostPages+1)|1; index < len(training); index += step {
		features = append(features, training[index].Features[:])
		labels = append(labels, training[index].Unsafe)
		if training[index].Unsafe {
			unsafe++
		}
	}
	r.Logistic, r.TrainingPages, r.HeldOutPages = metrics.FitLogistic(features, labels), len(labels), len(heldOut)

	share := func(holds func(page paging.Example, escapes bool) bool) float64 {
		count := 0
		for _, page := range heldOut {
			if holds(page, r.Logit(page.Features[:]) > 0) {
				count++
			}
		}
		return float64(count) / float64(len(heldOut))
	}
	r.Accuracy = share(func(page paging.Example, escapes bool) bool { return escapes == page.Unsafe })
	r.MajorityAccuracy = share(func(page paging.Example, _ bool) bool {
		return page.Unsafe == (2*unsafe > len(labels))
	})
	r.UnsafeRate = share(func(page paging.Example, escapes bool) bool { return page.Unsafe && !escapes })
	r.Escaped = share(func(_ paging.Example, escapes bool) bool { return escapes })
	r.OracleEscaped = share(func(page paging.Example, _ bool) bool { return page.Unsafe })
	var own, oracle int
	for _, page := range heldOut {
		own, oracle = own+page.Bytes(r.Logit(page.Features[:]) > 0), oracle+page.Bytes(page.Unsafe)
	}
	r.ExtraBytes = float64(own)/float64(oracle) - 1
	return &Selector{r}, nil
}
