package main

import (
	"os"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
)

// claim takes the run's folder, and has progress saved there. Its caller defers release.
func (e *execution) claim(record results.Run) (*folder.Claimed, error) {
	f, coders := e.flags, e.flags.coders
	f.long.addSettings(record.Settings)
	if len(coders) > 1 || record.Coders != nil && f.long.Shard.Cut() {
		record.Fingerprints.Coder = ""
	}
	if f.long.Shard.Cut() { // whose findings for all coders are in one file
		for _, coder := range record.Coders {
			record.Fingerprints.Coder += coder.Fingerprint
		}
		coders = nil
	}
	if e.weights.models != nil {
		if err := e.weights.begin(e.command.Context(), &record, e.resumable(record, coders)); err != nil {
			return nil, err
		}
	}
	claimed, err := e.claimFolder(record, coders)
	if err != nil {
		return nil, err
	}
	if err := e.weights.follow(claimed, record); err != nil {
		claimed.Release()
		return nil, err
	}
	f.out = claimed.Dir()
	e.record, e.record.Coders = record, nil
	f.long.Store.Open(claimed.ProgressPath())
	if claimed.Resumed && claimed.HasProgress() {
		e.note(f.out + " holds this run, unfinished, so it resumes")
		if err := e.warnOfChanges(claimed, record); err != nil {
			claimed.Release()
			return nil, err
		}
	} else if claimed.Resumed {
		e.note(f.out + " holds this run, unfinished; it starts again from the beginning")
	}
	return claimed, nil
}

// defaultParent holds the folders of runs without --out.
const defaultParent = "runs"

// resumable returns the unfinished runs that a claim could take up, if their weights prove to be the same.
func (e *execution) resumable(record results.Run, coders []string) []results.Run {
	if e.flags.out == "" {
		return folder.ResumableUnder(defaultParent, record, coders)
	}
	return folder.Resumable(e.flags.out, record, coders)
}

func (e *execution) claimFolder(record results.Run, coders []string) (*folder.Claimed, error) {
	f := e.flags
	if f.out == "" {
		return folder.ClaimUnder(defaultParent, record, coders)
	}
	record.Settings["out"] = f.out
	return folder.Claim(f.out, record, coders, f.force, slices.Concat(inputFiles(e.command), e.inputs)...)
}

func (e *execution) release(claimed *folder.Claimed) {
	if claimed.KeepsEarlier() {
		e.note("the run that " + e.flags.out + " held is still there, whole")
	}
	if claimed.HasProgress() {
		e.note("progress is saved: the same command resumes the run in " + e.flags.out)
	}
	claimed.Release()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// warnOfChanges tells of what no fingerprint shows, and keeps that for the results.
func (e *execution) warnOfChanges(claimed *folder.Claimed, now results.Run) (err error) {
	e.changes, err = claimed.ResumeUnder(now.Engine())
	e.warn(e.changes...)
	if cache := e.flags.long.RefCache; cache != nil && len(e.changes) > 0 {
		cache.ReadOnly = true
	}
	return err
}
