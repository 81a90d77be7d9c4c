// Package calibrate finds out what a text asks of the ref's experts: by running it, or from a saved profile.
package calibrate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/results/profile"
	"github.com/moeval/moeval/results"
)

// Calibration is planned, or has been read.
type Calibration struct {
	Fingerprint string
	Data        []results.DataFingerprint
	Tokens      int
	// Usage has an entry for each of the ref's layers. For a text, it is nil until Run.
	Usage []lineup.Usage

	sequences []stream.Sequence
	survey    *stream.Survey
}

// OnText plans to take a text through a job's first model.
func OnText(text *work.Work, job stream.Job) (c *Calibration, err error) {
	job.Models, job.Sequences = job.Models[:1], text.Sequences
	c = &Calibration{Data: text.Data, sequences: text.Sequences}
	digest := sha256.New()
	for _, sequence := range text.Sequences {
		c.Tokens += len(sequence.Tokens)
		fmt.Fprintln(digest, sequence.Tokens)
	}
	fmt.Fprint(digest, job.Exact)
	c.Fingerprint = fmt.Sprintf("%x", digest.Sum(nil))
	c.survey, err = job.PlanSurvey(false)
	return c, err
}

// Saved takes a profile for a model, or says why it does not fit.
func Saved(p profile.Profile, model stream.Model) (*Calibration, error) {
	layers := model.Network.Layers
	c := &Calibration{Data: p.Data, Tokens: p.Tokens, Usage: make([]lineup.Usage, len(layers))}
	c.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, p.Layers)))
	for _, layer := range p.Layers {
		if layer.Layer >= len(layers) {
			return nil, fmt.Errorf("it has a layer %d, and %s has only %d layers", layer.Layer, model.Name, len(layers))
		}
		usage := lineup.Usage{Counts: layer.Counts, SaliencySums: layer.SaliencySums}
		for _, tier := range layer.Tiers {
			usage.Tiers = append(usage.Tiers, uint8(tier))
		}
		c.Usage[layer.Layer] = usage
	}
	for index := range layers {
		if saved, own := len(c.Usage[index].Counts), len(layers[index].Origins()); saved != own {
			return nil, fmt.Errorf("it has %d experts in layer %d, and %s has %d", saved, index, model.Name, own)
		}
	}
	for _, layer := range p.Layers {
		if own := layers[layer.Layer].Router().TopK; layer.TopK != own {
			return nil, fmt.Errorf("a token chooses %d experts in its layer %d, and %d in that of %s", layer.TopK, layer.Layer, own, model.Name)
		}
	}
	return c, nil
}

// Run fills in Usage.
func (c *Calibration) Run(ctx context.Context) error {
	routes, err := c.survey.Run(ctx)
	if err != nil {
		return err
	}
	for _, layer := range routes {
		total := layer.Whole
		c.Usage = append(c.Usage, lineup.Usage{Counts: total.Counts, SaliencySums: total.SaliencySums})
	}
	return nil
}

// Overlap returns a warning if the models are to be measured on the text that chose their experts, or "".
func (c *Calibration) Overlap(measured *work.Work) string {
	const advice = "so the experts that it needs are favoured, and the figures look better than they would on other text"
	if c.sequences == nil {
		for _, data := range measured.Data {
			if slices.ContainsFunc(c.Data, func(own results.DataFingerprint) bool { return own.Fingerprint == data.Fingerprint }) {
				return fmt.Sprintf("the profile was made from the same data, %s, %s", data.Source, advice)
			}
		}
		return ""
	}
	seed, known := maphash.MakeSeed(), map[uint64]bool{}
	eachRun(c.sequences, seed, func(hash uint64) { known[hash] = true })
	var shared, all int
	eachRun(measured.Sequences, seed, func(hash uint64) {
		if all++; known[hash] {
			shared++
		}
	})
	if shared*10 <= all { // chats share their templates' words
		return ""
	}
	return fmt.Sprintf("%.0f %% of the data is the same as the calibration text, %s: give other text as --calibration or --data",
		100*float64(shared)/float64(all), advice)
}

// eachRun hashes every run of tokens that is long enough to be no chance match, wherever the windows were cut.
func eachRun(sequences []stream.Sequence, seed maphash.Seed, visit func(hash uint64)) {
	const length = 16
	for _, sequence := range sequences {
		for start := 0; start == 0 || start+length <= len(sequence.Tokens); start++ {
			var run [length]int32
			copy(run[:], sequence.Tokens[start:])
			visit(maphash.Comparable(seed, run))
		}
	}
}
