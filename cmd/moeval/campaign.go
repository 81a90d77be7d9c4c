package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals/campaign"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	campaigndoc "github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
	"github.com/moeval/moeval/results/page"
)

func defineCampaign(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "MANIFEST (--server PROGRAM | --url URL | --list | --dry-run)",
		Short: "Check that a server's shortcuts do not change its answers",
		Long: `Run a manifest's cells, each a model and its server's arguments, against your own inference server,
and check that it keeps its answers under speculation, prefix caching and long context.

A cell has up to four blocks of checks: e2e (behaviour, long contexts and tools), runtime (the same tokens
with and without the cache and speculation), benchmark (rates) and cross_host_e2e (e2e against a URL).
The smallest manifest is {"model": "model.gguf"}. The exit status is 3 unless every cell that is run passes.`,
		Example: `  moeval campaign docs/llama-server.json --dry-run
  moeval campaign docs/llama-server.json --server llama-server --models ~/models
  moeval campaign plan.json --cell mine --url http://localhost:8080 --control-url http://localhost:8081
  moeval campaign plan.json --server vllm --only runtime --ref org/model`,
		Args: cobra.ExactArgs(1),
	}
	c := &campaigning{Options: campaign.Options{Tolerance: 10, MinAgreement: 80}}
	c.addServers(f)
	c.addChoice(f)
	c.addControls(f)
	c.addRef(f)
	f.addOutput(f.command, "'decode_tok_s<20' holds")
	return help, c.prepare
}

func (c *campaigning) prepare(ctx context.Context, d *driver) (*plan, error) {
	path := d.arguments[0]
	c.Processor = d.record.CPU
	manifest, err := campaigndoc.ReadManifest(path)
	if err != nil {
		return nil, err
	}
	if d.Ref != "" {
		c.Ref = new(campaign.Ref)
	}
	checks, err := campaign.NewPlan(manifest, c.Options)
	if err != nil {
		return nil, usageError{err}
	}
	checks.Document.Manifest, checks.Document.Ref, checks.Document.DryRun = path, d.Ref, c.plans()
	p := &plan{inputs: []string{path}, unsaved: c.plans() && d.out == ""}
	p.Outlines = []any{checks.Outline()}
	p.Record = results.Run{Settings: map[string]any{"manifest": path}, Warnings: checks.Warnings}
	p.Record.Fingerprints.Data = []results.DataFingerprint{
		{Source: path, Fingerprint: saving.Key(manifest.Text, c.plans())},
	}
	p.run = func(ctx context.Context, storage task.Storage) (findings, error) {
		present := func(record results.Run) output { return c.output(d, checks.Document, record) }
		if p.unsaved {
			return findings{present: present}, nil
		}
		return findings{present: present}, c.run(ctx, d, checks, manifest.Text, storage)
	}
	if d.Ref == "" || c.plans() {
		return p, nil
	}
	return p, c.openRef(ctx, d.Settings, p)
}

func (c *campaigning) openRef(ctx context.Context, settings task.Settings, p *plan) (err error) {
	if settings.HasServer() {
		return usagef(
			"--ref is run by the built-in engine, so it cannot be a server: --control-url compares two servers")
	}
	if err := settings.Resolve(); err != nil {
		return err
	}
	p.Models, err = engine.Open(ctx, settings.Ref, nil, settings.Options)
	if err != nil {
		return err
	}
	*c.Ref = campaign.Ref{Group: p.Models, Engine: settings.Engine(0)}
	c.Ref.Engine.Progress = nil // which is the checks' own
	p.Record.Warnings = slices.Concat(p.Record.Warnings, p.Models.Warnings)
	p.Record.Fingerprints.Ref = p.Models.Models[0].Fingerprint
	return nil
}

func (c *campaigning) run(
	ctx context.Context, d *driver, checks *campaign.Plan, manifest []byte, storage task.Storage,
) error {
	exchanges, err := d.claimed.StartCampaign(manifest)
	if err != nil || c.plans() {
		return err
	}
	const phase = "checking"
	d.Agenda(task.Phase{Name: phase, Pace: task.Uneven})
	err = checks.Run(ctx, d.claimed, exchanges, storage.Store, func(done, total int, detail string) {
		d.progress.Update(phase, float64(done)/float64(total), detail)
	})
	if err != nil {
		d.warn("the requests and replies so far, and the servers' logs, are in " + d.claimed.WorkPath())
	}
	return err
}

func (c *campaigning) output(d *driver, document campaigndoc.Document, record results.Run) output {
	document.Caveats = caveats(record, "")
	return output{
		document: document,
		page:     func() page.Page { return document.Page(record) },
		print: func() error {
			switch {
			case c.list:
				return d.show(document.CellsPage())
			case c.dryRun:
				return d.show(document.CommandsPage())
			}
			return d.show(document.Page(record))
		},
		save: func(claimed *folder.Claimed, draw func(string) error) error {
			return claimed.WriteCampaign(document, draw)
		},
		conclude: func(gates []gate.Gate) error {
			if c.plans() {
				return nil
			}
			return cmp.Or(c.storeBest(d, document), judgeCampaign(document, gates))
		},
	}
}

// storeBest reads the file again, since another campaign may have raised it meanwhile.
func (c *campaigning) storeBest(d *driver, document campaigndoc.Document) (err error) {
	if !c.NewBest {
		return nil
	}
	best := campaigndoc.NewBest()
	if exists(c.bestFile) {
		best, err = campaigndoc.ReadBest(c.bestFile)
		if err != nil {
			return err
		}
	}
	if refused := best.Update(document); len(refused) > 0 {
		d.warn("the rates of a cell that failed a check are not stored: " + strings.Join(refused, ", "))
	}
	return folder.WriteBest(c.bestFile, best)
}

func judgeCampaign(document campaigndoc.Document, gates []gate.Gate) error {
	err := applyGates(gates, gated{document: document})
	cells := len(document.Cells)
	if document.Outcome != campaigndoc.Pass {
		failed := fmt.Errorf("%d of %d cells did not pass", cells-document.CellCounts.Pass, cells)
		return failure{errors.Join(failed, err), statusGate}
	}
	return err
}
