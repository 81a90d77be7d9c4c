package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/prune"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/page"
	prunedoc "github.com/moeval/moeval/results/prune"
)

const (
	defaultLambda  = 0.09
	defaultProtect = 3
)

func definePrune(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--ref MODEL --keep K,...",
		Short: "Measure ways to prune a model's experts, and save one",
		Long: `Rank the ref's experts on --calibration, then measure every --keep by every --criterion in one pass
over --data: sizes, KLD, top-1 and perplexity, the hit rate of a cache of experts without and with
cache-prior routing, and the KLD that this routing costs. Each variant then answers a rubric.

Speeds are modelled from the hit rates and the constants of --device. They are not measurements.`,
		Example: `  moeval prune --ref demo --keep 12,8 --criterion reap,random --cache-experts 4
  moeval prune --ref org/model --keep 75%,50% --calibration train.jsonl --data chat=chats.jsonl
  moeval prune --ref model.gguf --keep 320,256 --device m5_air --expert-format Q2_0 --rubric none
  moeval prune --ref org/model --keep 24 --profile runs/sweep --write pruned`,
	}
	options := prune.Options{
		Keep: []string{"75%", "50%"}, Criteria: []string{moe.ByMean}, Lambda: defaultLambda, Protect: defaultProtect,
	}
	f.addPrune(&options)
	f.addOneModel(" to prune", textUsage)
	f.drop("tiers")
	f.reword("calibration", "`FILE`: text or chats on which the experts are ranked; repeatable (default: sample)")
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		if err := options.Check(); err != nil {
			return nil, usageError{err}
		}
		sweep, err := prune.Prepare(ctx, f.Settings, options)
		if err != nil {
			return nil, err
		}
		present := func(result prunedoc.Result) findings {
			if options.Write == "" {
				return d.pruneFindings(result, nil)
			}
			write := func(ctx context.Context) error { return d.writePruned(ctx, sweep, result.Rows[1].Name) }
			return d.pruneFindings(result, write)
		}
		return &plan{Prepared: sweep.Prepared, run: presenting(sweep.Run, present), runShard: sweep.RunShard}, nil
	}
}

func (f *flags) addPrune(o *prune.Options) {
	f.add(commas{&o.Keep}, "keep", "`K,...`: how many experts each layer keeps: numbers, or shares such as 75%")
	f.add(commas{&o.Criteria}, "criterion", "`NAME,...`: how to rank the experts: "+strings.Join(moe.Criteria, ", ")).
		offer(moe.Criteria...)
	f.addExpertFormat(&o.ExpertFormat, &o.ExpertBits,
		"give sizes and modelled speeds as if the experts had this ggml `format`, such as Q2_0; no weight changes")
	device := prune.Here
	f.add(&device, "device", "`name` of the machine to model: here (timed now), m5_air, or a JSON file").
		naming(namesFile).
		always(func() error {
			err := o.SetDevice(device, machine.Memory())
			if !exists(device) {
				return asUsage(err)
			}
			return err
		})
	f.add(&o.CacheExperts, "cache-experts",
		"`number` of experts in each layer's cache (default: what the device's memory holds)").
		atLeast(1).orNull()
	f.add(&o.Lambda, "lambda",
		"`strength` with which cache-prior routing favours cached experts; 0 is standard routing")
	f.add(&o.Protect, "protect", "`number` of a token's best experts that cache-prior routing never replaces")
	f.add(&o.Rubric, "rubric", "`FILE`: tasks that each variant answers, or none (default: 20 built-in tasks)").
		naming(namesFile | namesRows)
	f.add(&o.MaxTokens, "max-tokens", "most `tokens` in a response to the rubric (default: each task's own)").
		must(func() bool { return o.MaxTokens >= 1 && o.Rubric != "none" }, "must be at least 1, and needs a rubric").
		orNull()
	f.add(&o.Write, "write", "`DIR`: save the one variant as a checkpoint in this new or empty folder").
		orNull().
		must(func() bool { return !f.option("shard").Changed }, "saves one checkpoint, so leave it out of a shard").
		then(func() error {
			if f.out != "" && encloses(o.Write, f.out) {
				return usagef("--out must not be --write or lie inside it: the checkpoint needs a folder of its own")
			}
			return nil
		})
}

// encloses reports whether a path is a folder, or lies inside it.
func encloses(dir, path string) bool {
	_, dir, dirErr := files.Resolve(dir)
	_, path, pathErr := files.Resolve(path)
	relative, err := filepath.Rel(dir, path)
	return cmp.Or(dirErr, pathErr, err) == nil && filepath.IsLocal(relative)
}

func mergePrune(_ context.Context, d *driver, parts task.Parts) (*plan, error) {
	result, err := prune.Merge(parts)
	return finished(d.pruneFindings(result, nil), result.Rows), err
}

// pruneFindings takes the writing of a checkpoint, or nil.
func (d *driver) pruneFindings(result prunedoc.Result, write func(context.Context) error) findings {
	return findings{result.Warnings, func(record results.Run) output {
		shareCaveats(result.Rows, caveats(record, ""))
		if result.Profile != nil && record.Settings["profile"] == nil && len(record.Fingerprints.Weights) > 0 {
			result.Profile.Weights = &record.Fingerprints.Weights[0]
		}
		commands := prunedoc.Commands{Repeat: repeatingCommand(record)}
		if write == nil {
			commands.Save = savingCommands(result, record, d.out)
		}
		return output{
			document: result.Rows,
			page:     func() page.Page { return result.Page(record, commands) },
			figures:  func() ([]plots.Figure, error) { return plots.OfSweep(result) },
			save: func(claimed *folder.Claimed, draw func(string) error) error {
				return folder.WriteWithRows(claimed, result.Rows, result.Tokens, result.Samples, result.Profile,
					record, draw)
			},
			remaining: write,
		}
	}}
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

func (d *driver) writePruned(ctx context.Context, sweep *prune.Sweep, variant string) error {
	path, err := sweep.WriteCheckpoint(ctx)
	d.warn(sweep.Warnings()...)
	if err != nil {
		return fmt.Errorf("the sweep's results are saved in %s, but %w", d.out, err)
	}
	d.tellWritten(variant, path)
	return nil
}
