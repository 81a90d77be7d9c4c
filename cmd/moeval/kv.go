package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/kv"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	kvdoc "github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/page"
)

func defineKV(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--ref MODEL",
		Short: "Measure what compressing or skipping the KV cache costs",
		Long: `Run one model with its KV cache stored and read in several ways, beside the dense cache. Each profile
gets its divergence from dense, its bytes and its time for a token, and scores on tasks from its own tokens.

A profile is [NAME=][PRESET+]SETTING+..., or a preset alone. The settings are:
  codec=, keys=, values=  f32, f16, q8_0, q5_0, q4_0, affine8, affine4, affine2; for keys also ` +
			`affine4-channel, affine2-channel
  rotate=                 on or off
  tail=                   f32, or packed to read the newest positions through the codec too
  storage=                uniform, recent:TOKENS, oracle, learned[:BIAS], random:SHARE
  read=                   all, window:SINK:RECENT, and envelope, random or oracle with :SINK:RECENT:PAGES

The presets are ` + strings.Join(kv.Presets(), ", ") + `.
"default" stands for all but the last three, "exact" is 4-bit pages that are all read, and "dense" is always run.`,
		Example: `  moeval kv --ref demo --contexts 256
  moeval kv --ref org/model --contexts 1024,2048 --text book.txt --data hotpotqa.jsonl
  moeval kv --ref model.gguf --profiles q8_0,q4_0 --compress always --fail-if 'mean_kld>0.05'
  moeval kv --ref model.gguf --profiles exact,exact+read=window:16:64,mine=codec=q8_0+storage=oracle`,
	}
	options := kv.Options{Compress: kv.Decode, Text: datasets.Sample, Sequences: 4, Scored: 64, MaxTokens: 16}
	f.addOneModel("", "`PATH`: a file or folder of LongBench's rows, of which those scored by F1 are run; repeatable "+
		"(default: sample, the built-in set)")
	f.drop("ctx", "tiers", "profile", "shard", "gpu", "gpu-memory")
	var gpu gpuChoice
	f.addGPUChoice(&gpu, "has no effect: kv runs on the CPU").unrecorded()
	f.reword("limit", fmt.Sprintf(
		"instances of each built-in task, and rows of each of LongBench's (default: %d)", kv.DefaultLimit))
	always := func() bool { return true }
	f.reword("calibration",
		"`FILE`: text or chats from which the selector learns; repeatable (default: the sample's problems)").
		recordedIf(always)
	f.reword("calibration-limit", "prompts for the selector, of which every fourth is held out (default: 4)").
		recordedIf(always)
	f.reword("seed", "seed of the tasks, of the order of the built-in text and of the random policies")
	f.reword("fail-if", gateUsage("'mean_kld>0.05' holds for any profile but dense"))
	f.addKV(&options)
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		if gpu.wanted {
			d.note("kv runs on the CPU, also with --gpu")
		}
		if err := options.Check(); err != nil {
			return nil, usageError{err}
		}
		e, err := kv.Prepare(ctx, f.Settings, options)
		if err != nil {
			return nil, err
		}
		return &plan{Prepared: e.Prepared, run: presenting(e.Run, kvFindings)}, nil
	}
}

func (f *flags) addKV(o *kv.Options) {
	f.add(&o.Contexts, "contexts",
		"`N,...`: lengths of the prompts, in tokens (default: 1024,2048, or the model's limit if lower)")
	profiles := []string{"default"}
	f.add(commas{&profiles}, "profiles",
		"`LIST`: the profiles to measure, as described above; repeatable (default: all presets but the last three)").
		offer(kv.Presets()...).
		always(func() (err error) {
			o.Profiles, err = kv.ParseProfiles(profiles)
			if err != nil {
				return usagef("--profiles: %w", err)
			}
			return nil
		})
	f.add(&o.Compress, "compress",
		"`WHEN`: decode packs the cache after the prompt; always has the prompt read it packed too, as llama.cpp does").
		oneOf(kv.Decode, kv.Always)
	f.add(&o.Text, "text", "`FILE`: a long text on which divergence and speed are measured").
		naming(namesFile | namesRows)
	f.add(&o.Sequences, "sequences", "`number` of prompts from the text at each context")
	f.add(&o.Scored, "scored", "tokens after each such prompt on which divergence is measured")
	f.add(&o.MaxTokens, "max-tokens",
		"tokens that each profile generates after each such prompt, and on which it is timed")
	f.add(commas{&o.Skip}, "skip", "`PART,...`: parts to leave out, of "+strings.Join(kv.Parts, ", ")).
		offer(kv.Parts...)
	f.addLongBench(&o.Rows)
	f.option("jieba").orNull()
	f.add(&o.Rows.Prompts, "prompts",
		"`DIR`: folder of LongBench's official prompt templates (default: downloaded if --data needs them)").
		naming(namesFile).orNull()
	hasRows := func() bool { return !slices.Contains(o.Skip, kv.LongBench) }
	for _, name := range []string{"data", "task", "prompts", "jieba"} {
		f.option(name).must(hasRows, "is for LongBench's rows, which --skip leaves out")
	}
}

func kvFindings(document kvdoc.Document) findings {
	return findings{present: func(record results.Run) output {
		document.Hardware, document.Caveats = hardware(record), caveats(record, "")
		return output{
			document: document,
			page:     func() page.Page { return document.Page(record) },
			figures:  func() ([]plots.Figure, error) { return plots.OfKV(document), nil },
		}
	}}
}
