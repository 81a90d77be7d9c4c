package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/label"
)

// This file holds an addition against the run that it joins.

// dropMeasured leaves out the coders that the run has. One that is given a new name is measured again.
func (a *addition) dropMeasured(ctx context.Context, d *driver) error {
	var fresh, known []string
	for _, model := range d.Coders {
		name := d.names[model]
		namesake := slices.IndexFunc(a.Coders, func(old folder.MeasuredCoder) bool {
			return name != "" && nameIn(old.Run, old.Model) == name
		})
		switch {
		case namesake >= 0 && !a.isMeasured(ctx, d, model, a.Coders[namesake:namesake+1]):
			return usagef("%s already has another coder named %q", a.dir, name)
		case namesake >= 0, name == "" && a.isMeasured(ctx, d, model, a.Coders):
			known = append(known, model)
		default:
			fresh = append(fresh, model)
		}
	}
	if known != nil {
		d.note("already measured, and not run again: " + strings.Join(known, ", "))
	}
	d.Coders = fresh
	return ctx.Err()
}

// isMeasured goes by the weights for a model on the disk, which may have been moved or made anew, and else by its name
// and by any files that it is made with.
func (a *addition) isMeasured(ctx context.Context, d *driver, model string, coders []folder.MeasuredCoder) bool {
	if !exists(model) {
		return slices.ContainsFunc(coders, func(old folder.MeasuredCoder) bool {
			return old.Model == model && isSameView(ctx, d, old)
		})
	}
	coders = slices.DeleteFunc(slices.Clone(coders), func(old folder.MeasuredCoder) bool {
		if filepath.Base(old.Model) == filepath.Base(filepath.Dir(model)) { // its folder, which then held it alone
			return false
		}
		return filepath.Base(old.Model) != filepath.Base(model) || a.isRivalOf(old.Model, model)
	})
	if len(coders) == 0 {
		return false
	}
	opened, err := engine.Open(ctx, model, nil, llm.Options{WeightsOnly: d.WeightsOnly})
	if err != nil { // which the run reports
		return false
	}
	defer func() { _ = opened.Close() }() // it was only read
	return slices.ContainsFunc(coders, func(old folder.MeasuredCoder) bool {
		own := old.Run.Fingerprints
		same, err := sameWeights(ctx, opened.Models[0], d.Threads, own.Weights, 1)
		return err == nil && same && own.Coder == opened.Models[0].Fingerprint
	})
}

// isSameView reports whether a recorded coder would be made with the same recipe and imatrix now, if with any.
func isSameView(ctx context.Context, d *driver, old folder.MeasuredCoder) bool {
	recorded := old.Run.Fingerprints
	hasFiles := viewname.Recipes(old.Model) != nil || d.Imatrix != "" || recorded.Imatrix != ""
	if !viewname.Is(old.Model) || !hasFiles {
		return true
	}
	opened, err := engine.Open(ctx, d.Ref, []string{old.Model}, d.Options)
	if err != nil { // which the run reports
		return false
	}
	defer func() { _ = opened.Close() }() // it was only read
	view := opened.Models[1]
	if view.Ranked {
		return recorded.Coder == evals.RankedFingerprint(view.Fingerprint, recorded.Calibration, d.TierPercents)
	}
	return recorded.Coder == view.Fingerprint
}

// isRivalOf reports whether a recorded coder is another publisher's file. Two publishers' files of one format often
// have the very same weights, and each is to have its row.
func (a *addition) isRivalOf(recorded, model string) bool {
	path, found := a.find(recorded)
	labels := label.All([]label.Model{{Source: recorded}, {Source: model}})
	if !found || labels[0].Publisher == labels[1].Publisher {
		return false
	}
	earlier, _ := os.Stat(path) // both have just been found
	own, _ := os.Stat(model)
	return !os.SameFile(earlier, own)
}

// sameWeights reports whether nothing tells a model from one of a run's. It reads the model only if its files are not
// the very ones that were recorded.
func sameWeights(
	ctx context.Context, model llm.Model, threads int, recorded []results.Weights, index int,
) (bool, error) {
	if index >= len(recorded) || model.Stored == nil {
		return true, nil
	}
	earlier := recorded[index]
	identity, err := model.Stored.Identify(ctx, threads, 0)
	if _, known := earlier.Same(results.Weights(identity)); err == nil && !known && !model.Remote {
		identity, err = model.Stored.Complete(ctx, threads, llm.Identity(earlier))
	}
	same, known := earlier.Same(results.Weights(identity))
	return same || !known, err
}

// checkInputs refuses a ref or data with which the new figures could not stand beside the old.
func (a *addition) checkInputs(ctx context.Context, d *driver, p *plan) error {
	before, now := a.Run.Fingerprints, p.Record.Fingerprints
	same, err := sameWeights(ctx, p.Models.Models[0], d.Threads, before.Weights, 0)
	if err != nil {
		return err
	}
	const advice = "so new figures could not be ranked with the old: give the earlier one with %s, or begin another run"
	// A server's fingerprint begins with the whole one that the first release gave it.
	if !same || before.Ref != now.Ref && !strings.HasPrefix(now.Ref, before.Ref+"-") {
		return fmt.Errorf("the ref %s has changed since the run in %s, "+advice, d.Ref, a.dir, "--ref")
	}
	if !folder.SameData(before, now) {
		return fmt.Errorf("the data has changed since the run in %s, "+advice, a.dir, "--data")
	}
	if earlier := a.calibration(); earlier != "" && now.Calibration != "" && earlier != now.Calibration &&
		!a.overrides("calibration") {
		return fmt.Errorf("the calibration text or the profile has changed since the run in %s, "+advice,
			a.dir, "--calibration or --profile")
	}
	if earlier := a.imatrices(); earlier != nil && now.Imatrix != "" && !slices.Contains(earlier, now.Imatrix) &&
		!a.overrides("imatrix") {
		return fmt.Errorf("the imatrix has changed since the run in %s, "+advice, a.dir, "--imatrix")
	}
	return nil
}

// imatrices returns the fingerprints of those that the run's coders had.
func (a *addition) imatrices() (fingerprints []string) {
	for _, coder := range a.Coders {
		if own := coder.Run.Fingerprints.Imatrix; own != "" {
			fingerprints = append(fingerprints, own)
		}
	}
	return fingerprints
}

// calibration returns the fingerprint of the last one that a coder of the run had, or "".
func (a *addition) calibration() (fingerprint string) {
	for _, coder := range a.Coders {
		fingerprint = cmp.Or(coder.Run.Fingerprints.Calibration, fingerprint)
	}
	return fingerprint
}
