package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/page"
)

// driver takes one command from its flags to its exit status.
type driver struct {
	*flags
	*console
	stdout io.Writer

	record   results.Run
	claimed  *folder.Claimed // nil until the folder is claimed, and for an unsaved plan
	store    *saving.Store
	weights  weightsLog
	changes  []string  // warnings of what has changed since the run began, such as its engine or its coders
	broken   []string  // the coders that are left out
	addition *addition // nil unless the coders join a finished run

	openedGPU gpuBackend // nil without --gpu
}

// newDriver takes the command line as it was typed.
func newDriver(command *cobra.Command, f *flags, typed []string) *driver {
	d := &driver{flags: f, console: newConsole(command.ErrOrStderr()), stdout: command.OutOrStdout()}
	d.store = &saving.Store{Tell: d.note}
	d.record = results.Run{
		Version: currentVersion(), Command: f.command, Arguments: typed, Started: time.Now(),
		CPU: machine.Processor(), Kernels: kernels.Active().String(),
	}
	return d
}

// drive is the way of every evaluation: prepare, check the gates, claim the folder, run, save, print.
func (d *driver) drive(ctx context.Context, prepare preparer) (err error) {
	defer d.progress.Clear()
	if err := d.begin(ctx); err != nil {
		return err
	}
	if err := d.useGPU(ctx); err != nil {
		return err
	}
	defer d.closeGPU()
	if d.Ref != "" {
		defer budget.LimitHeap(d.Memory)()
	}
	p, err := prepare(ctx, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	d.recordPlan(p)
	d.tellOfRoundedActivations(p.Models)
	if err := checkGates(d.gates, p.Outlines); err != nil {
		return err
	}
	if !p.unsaved {
		if err := d.claim(ctx, p); err != nil {
			return err
		}
		defer d.release()
	}
	out, err := d.run(ctx, p)
	if err != nil {
		return err
	}
	if err := d.save(out); err != nil {
		return err
	}
	// A missing coder counts for more than a gate, which may have held for it too.
	err = d.finish(ctx, out)
	if d.broken != nil && err != nil {
		d.warn(err.Error())
	}
	return cmp.Or(d.brokenError(), err)
}

// begin resolves the flags and the environment, and has the evaluation's progress shown.
func (d *driver) begin(ctx context.Context) (err error) {
	var phase string
	d.Download = d.showDownload
	d.Agenda, d.Interim = d.progress.Expect, d.progress.standings.take
	d.Phase = func(name string) { phase = name }
	d.Progress = func(done float64, stage string) {
		d.progress.Update(phase, done, stage)
		d.weights.update(ctx)
		_, _ = d.recordFallbacks() // a full disk must not end the work, and they are saved with its results too
	}
	if err := cmp.Or(d.takeNames(), d.refuseKeysInURLs(), d.refuseSharedPipes()); err != nil {
		return err
	}
	if err := d.fetchHubFiles(ctx); err != nil {
		return err
	}
	if err := d.resolve(); err != nil {
		return err
	}
	if err := kernels.Check(); err != nil {
		return usageError{err}
	}
	d.store.Share, err = saveShare()
	if err != nil {
		return err
	}
	return d.expandCoders(ctx)
}

// saveVariable holds the percentage of a run's time that saving its progress may take.
const saveVariable = "MOEVAL_SAVE_PERCENT"

func saveShare() (float64, error) {
	text := cmp.Or(os.Getenv(saveVariable), "2")
	percent, err := strconv.ParseFloat(text, 64)
	if err != nil || !(percent >= 0 && percent <= 100) {
		return 0, usagef("%s is a percentage from 0 to 100, not %q", saveVariable, text)
	}
	return percent / 100, nil
}

// recordPlan adds the flags, and then what the evaluation has settled, to the run's record.
func (d *driver) recordPlan(p *plan) {
	d.record.Settings = d.recorded()
	maps.Copy(d.record.Settings, p.Record.Settings)
	d.recordNames()
	d.record.Fingerprints, d.record.Warnings = p.Record.Fingerprints, p.Record.Warnings
	d.warn(d.record.Warnings...)
}

// run does the long work, and completes the record.
func (d *driver) run(ctx context.Context, p *plan) (output, error) {
	var storage task.Storage
	if d.claimed != nil {
		storage = task.Storage{Store: d.store, Journal: d.claimed}
	}
	if p.Models != nil {
		d.progress.standings.name(p.Models.Models[1:], d.names)
	}
	run := p.run
	if d.Shard.Cut() {
		run = presenting(p.runShard, d.shardFindings)
	}
	found, err := run(ctx, storage)
	fellBack, unrecorded := d.recordFallbacks()
	if err := cmp.Or(err, unrecorded); err != nil {
		return output{}, err
	}
	d.record.FellBack = fellBack
	if err := d.weights.settle(ctx, &d.record); err != nil {
		return output{}, err
	}
	if found.warnings != nil {
		d.record.Warnings = found.warnings
	}
	d.record.Warnings = slices.Concat(d.record.Warnings, d.changes)
	d.warn(d.record.Warnings...)
	return found.present(d.record), nil
}

func (d *driver) save(out output) error {
	if d.claimed == nil {
		return nil
	}
	d.progress.Update("saving the results", 1, "")
	d.claimed.AddWarnings(d.record.Warnings)
	if out.save != nil {
		return d.unlessUndrawn(out.save(d.claimed, out.draw))
	}
	return d.unlessUndrawn(d.claimed.WriteResult(out.document, out.draw))
}

// unlessUndrawn turns into a warning the error of results that were saved without all their figures and pages.
func (d *driver) unlessUndrawn(err error) error {
	if errors.As(err, new(*folder.DrawError)) {
		d.warn(err.Error())
		return nil
	}
	return err
}

// finish prints a saved result, and applies the gates. Unless work remains, the folder is finished first, since a
// closed pipe ends the process.
func (d *driver) finish(ctx context.Context, out output) (err error) {
	if out.remaining != nil {
		if err := d.print(out); err != nil {
			return err
		}
		if err := out.remaining(ctx); err != nil {
			return err
		}
	}
	if d.claimed != nil {
		err = d.claimed.Finish()
	}
	if out.remaining == nil {
		err = cmp.Or(err, d.print(out))
	}
	if out.conclude != nil {
		return cmp.Or(err, out.conclude(d.gates))
	}
	return cmp.Or(err, applyGates(d.gates, gated{document: out.document}))
}

func (d *driver) print(out output) error {
	d.progress.Clear()
	if d.json {
		return printJSON(d.stdout, out.document)
	}
	if out.print != nil {
		return out.print()
	}
	return d.show(out.page())
}

func (d *driver) show(p page.Page) error {
	width, _ := toldSize(d.stdout)
	terminal := plots.Terminal{Colour: wantsColour(d.stdout), Width: width, Path: d.out}
	_, err := io.WriteString(d.stdout, plots.Text(p, terminal))
	return err
}

// tellWritten follows the summary, and keeps out of the way of JSON.
func (d *driver) tellWritten(model, path string) {
	d.progress.Clear()
	w := d.stdout
	if d.json {
		w = d.stderr
	}
	fmt.Fprintf(w, "Wrote %s as %s\n", model, printable(path))
}

func printJSON(stdout io.Writer, value any) error {
	text, err := folder.JSON(value)
	if err == nil {
		_, err = stdout.Write(text)
	}
	return err
}
