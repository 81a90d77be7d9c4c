package main

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/mix"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/results"
	mixdoc "github.com/moeval/moeval/results/mix"
)

func defineMix(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--ref MODEL --size SIZE",
		Short: "Choose each tensor's type for the best GGUF file of a size",
		Long: `Find the type for each tensor that loses least within --size, measure that mix, and with --write save it
as a GGUF file. Each mix also gets its recipe, and the llama-quantize command that applies it.

--calibration gives an imatrix, and each tensor's sensitivity: the KL divergence (KLD) that rounding it
causes. That takes about as long as two passes for each layer over --probe-tokens, and is saved, so
--sensitivities answers for another size in seconds.

The mixes are then measured on --data, which must be other text, beside any --coder, such as the
stock quant of the same size. A KLD that was only predicted is labelled so.`,
		Example: `  moeval mix --ref demo --size 5bpw
  moeval mix --ref bf16.gguf --size 14GB --size 18GB --calibration calib.txt --data test.txt --write out
  moeval mix --ref bf16.gguf --size 14GB --calibration calib.txt --data test.txt --coder stock/*.gguf
  moeval mix --ref bf16.gguf --sensitivities runs/first --size 3GiB --experts-size 3.5bpw --no-measure
  moeval mix --ref bf16.gguf --sensitivities runs/first --size 9GB --from iq2.gguf iq3.gguf --pin token_embd=q6_k`,
	}
	options := mix.Options{ProbeTokens: mix.DefaultProbeTokens}
	f.addOneModel(" to quantise", textUsage)
	f.drop("weights-only", "tiers", "profile", "seed", "shard")
	f.addSizes(&options)
	f.addChoices(&options)
	f.addSensitivities(&options)
	f.addMeasuring(&options)
	f.add(&options.Write, "write", "`DIR`: save each mix there as a GGUF file, replacing none; needs a GGUF ref").
		orNull()
	f.addCard()
	return help, func(ctx context.Context, d *driver) (*plan, error) { return d.planMix(ctx, &options) }
}

func (f *flags) addSizes(o *mix.Options) {
	var sizes []string
	f.add(&sizes, "size", "`SIZE`: the most that a file may take, as 14GB (units of 1,000), 13GiB, bytes, or 4.5bpw "+
		"for bits per weight; repeatable, for a mix each").
		then(func() error {
			for index, text := range sizes {
				size, err := mix.ParseSize(text)
				if err != nil {
					return usagef("--size: %w", err)
				}
				o.Sizes, sizes[index] = append(o.Sizes, size), size.Text
			}
			return nil
		})
	var experts string
	f.add(&experts, "experts-size", "`SIZE`: a budget for the routed experts alone; --size is then for all the rest").
		orNull().
		then(func() error {
			size, err := mix.ParseSize(experts)
			if err != nil {
				return usagef("--experts-size: %w", err)
			}
			o.ExpertsSize, experts = &size, size.Text
			return nil
		})
}

func (f *flags) addChoices(o *mix.Options) {
	f.add(commas{&o.Types}, "types", "`TYPE,...`: choose only among these, such as q4_k,q5_k,q6_k "+
		"(default: Q2_K to Q8_0, IQ4_XS and IQ4_NL, and those of --from)").
		offer(mix.DefaultTypes...)
	var pins []string
	f.add(&pins, "pin", "`REGEX=TYPE`: give this type to the tensors in whose names the pattern is found; "+
		"repeatable, and the first match decides").
		then(func() error {
			for _, text := range pins {
				pin, err := mix.ParsePin(text)
				if err != nil {
					return usagef("--pin: %w", err)
				}
				o.Pins = append(o.Pins, pin)
			}
			return nil
		})
	f.add(&o.From, "from", "`MODEL`: a GGUF quant of the ref whose tensors may be copied, which brings in types such "+
		"as IQ2_XXS and ik_llama.cpp's. For several, repeat it, or give a pattern, a folder or org/name:*").
		naming(namesFile).
		always(func() error { return checkTypeNames(*o) })
}

// checkTypeNames finds a mistyped one before the models are opened. Files of --from may bring in any.
func checkTypeNames(o mix.Options) error {
	names := slices.Clone(o.Types)
	for _, pin := range o.Pins {
		names = append(names, pin.Type)
	}
	for _, name := range names {
		if _, known := formats.ByName(strings.TrimSpace(name)); !known && o.From == nil {
			return usagef("%.40q is no type of a tensor: give such as %s, or one that a --from file has",
				name, strings.Join(mix.DefaultTypes, ", "))
		}
	}
	return nil
}

func (f *flags) addSensitivities(o *mix.Options) {
	f.reword("calibration", "`FILE`: text or chats on which the types are chosen; repeatable (default: sample)")
	f.add(&f.Imatrix, "imatrix",
		"`FILE`: llama.cpp's importance matrix, as GGUF or .dat (default: collected from --calibration)").
		naming(namesFile | namesRows).ifSet()
	f.add(&o.ProbeTokens, "probe-tokens", "about how many `tokens` of --calibration each tensor is tried on").
		within(1, mostTokens).recordedIf(func() bool { return o.Sensitivities == "" })
	f.add(&o.Sensitivities, "sensitivities",
		"`RUN`: an earlier run of mix on this ref, whose sensitivities and imatrix take the place of a calibration").
		naming(namesFolder).ifSet().
		then(f.without("sensitivities", "takes the place of a calibration",
			"calibration", "calibration-limit", "imatrix", "probe-tokens"))
}

func (f *flags) addMeasuring(o *mix.Options) {
	f.reword("ctx", "context length of --data and --calibration, in tokens "+
		"(default: 2048 for plain text, else the model's limit)")
	f.reword("fail-if", gateUsage("'mean_kld>0.05' holds for any mix"))
	f.addCoders("a model to measure beside the mixes").
		always(func() error {
			if f.HasServer() {
				return usagef("a mix is made and measured by the built-in engine: name the models' files, not a server")
			}
			return nil
		})
	f.add(&o.NoMeasure, "no-measure", "only choose the types, and predict each mix's KLD").ifSet().
		then(func() error {
			if !o.NoMeasure {
				return nil
			}
			return f.without("no-measure", "scores nothing", "data", "coder", "limit")()
		})
}

// without returns a step that refuses some flags beside another, for a reason that follows that one's name.
func (f *flags) without(name, reason string, others ...string) func() error {
	return func() error {
		for _, other := range others {
			if f.option(other).Changed {
				return usagef("--%s %s: leave out --%s", name, reason, other)
			}
		}
		return nil
	}
}

func (d *driver) planMix(ctx context.Context, options *mix.Options) (p *plan, err error) {
	if err := options.Check(); err != nil {
		return nil, usageError{err}
	}
	if options.From, err = d.expandDonors(ctx); err != nil {
		return nil, err
	}
	search, err := mix.Prepare(ctx, d.Settings, *options)
	if err != nil {
		return nil, err
	}
	present := func(result mix.Result) findings { return d.mixFindings(search, result) }
	p = &plan{Prepared: search.Prepared, run: presenting(search.Run, present)}
	p.Outlines = []any{outlineOfMix(search)}
	if filepath.Ext(options.Sensitivities) == ".json" {
		p.inputs = []string{filepath.Join(filepath.Dir(options.Sensitivities), results.ImatrixFile)}
	}
	return p, nil
}

// outlineOfMix has the keys and the nulls of the search's document.
func outlineOfMix(search *mix.Search) mixdoc.Document {
	var mixes []mixdoc.Mix
	for _, model := range search.Models.Models[len(search.Models.Models)-len(search.Sizes):] {
		mixes = append(mixes, mixdoc.Mix{Model: model.Name})
	}
	var folders []results.Folder
	for _, outline := range search.Outlines {
		folders = append(folders, results.Folder{Document: outline.(results.Document)})
	}
	return mixdoc.NewDocument(mixes, folders, make([]string, len(folders)))
}
