package main

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/plots/report"
	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
)

type expertsFlags struct {
	runFlags
	budgets         [2]string // --vram and --ram
	ranking, format string
	cacheExperts    int
}

func newExperts(arguments []string) *cobra.Command {
	f := &expertsFlags{runFlags: runFlags{arguments: arguments}}
	command := &cobra.Command{
		Use:   "experts --ref MODEL",
		Short: "Profile a model's routing: tiers, look-ahead and cache hit rates",
		Long: `Take a text through a Mixture-of-Experts model, and find which experts it needs, which of them belong
in VRAM, in RAM and on disk, and how often a cache of each size would hold the ones that a token asks for.
Shares and hit rates are out of sample. The saved profile.json is what --profile reads.

--vram and --ram are the room for routed experts alone: first subtract the other weights, whose size
the summary gives, and the KV cache.`,
		Example: `  moeval experts --ref demo
  moeval experts --ref model.gguf --data code=code.txt --data chat=chats.jsonl --out runs/experts
  moeval experts --ref org/model --data chats.jsonl --vram 8G --ram 24G --ranking global --expert-format Q4_K
  moeval kld --ref model.gguf --coder prune:75% --profile runs/experts --data other.txt`,
		Args: cobra.NoArgs,
		RunE: work(func(command *cobra.Command, _ []string) error { return f.profileExperts(command) }),
	}
	f.registerWithout(command, "`[NAME=]FILE` of text or chats, reported as domain NAME; repeatable (default: sample, the built-in set)",
		append(refCacheFlags, "coder", "calibration", "calibration-limit", "profile", "seed")...)
	flags := command.Flags()
	flags.Lookup("ref").Usage = "the `model` to profile: a GGUF file, a Hugging Face folder, org/name[@rev][:QUANT], or demo"
	flags.Lookup("ctx").Usage = "`tokens` in a window (default: 2048, or the model's limit if lower)"
	flags.Lookup("fail-if").Usage = "exit with status 3 if a `condition` such as 'lru_hit_pct<80' holds; repeatable"
	flags.StringVar(&f.budgets[0], "vram", "", "`size` of the hot experts together, such as 8G, in place of --tiers")
	flags.StringVar(&f.budgets[1], "ram", "", "`size` of the warm experts together, such as 24G, in place of --tiers")
	flags.StringVar(&f.ranking, "ranking", "layer", "`layer`: each layer has an equal part of a tier; global: all layers' experts compete")
	flags.StringVar(&f.format, "expert-format", "", "size the experts as this `format`, such as Q4_K; no weight changes (default: as stored)")
	flags.IntVar(&f.cacheExperts, "cache-experts", 0, "`number` of experts in each layer's cache, for the headline hit rates (default: as many as are hot or warm)")
	offer(command, "ranking", "layer", "global")
	return command
}

// options checks the command's own flags, and lists them for run.json.
func (f *expertsFlags) options(command *cobra.Command) (o expertsdoc.Options, resolved map[string]any, err error) {
	given := command.Flags().Changed
	o = expertsdoc.Options{Global: f.ranking == "global", CacheExperts: f.cacheExperts}
	resolved = map[string]any{"ranking": f.ranking, "vram": nil, "ram": nil, "expert-format": nil, "cache-experts": nil}
	switch {
	case !o.Global && f.ranking != "layer":
		return o, nil, usagef("--ranking is layer or global, not %q", f.ranking)
	case given("cache-experts") && f.cacheExperts < 1:
		return o, nil, usagef("--cache-experts must be at least 1")
	case given("cache-experts"):
		resolved["cache-experts"] = f.cacheExperts
	}
	if given("expert-format") {
		format, known := formats.ByName(f.format)
		if !known {
			return o, nil, usagef("--expert-format is one of %s, not %q", strings.Join(formatNames(), ", "), f.format)
		}
		o.Format, o.BitsPerWeight = format.Name, format.Bits()
		resolved["expert-format"] = o.Format
	}
	if !given("vram") && !given("ram") {
		return o, resolved, nil
	}
	o.Budgets, resolved["tiers"] = new([2]int64), nil
	for tier, flag := range []string{"vram", "ram"} {
		if given(flag) {
			if o.Budgets[tier], err = machine.ParseBytes(f.budgets[tier]); err != nil {
				return o, nil, usagef("--%s: %w", flag, err)
			}
		}
		resolved[flag] = o.Budgets[tier]
	}
	return o, resolved, refuse(command, "gives the tiers by share, and --vram and --ram by size: use one or the other", "tiers")
}

func (f *expertsFlags) profileExperts(command *cobra.Command) (err error) {
	e := newExecution(command, &f.runFlags)
	defer e.progress.Clear()
	settings, settingsErr := f.settings(command)
	options, own, optionsErr := f.options(command)
	gates, gatesErr := parseGates(f.failIf)
	record, err := e.newRecord()
	if err := cmp.Or(settingsErr, optionsErr, gatesErr, err); err != nil {
		return err
	}
	defer budget.LimitHeap(settings.Memory)()
	e.follow(&settings)
	profiling, err := evals.Experts(command.Context(), settings, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, profiling.Close()) }()
	e.warn(profiling.Warnings...)
	if err := checkGates(profiling.Outline, gates); err != nil {
		return err
	}

	record.Settings, record.Fingerprints, record.Warnings = f.resolved(settings, profiling.Context), profiling.Fingerprints, profiling.Warnings
	maps.Copy(record.Settings, own)
	delete(record.Settings, "coder")
	delete(record.Settings, "seed")
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	document, saved, err := profiling.Run(command.Context(), settings.Phase)
	if err == nil {
		err = e.settleWeights(&record)
	}
	if err != nil {
		return err
	} else if settings.Long.Shard.Cut() {
		return e.saveShard(claimed)
	}
	return e.saveProfile(claimed, document, saved, record, gates)
}

// saveProfile finishes the folder, prints it and applies the gates.
func (e *execution) saveProfile(claimed *folder.Claimed, document expertsdoc.Document, saved expertsdoc.Profile, record results.Run, gates []gate.Gate) (err error) {
	command, f := e.command, e.flags
	document.Hardware, document.Caveats = hardware(record), e.caveats(record)
	saved.Caveats = document.Caveats
	if weights := record.Fingerprints.Weights; len(weights) > 0 {
		saved.Weights = &weights[0]
	}
	if err := claimed.WriteProfile(saved); err != nil {
		return err
	}
	if err := e.unlessUndrawn(claimed.WriteResult(document, presentExperts(document, saved, record))); err != nil {
		return err
	}
	e.progress.Clear()
	if stdout := command.OutOrStdout(); f.json {
		err = printJSON(command, document)
	} else {
		err = summary.WriteExperts(stdout, document, summary.Options{Colour: wantsColour(stdout), Path: f.out})
	}
	return cmp.Or(claimed.Finish(), err, applyGates(gates, gated{document: document}))
}

func presentExperts(document expertsdoc.Document, saved expertsdoc.Profile, run results.Run) func(dir string) error {
	return func(dir string) error {
		return present(document, dir,
			func(d expertsdoc.Document) ([]plots.Figure, error) { return plots.OfExperts(d, saved), nil },
			func(d expertsdoc.Document, drawn []plots.Figure) ([]byte, []byte, error) {
				return report.OfExperts(d, run, drawn)
			})
	}
}
