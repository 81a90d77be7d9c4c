package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
)

// defaultParent holds the folders of runs without --out.
const defaultParent = "runs"

// claim takes the run's folder, and has progress saved there.
func (d *driver) claim(ctx context.Context, p *plan) (err error) {
	coders := d.recordCoders(p.Record.Coders)
	defer func() { d.record.Coders = nil }() // which only the folder's own run.json lists
	d.weights.models, d.weights.threads = p.Models, d.Threads
	if p.Models != nil {
		if err := d.weights.begin(ctx, &d.record, d.resumable(coders)); err != nil {
			return err
		}
	}
	switch {
	case d.addition != nil:
		d.claimed, err = folder.ClaimAddition(d.out, d.addition.Run, d.record, coders, d.force)
	case d.out == "":
		d.claimed, err = folder.ClaimUnder(defaultParent, d.record, coders)
	default:
		d.claimed, err = folder.Claim(d.out, d.record, coders, d.force, slices.Concat(d.inputFiles(), p.inputs)...)
	}
	if err != nil {
		return err
	}
	if err := d.takeOver(); err != nil {
		d.claimed.Release()
		return err
	}
	return nil
}

// recordCoders returns the names of the coders whose results are saved apart. A shard has those of all in one file.
func (d *driver) recordCoders(coders []results.CoderFolder) (names []string) {
	fingerprint := ""
	for _, coder := range coders {
		names, fingerprint = append(names, coder.Model), fingerprint+coder.Fingerprint
	}
	if d.Shard.Cut() || !folder.SavesApart(d.record.Command, len(coders)) {
		d.record.Fingerprints.Coder = cmp.Or(fingerprint, d.record.Fingerprints.Coder) // which a plan may have
		return nil
	}
	d.record.Coders, d.record.Fingerprints.Coder = coders, ""
	if len(coders) > 1 {
		d.record.Warnings = nil // each coder's join the folder's as its results are saved
	}
	return names
}

// resumable returns the unfinished runs that a claim could take up, if their weights prove to be the same.
func (d *driver) resumable(coders []string) []results.Run {
	if d.out == "" {
		return folder.ResumableUnder(defaultParent, d.record, coders)
	}
	return folder.Resumable(d.out, d.record, coders)
}

// takeOver goes on from whatever the claimed folder holds of this run.
func (d *driver) takeOver() error {
	if err := d.weights.follow(d.claimed, d.record); err != nil {
		return err
	}
	d.out = d.claimed.Dir()
	d.store.Open(d.claimed.ProgressPath())
	if !d.claimed.Resumed {
		return nil
	}
	if !d.claimed.HasProgress() {
		d.note(d.out + " holds this run, unfinished; it starts again from the beginning")
		return nil
	}
	d.note(d.out + " holds this run, unfinished, so it resumes")
	return d.warnOfChanges()
}

func (d *driver) release() {
	if d.claimed.KeepsEarlier() && d.addition == nil {
		d.note("the run that " + d.out + " held is still there, whole")
	}
	if d.claimed.HasProgress() {
		d.note("progress is saved: the same command resumes the run in " + d.out)
	}
	d.claimed.Release()
}

// warnOfChanges tells of what no fingerprint shows, and keeps that for the results.
func (d *driver) warnOfChanges() error {
	changes, err := d.claimed.ResumeUnder(d.record.Engine())
	d.changes = append(d.changes, changes...)
	d.warn(changes...)
	if d.RefCache != nil && len(changes) > 0 {
		d.RefCache.ReadOnly = true
	}
	return err
}
