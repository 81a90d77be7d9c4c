package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/plots/report"
	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/folder"
	prunedoc "github.com/moeval/moeval/results/prune"
)

func newPrune(arguments []string) *cobra.Command {
	f := &pruneFlags{runFlags: runFlags{arguments: arguments}}
	command := &cobra.Command{
		Use:   "prune --ref MODEL --keep K,...",
		Short: "Measure ways to prune a model's experts before any exists; save one",
		Long: `Rank the ref's experts on --calibration, then measure every --keep by every --criterion in one pass
over --data: sizes, KLD, top-1 and perplexity, the hit rate of a cache of experts without and with
cache-prior routing, and the KLD that this routing costs. Each variant then answers a rubric.

Speeds are modelled from the hit rates and the constants of --device. They are not measurements.`,
		Example: `  moeval prune --ref demo --keep 12,8 --criterion reap,random --cache-experts 4
  moeval prune --ref org/model --keep 75%,50% --calibration train.jsonl --data chat=chats.jsonl
  moeval prune --ref model.gguf --keep 320,256 --device m5_air --expert-format Q2_0 --rubric none
  moeval prune --ref org/model --keep 24 --calibration train.jsonl --write pruned`,
		Args: cobra.NoArgs,
		RunE: work(f.prune),
	}
	f.register(command)
	return command
}

func (f *pruneFlags) prune(command *cobra.Command, _ []string) (err error) {
	e := newExecution(command, &f.runFlags)
	defer e.progress.Clear()
	settings, settingsErr := f.settings(command)
	gates, gatesErr := parseGates(f.failIf)
	record, err := e.newRecord()
	if err := cmp.Or(settingsErr, gatesErr, err, f.check(command)); err != nil {
		return err
	}
	defer budget.LimitHeap(settings.Memory)()
	e.follow(&settings)
	sweep, err := evals.Prune(command.Context(), settings, f.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sweep.Close()) }()
	e.warn(sweep.Warnings()...)
	if err := checkGates(sweep.Outline(), gates); err != nil {
		return err
	}

	record.Settings, record.Fingerprints = f.resolved(settings, sweep.Work.Context), sweep.Record.Fingerprints
	maps.Copy(record.Settings, sweep.Record.Settings)
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	result, err := sweep.Run(command.Context(), claimed)
	if err == nil {
		err = e.settleWeights(&record)
	}
	if err != nil {
		return err
	} else if settings.Long.Shard.Cut() {
		return e.saveShard(claimed)
	}
	record.Warnings = slices.Concat(result.Warnings, e.changes)
	e.warn(record.Warnings...)
	if err := e.saveSweep(claimed, result, record); err != nil {
		return err
	}

	if f.Write != "" {
		path, err := sweep.WriteCheckpoint(command.Context())
		if e.warn(sweep.Warnings()...); err != nil {
			return fmt.Errorf("the sweep's results are saved in %s, but %w", f.out, err)
		}
		e.progress.Clear()
		note := command.OutOrStdout()
		if f.json {
			note = command.ErrOrStderr()
		}
		fmt.Fprintf(note, "Wrote %s as %s\n", result.Rows[1].Name, printable(path))
	}
	return cmp.Or(claimed.Finish(), applyGates(gates, gated{document: result.Rows}))
}

// shareCaveats gives each variant those that are not about another.
func shareCaveats(rows []prunedoc.Row, caveats []string) {
	coders := make([]string, len(rows))
	for index, row := range rows {
		coders[index] = *cmp.Or(row.Coder, &row.Ref)
	}
	for index, row := range rows {
		rows[index].Caveats = caveat.OfCoder(caveats, row.Ref, coders[index], coders)
	}
}

// saveSweep fills the folder, and prints the result.
func (e *execution) saveSweep(claimed *folder.Claimed, result prunedoc.Result, record results.Run) error {
	shareCaveats(result.Rows, e.caveats(record))
	var inputs compare.Inputs
	inputs.AddSweep(result.Rows, filepath.Base(result.Rows[0].Ref)) // which heads the tables and figures
	whole := inputs.Compare()
	pages := func(whole compare.Comparison, drawn []plots.Figure) ([]byte, []byte, error) {
		return report.OfSweep(result, record, whole, drawn)
	}
	err := e.unlessUndrawn(claimed.WriteSweep(result, record, func(dir string) error {
		return cmp.Or(folder.WriteTables(dir, whole.Tables()), present(whole, dir, plots.OfComparison, pages))
	}))
	if e.progress.Clear(); err != nil {
		return err
	} else if e.flags.json {
		return printJSON(e.command, result.Rows)
	}
	stdout := e.command.OutOrStdout()
	return summary.WriteSweep(stdout, result.Rows, whole, summary.Options{Colour: wantsColour(stdout), Path: e.flags.out})
}
