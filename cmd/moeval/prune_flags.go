package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/prune"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/metrics/moe"
)

// pruneFlags are a sweep's.
type pruneFlags struct {
	runFlags
	prune.Options
	device string
}

func (f *pruneFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVar(&f.Keep, "keep", []string{"75%", "50%"}, "`numbers` of experts to keep in each layer, or shares of them")
	flags.StringSliceVar(&f.Criteria, "criterion", []string{moe.ByMean}, "`names` of ways to rank experts: "+strings.Join(moe.Criteria, ", "))
	flags.StringVar(&f.ExpertFormat, "expert-format", "", "give sizes and modelled speeds as if the experts had this ggml `format`, such as Q2_0; no weight changes")
	flags.StringVar(&f.device, "device", prune.Here, "`name` of the machine to model: here (timed now), m5_air, or a JSON file")
	flags.IntVar(&f.CacheExperts, "cache-experts", 0, "`number` of experts in each layer's cache (default: what the device's memory holds)")
	flags.Float64Var(&f.Lambda, "lambda", 0.09, "`strength` with which cache-prior routing favours cached experts; 0 is standard routing")
	flags.IntVar(&f.Protect, "protect", 3, "`number` of a token's best experts that cache-prior routing never replaces")
	flags.StringVar(&f.Rubric, "rubric", "", "`FILE` of tasks that each variant answers, or none (default: 20 built-in tasks)")
	flags.IntVar(&f.MaxTokens, "max-tokens", 0, "most `tokens` in a response to the rubric (default: each task's own)")
	flags.StringVar(&f.Write, "write", "", "save the one variant as a checkpoint in this new or empty `folder`")
	f.registerWithout(command, "`[NAME=]FILE` of text or chats, reported as domain NAME; repeatable (default: sample, the built-in set)", append(refCacheFlags, "coder", "tiers")...)
	flags.Lookup("calibration").Usage = "`FILE` of text or chats on which the experts are ranked; repeatable (default: sample)"
	flags.Lookup("ref").Usage = "the `model` to prune: a GGUF file, a Hugging Face folder, org/name[@rev][:QUANT], or demo"
	offer(command, "criterion", moe.Criteria...)
	offer(command, "expert-format", formatNames()...)
}

func formatNames() (names []string) {
	for _, format := range formats.All() {
		names = append(names, format.Name)
	}
	return names
}

// check completes the Options.
func (f *pruneFlags) check(command *cobra.Command) error {
	given := command.Flags().Changed
	format, known := formats.ByName(f.ExpertFormat)
	switch {
	case given("expert-format") && !known:
		return usagef("--expert-format %q is no ggml format of one size: use one of %s", f.ExpertFormat, strings.Join(formatNames(), ", "))
	case given("cache-experts") && f.CacheExperts < 1:
		return usagef("--cache-experts must be at least 1")
	case given("max-tokens") && (f.MaxTokens < 1 || f.Rubric == "none"):
		return usagef("--max-tokens must be at least 1, and needs a rubric")
	case f.Write != "" && f.out != "" && encloses(f.Write, f.out):
		return usagef("--out must not be --write or lie inside it: the checkpoint needs a folder of its own")
	case known:
		f.ExpertFormat, f.ExpertBits = format.Name, format.Bits()
	}
	if err := f.Check(); err != nil {
		return usageError{err}
	}
	if command.Flags().Changed("shard") && f.Write != "" {
		return usagef("--write saves one checkpoint, so leave it out of a shard")
	}
	err := f.SetDevice(f.device, machine.Memory())
	if err != nil && !exists(f.device) {
		return usageError{err}
	}
	return err
}

// encloses reports whether a path is a folder, or lies inside it.
func encloses(dir, path string) bool {
	_, dir, dirErr := files.Resolve(dir)
	_, path, pathErr := files.Resolve(path)
	relative, err := filepath.Rel(dir, path)
	return cmp.Or(dirErr, pathErr, err) == nil && filepath.IsLocal(relative)
}

func (f *pruneFlags) resolved(settings evals.Settings, context int) map[string]any {
	resolved := f.runFlags.resolved(settings, context)
	delete(resolved, "tiers")
	maps.Copy(resolved, map[string]any{
		"keep": f.Keep, "criterion": f.Criteria, "device": f.device, "lambda": f.Lambda, "protect": f.Protect,
		"expert-format": unlessZero(f.ExpertFormat), "cache-experts": unlessZero(f.CacheExperts),
		"rubric": cmp.Or(f.Rubric, "built-in"), "max-tokens": unlessZero(f.MaxTokens), "write": unlessZero(f.Write),
	})
	if resolved["device-constants"] = nil; !f.Measured {
		constants := f.Device
		constants.Name = "" // which may be its file's
		text, _ := json.Marshal(constants)
		resolved["device-constants"] = string(text)
	}
	return resolved
}
