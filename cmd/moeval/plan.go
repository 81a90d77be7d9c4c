package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
	"github.com/moeval/moeval/results/page"
)

// This file is what an evaluation hands to the driver.

// preparer checks all that can be checked of an evaluation whose flags have been resolved, and writes nothing.
type preparer func(context.Context, *driver) (*plan, error)

// plan is an evaluation that is ready for its long work.
type plan struct {
	task.Prepared
	run      func(context.Context, task.Storage) (findings, error)
	runShard func(context.Context, task.Storage) (*task.Part, error) // in place of run, under --shard
	inputs   []string                                                // files that it reads, and that no flag names
	unsaved  bool                                                    // it only prints
}

// findings are what a run has found.
type findings struct {
	warnings []string // all of the run's; nil if they are still the plan's
	// present makes the output, once the run's record is complete.
	present func(record results.Run) output
}

// output is a result in all its forms.
type output struct {
	document any // result.json, which --json prints and the gates test
	// page is not made until the drawing, in which a fault does not cost the results.
	page func() page.Page

	// These may be nil.

	figures func() ([]plots.Figure, error)
	// print takes the place of printing the page's summary.
	print func() error
	// save takes the place of Claimed.WriteResult, for a result that has more files.
	save func(claimed *folder.Claimed, draw func(dir string) error) error
	// remaining is work that follows the summary. The run can be resumed until that is done.
	remaining func(context.Context) error
	// conclude takes the place of applying the gates to the document.
	conclude func([]gate.Gate) error
}

// draw saves the figures, the tables and the reports. One part's failure does not stop the others.
func (out output) draw(dir string) (err error) {
	var figures []plots.Figure
	if out.figures != nil {
		figures, err = out.figures()
	}
	return cmp.Or(err, plots.Save(dir, out.page(), figures))
}

// presenting makes a plan's run from an evaluation's own, and from the function that presents its result.
func presenting[T any](
	run func(context.Context, task.Storage) (T, error), present func(T) findings,
) func(context.Context, task.Storage) (findings, error) {
	return func(ctx context.Context, storage task.Storage) (findings, error) {
		result, err := run(ctx, storage)
		if err != nil {
			return findings{}, err
		}
		return present(result), nil
	}
}

// finished is the plan of a command that has no long work, and whose documents are known.
func finished(found findings, documents ...any) *plan {
	return &plan{
		Prepared: task.Prepared{Outlines: documents},
		run:      func(context.Context, task.Storage) (findings, error) { return found, nil },
	}
}

func hardware(record results.Run) string {
	cpu := fmt.Sprintf("%s (%v threads, %s kernels)", record.CPU, record.Settings["threads"], record.Kernels)
	return page.Join("; ", record.GPU, cpu)
}

// caveats are those among a run's warnings, and those of its settings. coder may be "".
func caveats(record results.Run, coder string) []string {
	return caveat.Among(slices.Concat(record.Warnings, caveat.OfSettings(record.Settings, coder)))
}
