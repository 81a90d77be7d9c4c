package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// compareFlags are compare's own, with the few of a run's that it takes.
type compareFlags struct {
	runFlags
	format string
	tables []string
}

var compareFormats = []string{"text", "json", "markdown", "csv"}

func newCompare(arguments []string) *cobra.Command {
	f := &compareFlags{runFlags: runFlags{arguments: arguments}}
	command := &cobra.Command{
		Use:   "compare RUN...",
		Short: "Rank runs, and say which differences are real; tabulate and plot saved documents",
		Long: `Compare saved results. A RUN is a run's folder, a folder of runs, or a file: a result, the array that
--json prints, a pruning sweep, KV-cache profiles or a campaign's manifest.

Runs on the same tokens or problems are paired, and each difference is called real or within noise.
Runs on other data, refs, protocols or precisions are flagged, and not ranked together.`,
		Example: `  moeval compare runs/q4 runs/q5 runs/q6
  moeval compare runs/* --format csv --table ranking > ranking.csv
  moeval compare runs/old runs/new --fail-if 'groups.0.runs.new.gguf.beaten_by>0'`,
		Args: cobra.MinimumNArgs(1),
		RunE: work(f.compare),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.format, "format", "text", "`name` of what to print: "+strings.Join(compareFormats, ", "))
	flags.BoolVar(&f.json, "json", false, "print result.json in place of the summary")
	flags.StringSliceVar(&f.tables, "table", nil, "print only the table of this `name`, such as ranking or layers; repeatable")
	flags.StringVar(&f.out, "out", "", "`folder` for the tables, plots and report (default runs/compare-TIMESTAMP)")
	flags.BoolVar(&f.force, "force", false, "replace the run that --out already holds")
	flags.StringArrayVar(&f.failIf, "fail-if", nil, "exit with status 3 if a `condition` such as 'mean_kld>0.05' holds for any row; repeatable")
	offer(command, "format", compareFormats...)
	return command
}

func (f *compareFlags) check(command *cobra.Command) error {
	switch {
	case !slices.Contains(compareFormats, f.format):
		return usagef("--format is one of %s, not %q", strings.Join(compareFormats, ", "), f.format)
	case f.json && f.format != "json" && command.Flags().Changed("format"):
		return usagef("give --json or --format %s, not both", f.format)
	}
	if f.json = f.json || f.format == "json"; f.json {
		return refuse(command, "does not go with JSON, which holds the whole comparison", "table")
	}
	return nil
}

func (f *compareFlags) compare(command *cobra.Command, paths []string) error {
	e := newExecution(command, &f.runFlags)
	gates, gatesErr := parseGates(f.failIf)
	record, err := e.newRecord()
	if err := cmp.Or(f.check(command), gatesErr, err); err != nil {
		return err
	}
	inputs, err := compare.Read(paths...)
	if err != nil {
		return err
	}
	if f.out != "" && inputs.Within(f.out) {
		return usagef("--out %s holds one of the inputs, which the comparison would replace: choose another folder", f.out)
	}
	for _, source := range inputs.Sources() {
		e.inputs = append(e.inputs, source, filepath.Join(source, results.ResultFile))
	}
	whole := inputs.Compare()
	e.warn(whole.Warnings...)
	tables, err := f.choose(whole.Tables())
	if err := cmp.Or(err, checkGates(whole, gates)); err != nil {
		return err
	}

	sources := slices.Clone(inputs.Sources())
	for i, source := range sources {
		if sources[i], err = filepath.Abs(source); err != nil {
			return err
		}
	}
	record.Settings, record.Warnings = map[string]any{compare.SettingInputs: sources, "fail-if": f.failIf}, whole.Warnings
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	if err := e.unlessUndrawn(claimed.WriteResult(whole, presentComparison(whole))); err != nil {
		return err
	}
	return cmp.Or(claimed.Finish(), f.print(e, whole, tables), applyGates(gates, gated{document: whole}))
}

// choose returns the tables that --table names, or all. One that is asked for is never left out as a detail.
func (f *compareFlags) choose(all []page.Table) ([]page.Table, error) {
	if len(f.tables) == 0 {
		return all, nil
	}
	var names []string
	for _, t := range all {
		names = append(names, t.Name)
	}
	var chosen []page.Table
	for _, name := range f.tables {
		at := slices.Index(names, name)
		if at < 0 {
			return nil, usagef("--table %q is none of this comparison's: %s", name, strings.Join(names, ", "))
		}
		all[at].Detail = false
		chosen = append(chosen, all[at])
	}
	return chosen, nil
}

func (f *compareFlags) print(e *execution, whole compare.Comparison, tables []page.Table) (err error) {
	command := e.command
	stdout := command.OutOrStdout()
	if len(f.tables) > 0 {
		whole.Verdict = nil
	}
	switch {
	case f.json:
		err = printJSON(command, whole)
	case f.format == "csv":
		e.warn(whole.Caveats...) // a table has no place for them
		_, err = stdout.Write(page.CSV(tables...))
	case f.format == "markdown":
		_, err = io.WriteString(stdout, whole.Markdown(tables))
	default:
		return summary.WriteComparison(stdout, whole, tables, summary.Options{Colour: wantsColour(stdout), Path: f.out})
	}
	fmt.Fprintln(command.ErrOrStderr(), "saved in", printable(f.out))
	return err
}
