package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/kv"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/plots/report"
	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	kvdoc "github.com/moeval/moeval/results/kv"
)

type kvFlags struct {
	runFlags
	own      kv.Options
	rows     evals.LongBenchOptions
	profiles []string
	compress string
}

func newKV(arguments []string) *cobra.Command {
	f := &kvFlags{runFlags: runFlags{arguments: arguments}}
	command := &cobra.Command{
		Use:   "kv --ref MODEL",
		Short: "Measure what compressing or skipping the KV cache costs",
		Long: `Run one model with its KV cache stored and read in several ways, beside the dense cache. Each profile gets
its divergence from dense, its bytes and its time for a token, and scores on tasks from its own tokens.

A profile is [NAME=][PRESET+]SETTING+..., or a preset alone. The settings are:
  codec=, keys=, values=  f32, f16, q8_0, q5_0, q4_0, affine8, affine4, affine2; for keys affine4-channel, affine2-channel
  rotate=                 on or off
  tail=                   f32, or packed to read the newest positions through the codec too
  storage=                uniform, recent:TOKENS, oracle, learned[:BIAS], random:SHARE
  read=                   all, window:SINK:RECENT, and envelope, random or oracle with :SINK:RECENT:PAGES
The presets are ` + strings.Join(kv.Presets(), ", ") + `;
default stands for all but the last three. exact is 4-bit pages, all read. dense is always run.`,
		Example: `  moeval kv --ref demo --contexts 256
  moeval kv --ref org/model --contexts 1024,2048 --text book.txt --data hotpotqa.jsonl
  moeval kv --ref model.gguf --profiles q8_0,q4_0 --compress always --fail-if 'mean_kld>0.05'
  moeval kv --ref model.gguf --profiles exact,exact+read=window:16:64,mine=codec=q8_0+storage=oracle`,
		Args: cobra.NoArgs,
		RunE: work(func(command *cobra.Command, _ []string) error { return f.measureKV(command) }),
	}
	f.registerWithout(command, "`FILE` or folder of LongBench's rows, of which those scored by F1 are run; repeatable (default: sample, the built-in set)",
		append(refCacheFlags, "coder", "ctx", "tiers", "profile", "shard")...)
	flags := command.Flags()
	for name, usage := range map[string]string{
		"ref":               "the `model`: a GGUF file, a Hugging Face folder, org/name[@rev][:QUANT], or demo",
		"limit":             fmt.Sprintf("`N` instances of each task, and the first N rows of each of LongBench's (default %d)", kv.DefaultLimit),
		"calibration":       "`FILE` of text or chats from which the selector learns; repeatable (default: the sample's problems)",
		"calibration-limit": "`N` prompts for the selector, of which every fourth is held out (default 4)",
		"seed":              "`number` that seeds the tasks, the order of the built-in text and the random policies",
		"fail-if":           "exit with status 3 if a `condition` such as 'mean_kld>0.05' holds for any profile but dense; repeatable",
	} {
		flags.Lookup(name).Usage = usage
	}
	flags.IntSliceVar(&f.own.Contexts, "contexts", nil, "`lengths` of the prompts, in tokens (default: 1024,2048, or the model's limit if lower)")
	flags.StringSliceVar(&f.profiles, "profiles", []string{"default"}, "the `profiles` to measure; repeatable")
	flags.StringVar(&f.compress, "compress", "decode", "`decode`: prefill densely, then pack; always: the prompt too reads the packed cache, as in llama.cpp")
	flags.StringVar(&f.own.Text, "text", datasets.Sample, "`FILE` of long text on which divergence and speed are measured")
	flags.IntVar(&f.own.Sequences, "sequences", 4, "`number` of prompts from the text at each context")
	flags.IntVar(&f.own.Scored, "scored", 64, "`tokens` after each of those on which divergence is measured")
	flags.IntVar(&f.own.MaxTokens, "max-tokens", 16, "`tokens` that each profile generates after each of those, and on which it is timed")
	flags.StringSliceVar(&f.own.Skip, "skip", nil, "`parts` to leave out, of "+strings.Join(kv.Parts, ", "))
	registerLongBench(command, &f.rows)
	flags.StringVar(&f.rows.Prompts, "prompts", "", "`folder` of LongBench's official prompt templates (default: downloaded if --data needs them)")
	offer(command, "compress", "decode", "always")
	offer(command, "profiles", kv.Presets()...)
	offer(command, "skip", kv.Parts...)
	return command
}

// options checks the command's own flags.
func (f *kvFlags) options(command *cobra.Command) (o kv.Options, err error) {
	o = f.own
	if o.Always = f.compress == "always"; !o.Always && f.compress != "decode" {
		return o, usagef("--compress is decode or always, not %q", f.compress)
	}
	if o.Profiles, err = kv.ParseProfiles(f.profiles); err != nil {
		return o, usagef("--profiles: %w", err)
	}
	if err := o.Check(); err != nil {
		return o, usageError{err}
	}
	if slices.Contains(o.Skip, kv.LongBench) {
		return o, refuse(command, "is for LongBench's rows, which --skip leaves out", "data", "task", "prompts", "jieba")
	}
	return o, nil
}

func (f *kvFlags) measureKV(command *cobra.Command) (err error) {
	e := newExecution(command, &f.runFlags)
	defer e.progress.Clear()
	settings, settingsErr := f.settings(command)
	options, optionsErr := f.options(command)
	gates, gatesErr := parseGates(f.failIf)
	record, err := e.newRecord()
	if err := cmp.Or(settingsErr, optionsErr, gatesErr, err); err != nil {
		return err
	}
	defer budget.LimitHeap(settings.Memory)()
	e.follow(&settings)
	settings.Limit = cmp.Or(settings.Limit, kv.DefaultLimit)
	study, err := evals.KV(command.Context(), settings, options, f.rows)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, study.Close()) }()
	e.warn(study.Warnings...)
	if err := checkGates(study.Outline, gates); err != nil {
		return err
	}

	record.Settings, record.Fingerprints, record.Warnings = f.resolved(settings, 0), study.Fingerprints, study.Warnings
	profiles := map[string]string{}
	for _, profile := range options.Profiles {
		profiles[profile.Name] = profile.Settings.String()
	}
	maps.Copy(record.Settings, map[string]any{
		"contexts": study.Contexts, "profiles": profiles, "compress": f.compress, "text": options.Text,
		"sequences": options.Sequences, "scored": options.Scored, "max-tokens": options.MaxTokens, "skip": options.Skip,
		"calibration": f.calibration, "calibration-limit": unlessZero(f.calibrationLimit),
		"task": f.rows.Tasks, "prompts": unlessZero(f.rows.Prompts), "jieba": unlessZero(f.rows.Jieba),
	})
	for _, unused := range []string{"coder", "ctx", "tiers"} {
		delete(record.Settings, unused)
	}
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	document, err := study.Run(command.Context())
	if err == nil {
		err = e.settleWeights(&record)
	}
	if err != nil {
		return err
	}
	document.Hardware, document.Caveats = hardware(record), e.caveats(record)
	if err := e.unlessUndrawn(claimed.WriteResult(document, presentKV(document, record))); err != nil {
		return err
	}
	e.progress.Clear()
	if stdout := command.OutOrStdout(); f.json {
		err = printJSON(command, document)
	} else {
		err = summary.WriteKV(stdout, document, summary.Options{Colour: wantsColour(stdout), Path: f.out})
	}
	return cmp.Or(claimed.Finish(), err, applyGates(gates, gated{document: document}))
}

func presentKV(document kvdoc.Document, run results.Run) func(dir string) error {
	return func(dir string) error {
		tables := folder.WriteTables(dir, document.Tables())
		return cmp.Or(tables, present(document, dir,
			func(d kvdoc.Document) ([]plots.Figure, error) { return plots.OfKV(d), nil },
			func(d kvdoc.Document, drawn []plots.Figure) ([]byte, []byte, error) {
				return report.OfKV(d, run, drawn)
			}))
	}
}
