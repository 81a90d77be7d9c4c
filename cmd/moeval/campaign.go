package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals/campaign"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/plots/report"
	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
	campaigndoc "github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
)

func newCampaign(arguments []string) *cobra.Command {
	f := &campaignFlags{runFlags: runFlags{arguments: arguments}}
	command := &cobra.Command{
		Use:   "campaign MANIFEST (--server PROGRAM | --url URL | --list | --dry-run)",
		Short: "Check that a server keeps its answers under speculation, prefix caching and long context",
		Long: `Run a manifest's cells, each a model and its server's arguments, against your own inference server.

A cell has up to four blocks of checks: e2e (behaviour, long contexts and tools), runtime (the same tokens
with and without the cache and speculation), benchmark (rates) and cross_host_e2e (e2e against a URL).
The least manifest is {"model": "model.gguf"}. The exit status is 3 unless every cell that is run passes.`,
		Example: `  moeval campaign docs/llama-server.json --dry-run
  moeval campaign docs/llama-server.json --server llama-server --models ~/models
  moeval campaign plan.json --cell mine --url http://localhost:8080 --control-url http://localhost:8081
  moeval campaign plan.json --server vllm --only runtime --ref org/model`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(command *cobra.Command, arguments []string) error { return f.runCampaign(command, arguments[0]) }),
	}
	f.register(command)
	return command
}

func (f *campaignFlags) runCampaign(command *cobra.Command, path string) (err error) {
	e := newExecution(command, &f.runFlags)
	defer e.progress.Clear()
	gates, gatesErr := parseGates(f.failIf)
	record, err := e.newRecord()
	if err := cmp.Or(f.check(command), gatesErr, err); err != nil {
		return err
	}
	options, err := f.options(record)
	if err != nil {
		return err
	}
	planned, err := campaigndoc.ReadManifest(path)
	if err != nil {
		return err
	}
	e.inputs = []string{path}
	if f.ref != "" {
		options.Ref = &campaign.Ref{}
	}
	plan, err := campaign.NewPlan(planned, options)
	if err != nil {
		return usageError{err}
	} else if err := checkGates(plan.Outline(), gates); err != nil {
		return err
	}
	document := &plan.Document
	document.Manifest, document.Ref, document.DryRun, record.Warnings = path, f.ref, f.plans(), plan.Warnings
	if f.ref != "" && !f.plans() {
		if *options.Ref, err = f.openRef(e); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, options.Ref.Close()) }()
		defer budget.LimitHeap(options.Ref.Memory)()
		record.Warnings, record.Fingerprints.Ref = slices.Concat(record.Warnings, options.Ref.Warnings), options.Ref.Models[0].Fingerprint
	}
	e.warn(record.Warnings...)
	document.Caveats = e.caveats(record)
	if !f.plans() || f.out != "" {
		record.Settings = f.resolved(path, options)
		record.Fingerprints.Data = []results.DataFingerprint{{Source: path, Fingerprint: saving.Key(planned.Text, f.plans())}}
		if err := f.runInFolder(e, plan, planned, record); err != nil {
			return err
		}
	}
	e.progress.Clear()
	err = f.print(command, *document)
	if f.plans() {
		return err
	}
	return cmp.Or(err, f.storeBest(e, *document), judgeCampaign(*document, gates))
}

func (f *campaignFlags) openRef(e *execution) (campaign.Ref, error) {
	settings, err := f.settings(e.command)
	if err != nil {
		return campaign.Ref{}, err
	} else if settings.HasServer() {
		return campaign.Ref{}, usagef("--ref is run by the built-in engine, so it cannot be a server: --control-url compares two servers")
	}
	defer budget.LimitHeap(settings.Memory)()
	opened, err := engine.Open(e.command.Context(), f.ref, nil, llm.Options{Download: e.download, StreamBytes: settings.Long.StreamBytes(settings.Memory)})
	e.weights.models = opened
	return campaign.Ref{Group: opened, Threads: settings.Threads, Exact: !settings.Fast, Memory: settings.Memory}, err
}

func (f *campaignFlags) resolved(path string, o campaign.Options) map[string]any {
	resolved := map[string]any{
		"manifest": path, "server": unlessZero(o.Program), "url": unlessZero(o.URL), "dialect": unlessZero(o.Dialect),
		"models": unlessZero(o.Models), "cell": unlessZero(f.cell), "backend": unlessZero(f.backend), "only": o.Only, "isa": o.ISA,
		"control-url": unlessZero(o.ControlURL), "control": unlessZero(f.control), "cross-host-url": f.crossHost, "fail-if": f.failIf,
	}
	if f.best != "" {
		resolved["best"], resolved["tolerance"] = f.best, o.Tolerance
	}
	if f.ref != "" {
		resolved["ref"], resolved["min-agreement"], resolved["precision"] = f.ref, o.MinAgreement, f.precision
	}
	return resolved
}

func (f *campaignFlags) runInFolder(e *execution, plan *campaign.Plan, planned campaigndoc.Manifest, record results.Run) error {
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	plan.Document.Caveats = e.caveats(record) // a resumed run may have more
	exchanges, err := claimed.StartCampaign(planned.Text)
	if err != nil {
		return err
	}
	if !f.plans() {
		err := plan.Run(e.command.Context(), claimed, exchanges, f.long.Store, func(done, total int, detail string) {
			e.progress.Update("checking", float64(done)/float64(total), detail)
		})
		if err != nil {
			e.warn("the requests and replies so far, and the servers' logs, are in " + claimed.WorkPath())
			return err
		}
	}
	if err := e.settleWeights(&record); err != nil {
		return err
	}
	err = e.unlessUndrawn(claimed.WriteCampaign(plan.Document, func(dir string) error {
		tables := folder.WriteTables(dir, plan.Document.Tables())
		return cmp.Or(tables, present(plan.Document, dir,
			func(campaigndoc.Document) ([]plots.Figure, error) { return nil, nil },
			func(d campaigndoc.Document, _ []plots.Figure) ([]byte, []byte, error) {
				return report.OfCampaign(d, record)
			}))
	}))
	if err != nil {
		return err
	}
	return claimed.Finish()
}

func (f *campaignFlags) print(command *cobra.Command, document campaigndoc.Document) error {
	stdout := command.OutOrStdout()
	switch {
	case f.json:
		return printJSON(command, document)
	case f.list:
		return summary.WriteCells(stdout, document)
	case f.dryRun:
		return summary.WriteCommands(stdout, document)
	}
	return summary.WriteCampaign(stdout, document, summary.Options{Colour: wantsColour(stdout), Path: f.out})
}

// storeBest reads the file again, since another campaign may have raised it meanwhile.
func (f *campaignFlags) storeBest(e *execution, document campaigndoc.Document) (err error) {
	if !f.updateBest {
		return nil
	}
	best := campaigndoc.NewBest()
	if exists(f.best) {
		if best, err = campaigndoc.ReadBest(f.best); err != nil {
			return err
		}
	}
	if refused := best.Update(document); len(refused) > 0 {
		e.warn("the rates of a cell that failed a check are not stored: " + strings.Join(refused, ", "))
	}
	return folder.WriteBest(f.best, best)
}

func judgeCampaign(document campaigndoc.Document, gates []gate.Gate) error {
	err := applyGates(gates, gated{document: document})
	if cells := len(document.Cells); document.Outcome != campaigndoc.Pass {
		return failure{errors.Join(fmt.Errorf("%d of %d cells did not pass", cells-document.CellCounts.Pass, cells), err), statusGate}
	}
	return err
}
