package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/gate"
	kvdoc "github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/page"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// comparing is compare's own options.
type comparing struct {
	format string
	tables []string
}

func defineCompare(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "RUN...",
		Short: "Rank saved runs, and say which differences are real",
		Long: `Compare saved results. A RUN is a run's folder, a folder of runs, or a file: a result, the array that
--json prints, a pruning sweep, KV-cache profiles or a campaign's manifest.

Runs on the same tokens or problems are paired, and each difference is called real or within noise.
Runs on other data, refs, protocols or precisions are flagged, and not ranked together.`,
		Example: `  moeval compare runs/q4 runs/q5 runs/q6
  moeval compare runs/* --format csv --table ranking > ranking.csv
  moeval compare runs/old runs/new --fail-if 'groups.0.runs.new.gguf.beaten_by>0'`,
		Args: cobra.MinimumNArgs(1),
	}
	c := &comparing{format: "text"}
	names := []string{"text", "json", "markdown", "csv"}
	f.add(&c.format, "format", "`NAME`: what to print: "+strings.Join(names, ", ")).
		oneOf(names...).unrecorded().
		then(func() error {
			if f.json && c.format != "json" {
				return usagef("give --json or --format %s, not both", c.format)
			}
			f.json = c.format == "json"
			return nil
		})
	f.add(commas{&c.tables}, "table", "`NAME`: print only this table, such as ranking or layers; repeatable").
		must(func() bool { return !f.json }, "does not go with JSON, which holds the whole comparison").unrecorded()
	f.addOutput("compare", "'mean_kld>0.05' holds for any row")
	f.reword("out", "`DIR`: folder for the tables, plots and report (default: runs/compare-TIMESTAMP)")
	f.addCard()
	return help, c.prepare
}

func (c *comparing) prepare(_ context.Context, d *driver) (*plan, error) {
	inputs, err := compare.Read(newListings(), d.arguments...)
	if err != nil {
		return nil, err
	}
	if d.out != "" && inputs.Within(d.out) {
		return nil, usagef(
			"--out %s holds one of the inputs, which the comparison would replace: choose another folder", d.out)
	}
	whole := inputs.Compare()
	whole.Card = whole.Card.With(d.recorded())
	tables, err := c.choose(whole.Tables())
	if err != nil {
		return nil, err
	}
	p := finished(findings{present: func(results.Run) output { return c.output(d, whole, tables) }}, whole)
	var sources []string
	for _, source := range inputs.Sources() {
		absolute, err := filepath.Abs(source)
		if err != nil {
			return nil, err
		}
		sources = append(sources, absolute)
		p.inputs = append(p.inputs, source, filepath.Join(source, results.ResultFile))
	}
	p.Record.Settings, p.Record.Warnings = map[string]any{compare.SettingInputs: sources}, whole.Warnings
	return p, nil
}

// choose returns the tables that --table names, or all. One that is asked for is never left out as a detail.
func (c *comparing) choose(all []page.Table) ([]page.Table, error) {
	if len(c.tables) == 0 {
		return all, nil
	}
	var names []string
	for _, t := range all {
		names = append(names, t.Name)
	}
	var chosen []page.Table
	for _, name := range c.tables {
		at := slices.Index(names, name)
		if at < 0 {
			return nil, usagef("--table %q is none of this comparison's: %s", name, strings.Join(names, ", "))
		}
		all[at].Detail = false
		chosen = append(chosen, all[at])
	}
	return chosen, nil
}

func (c *comparing) output(d *driver, whole compare.Comparison, tables []page.Table) output {
	shown := whole
	if len(c.tables) > 0 {
		shown.Verdict = nil
	}
	return output{
		document: whole,
		page:     whole.Page,
		figures:  func() ([]plots.Figure, error) { return plots.OfComparison(whole) },
		print: func() (err error) {
			switch c.format {
			case "csv":
				d.warn(whole.Caveats...) // a table has no place for them
				_, err = d.stdout.Write(page.CSV(tables...))
			case "markdown":
				_, err = io.WriteString(d.stdout, plots.Markdown(shown.Selection(tables)))
			default:
				err = d.show(shown.Selection(tables))
			}
			return err
		},
		conclude: func(gates []gate.Gate) error {
			if d.json || c.format != "text" {
				fmt.Fprintln(d.stderr, "saved in", printable(d.out))
			}
			return applyGates(gates, gated{document: whole})
		},
	}
}

// newListings has one for each evaluation whose documents a comparison shows without ranking them.
func newListings() compare.Listings {
	return compare.Listings{Pruning: new(prunedoc.Listing), KV: new(kvdoc.Listing)}
}
