package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels"
	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
)

// execution is one run of an evaluation, from its flags to its exit status.
type execution struct {
	command  *cobra.Command
	flags    *runFlags
	progress *progressReporter
	warned   map[string]bool
	record   results.Run // as the folder was claimed
	weights  weightsLog
	inputs   []string // files that the command reads, besides those that its flags name
	changes  []string // warnings of what has changed since a resumed run began
}

func newExecution(command *cobra.Command, flags *runFlags) *execution {
	e := &execution{command: command, flags: flags, progress: newProgressReporter(command.ErrOrStderr(), isTerminal(command.ErrOrStderr())), warned: map[string]bool{}}
	flags.long.Store = &saving.Store{Tell: e.note}
	return e
}

func (e *execution) download(file string, done, total int64) {
	e.progress.Update("downloading "+printable(file), float64(done)/float64(max(total, 1)), machine.FormatBytes(total))
}

// follow has an evaluation's progress shown, and its weights recorded.
func (e *execution) follow(settings *evals.Settings) {
	phase := ""
	settings.Download, settings.Phase = e.download, func(name string) { phase = name }
	settings.Progress = func(done float64, stage string) {
		e.progress.Update(phase, done, stage)
		e.weights.update(e.command.Context())
	}
	e.weights.threads = settings.Threads
	settings.Long.Opened = func(models *llm.Group) { e.weights.models = models }
}

func (e *execution) newRecord() (record results.Run, err error) {
	record = results.Run{
		Version: currentVersion(), Command: e.command.Name(), Arguments: e.flags.arguments, Started: time.Now(), CPU: machine.Processor(),
	}
	if record.Kernels, err = kernels.Active().String(), kernels.Check(); err != nil {
		return record, usageError{err}
	}
	e.flags.long.Store.Share, err = saveShare()
	return record, err
}

// execute prepares an evaluation, runs it and reports on it. own is the settings that only this command has.
func execute(command *cobra.Command, flags *runFlags, own map[string]any, prepare func(context.Context, evals.Settings) (*evals.Comparison, error)) (err error) {
	e := newExecution(command, flags)
	defer e.progress.Clear()
	settings, err := flags.settings(command)
	if err != nil {
		return err
	}
	gates, err := parseGates(flags.failIf)
	if err != nil {
		return err
	}
	record, err := e.newRecord()
	if err != nil {
		return err
	}

	defer budget.LimitHeap(settings.Memory)()
	e.follow(&settings)
	comparison, err := prepare(command.Context(), settings)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, comparison.Close()) }()
	if err := e.checkOutlines(comparison.Outlines, gates); err != nil {
		return err
	}

	record.Settings, record.Fingerprints = flags.resolved(settings, comparison.Context), comparison.Outlines[0].Run.Fingerprints
	maps.Copy(record.Settings, own)
	maps.Copy(record.Settings, comparison.Outlines[0].Run.Settings)
	for _, outline := range comparison.Outlines {
		record.Coders = append(record.Coders, results.CoderFolder{Fingerprint: outline.Run.Fingerprints.Coder})
	}
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	// These come after the claim, so that a run may be resumed with more patience.
	maps.Copy(record.Settings, resolvedServers(settings))
	folders, err := e.run(comparison, claimed)
	if err == nil {
		err = e.settleWeights(&record)
	}
	if err != nil {
		return err
	} else if settings.Long.Shard.Cut() {
		return e.saveShard(claimed)
	}
	return e.saveFolders(claimed, folders, record, gates)
}

func hardware(record results.Run) string {
	return fmt.Sprintf("%s (%v threads, %s kernels)", record.CPU, record.Settings["threads"], record.Kernels)
}

// saveFolders finishes a comparison's folder, prints it and applies the gates.
func (e *execution) saveFolders(claimed *folder.Claimed, folders []results.Folder, record results.Run, gates []gate.Gate) (err error) {
	var subjects []gated
	for index := range folders {
		content := &folders[index]
		record.Fingerprints, record.Warnings = content.Run.Fingerprints, slices.Concat(content.Run.Warnings, e.changes)
		content.Run, content.Document.Caveats = record, e.caveatsOf(record, content.Document.Model)
		content.Document.Hardware = hardware(record)
		if (evals.Settings{Ref: content.Document.BaseModel, Coders: e.flags.coders}).HasServer() {
			content.Document.Hardware += ", and a server whose hardware is unknown"
		}
		e.warn(record.Warnings...)
		if err := e.unlessUndrawn(claimed.Write(index, *content, presentRun)); err != nil {
			return err
		}
		subjects = append(subjects, gated{content.Document.Model, content.Document})
	}
	var groups []compare.Group
	if len(folders) > 1 {
		if groups, err = e.compareCoders(claimed, folders); err != nil {
			e.warn(fmt.Sprintf("the coders' results are saved, but not their comparison (%v): try moeval compare %s", err, e.flags.out))
		}
	}
	e.progress.Clear()
	if err := cmp.Or(claimed.Finish(), e.print(folders, groups)); err != nil {
		return err
	}
	return applyGates(gates, subjects...)
}

// compareCoders leaves the comparison of a run's coders in its folder.
func (e *execution) compareCoders(claimed *folder.Claimed, folders []results.Folder) (groups []compare.Group, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in moeval: %v", cause)
		}
	}()
	var inputs compare.Inputs
	for index, content := range folders {
		if err := inputs.Add(content, claimed.Path(index)); err != nil {
			return nil, err
		}
	}
	whole := inputs.Compare()
	return whole.Groups, e.unlessUndrawn(claimed.WriteResult(whole, presentComparison(whole)))
}

// unlessUndrawn turns into a warning the error of results that were saved without all their figures and pages.
func (e *execution) unlessUndrawn(err error) error {
	if errors.As(err, new(*folder.DrawError)) {
		e.warn(err.Error())
		return nil
	}
	return err
}

// run carries on from the responses that the folder holds.
func (e *execution) run(comparison *evals.Comparison, claimed *folder.Claimed) ([]results.Folder, error) {
	found, total, err := comparison.Resume(claimed)
	if err != nil {
		return nil, err
	} else if found > 0 {
		e.note(fmt.Sprintf("the generation resumes with %d of its %d responses saved", found, total))
	}
	return comparison.Run(e.command.Context())
}

func (e *execution) note(text string) {
	e.progress.Clear()
	fmt.Fprintf(e.command.ErrOrStderr(), "note: %s\n", printable(text))
}

func (e *execution) warn(warnings ...string) {
	for _, warning := range warnings {
		if !e.warned[warning] {
			e.progress.Clear()
			fmt.Fprintf(e.command.ErrOrStderr(), "warning: %s\n", printable(warning))
			e.warned[warning] = true
		}
	}
}

// caveats are those among a run's warnings, with any of what has changed since it began.
func (e *execution) caveats(record results.Run) []string { return e.caveatsOf(record, "") }

func (e *execution) caveatsOf(record results.Run, coder string) []string {
	return caveat.Among(slices.Concat(record.Warnings, e.changes, caveat.OfSettings(record.Settings, coder)))
}

func (e *execution) checkOutlines(outlines []results.Folder, gates []gate.Gate) error {
	for _, outline := range outlines {
		e.warn(outline.Run.Warnings...)
		if err := checkGates(outline.Document, gates); err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) print(folders []results.Folder, groups []compare.Group) error {
	stdout := e.command.OutOrStdout()
	if !e.flags.json {
		options := summary.Options{Colour: wantsColour(stdout), Path: e.flags.out}
		if len(folders) > 1 {
			return summary.WriteRanking(stdout, folders, groups, options)
		}
		return summary.Write(stdout, folders[0], options)
	}
	var value any = folders[0].Document
	if len(folders) > 1 {
		var documents []results.Document
		for _, content := range folders {
			documents = append(documents, content.Document)
		}
		value = documents
	}
	return printJSON(e.command, value)
}

func printJSON(command *cobra.Command, value any) error {
	text, err := folder.JSON(value)
	if err == nil {
		_, err = command.OutOrStdout().Write(text)
	}
	return err
}
