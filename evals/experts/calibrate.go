package experts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// This file finds out what a text asks of the ref's experts: by running it, or from a saved profile.

// Calibration is planned, or has been read.
type Calibration struct {
	Fingerprint string
	Data        []results.DataFingerprint
	Tokens      int
	// Usage has an entry for each of the ref's layers. For a text, it is nil until Run.
	Usage []llm.Usage
	// Caveats are the warnings about its text, which its Profile passes on.
	Caveats []string

	text   *task.Work          // nil for a profile
	saved  *expertsdoc.Profile // nil for a text
	sketch *expertsdoc.Sketch  // a profile's, if it has one
	job    stream.Job
}

// Calibrate plans to take a text through a job's first model. With a budget's error it still returns the Calibration.
func Calibrate(text *task.Work, job stream.Job) (c *Calibration, err error) {
	job.Models, job.Sequences = job.Models[:1], text.Sequences
	c = &Calibration{Data: text.Data, text: text, job: job}
	digest := sha256.New()
	for _, sequence := range text.Sequences {
		c.Tokens += len(sequence.Tokens)
		fmt.Fprintln(digest, sequence.Tokens)
	}
	fmt.Fprint(digest, job.Exact)
	c.Fingerprint = fmt.Sprintf("%x", digest.Sum(nil))
	_, err = job.PlanProfile(false, text.Omitted)
	return c, err
}

// SavedCalibration takes a profile for a model, or says why it does not fit.
func SavedCalibration(p expertsdoc.Profile, model stream.Model) (*Calibration, error) {
	layers := model.Network.Layers
	c := &Calibration{
		Data: p.Data, Tokens: p.Tokens, saved: &p, sketch: p.Sketch, Usage: make([]llm.Usage, len(layers)),
	}
	c.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, p.Layers)))
	for _, layer := range p.Layers {
		if layer.Layer >= len(layers) {
			return nil, fmt.Errorf("it has a layer %d, and %s has only %d layers", layer.Layer, model.Name, len(layers))
		}
		usage := llm.Usage{Counts: layer.Counts, SaliencySums: layer.SaliencySums}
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
			return nil, fmt.Errorf("a token chooses %d experts in its layer %d, and %d in that of %s",
				layer.TopK, layer.Layer, own, model.Name)
		}
	}
	return c, nil
}

// Phases has that of Run, unless the Usage is known. c may be nil.
func (c *Calibration) Phases() []task.Phase {
	if c == nil || c.Usage != nil {
		return nil
	}
	var effort float64
	if pass, err := c.job.PlanProfile(false, c.text.Omitted); err == nil { // or else Run reports the error
		effort = pass.Effort()
	}
	return []task.Phase{task.PassPhase(task.Calibrating, effort)}
}

// Run fills in Usage.
func (c *Calibration) Run(ctx context.Context, store *saving.Store) error {
	c.job.Store = store
	pass, err := c.job.PlanProfile(false, c.text.Omitted)
	if err != nil {
		return err
	}
	routes, err := pass.Run(ctx)
	if err != nil {
		return err
	}
	for _, layer := range routes {
		c.Usage = append(c.Usage, llm.Usage{Counts: layer.Whole.Counts, SaliencySums: layer.Whole.SaliencySums})
	}
	return nil
}

// Profile returns, after Run, one that ranks the ref's experts as the calibration does. If it was read from a profile,
// that is the one. A text's has tiers by the given percentages, and leaves the checksum of the weights to the caller.
func (c *Calibration) Profile(ref llm.Model, tierPercents [2]float64) *expertsdoc.Profile {
	if c.saved != nil {
		return c.saved
	}
	p := &expertsdoc.Profile{
		FormatVersion: expertsdoc.ProfileFormatVersion, Kind: expertsdoc.ProfileKind, Model: ref.Name,
		Fingerprint: ref.Fingerprint, Data: c.Data, Sketch: task.Sketch(c.text.Passages()),
		Caveats: caveat.Among(c.Caveats), Tokens: c.Tokens,
	}
	for number, own := range ref.Network.Layers {
		if router := own.Router(); router != nil {
			u := stream.Usage{Counts: c.Usage[number].Counts, SaliencySums: c.Usage[number].SaliencySums}
			tiers := moe.AssignTiers(u.Counts, tierPercents[0], tierPercents[1])
			p.Layers = append(p.Layers, profileLayer(layer{number, len(u.Counts), router.TopK}, u, tiers))
		}
	}
	return p
}

// Overlap returns a warning if the models are to be measured on the text that chose their experts, or "".
func (c *Calibration) Overlap(measured *task.Work) string {
	const advice = "so the experts that it needs are favoured, " +
		"and the figures look better than they would on other text"
	if c.sketch != nil {
		if share := task.OverlapWithSketch(measured.Passages(), *c.sketch); share > task.ChanceOverlap {
			return fmt.Sprintf("the profile was made from the same data, about %.0f %% of it, %s", 100*share, advice)
		}
	}
	if c.text == nil {
		for _, data := range measured.Data {
			if c.madeFrom(data) {
				return fmt.Sprintf("the profile was made from the same data, %s, %s", data.Source, advice)
			}
		}
		return ""
	}
	share := task.Overlap(measured.Passages(), c.text.Passages())
	switch {
	case share > task.ChanceOverlap:
		return fmt.Sprintf("%.0f %% of the data is the same as the calibration text, %s: "+
			"give other text as --calibration or --data", 100*share, advice)
	case task.Overlap(measured.UncountedPassages(), c.text.Passages()) > task.ChanceOverlap:
		return "the built-in code passages are in the calibration text too, " +
			"so code_* and overall_* look better than they would on other text"
	}
	return ""
}

// madeFrom reports whether a profile's data include a source. A fingerprint covers only what --limit let be read, so
// without a sketch the files' names count too.
func (c *Calibration) madeFrom(data results.DataFingerprint) bool {
	return slices.ContainsFunc(c.Data, func(own results.DataFingerprint) bool {
		sameName := c.sketch == nil && own.Source != "-" && own.Source != datasets.Sample && own.Source == data.Source
		return own.Fingerprint == data.Fingerprint || sameName
	})
}
