package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/kernels"
)

// longFlags are for runs that outlast one process, one machine or one disk.
type longFlags struct {
	longrun.Options
	shard, refCache string
	refLayers       bool
}

// refCacheFlags are left out by the commands that look inside the ref.
var refCacheFlags = []string{"ref-cache", "ref-cache-layers"}

func (f *longFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.shard, "shard", "", "do only part `I/N` of the work, where I counts from 0; 'moeval merge' joins the parts")
	flags.StringVar(&f.refCache, "ref-cache", "", "`folder` that keeps the ref's final states and responses, so that later runs on the same data need not compute them")
	flags.BoolVar(&f.refLayers, "ref-cache-layers", false, "keep the outputs of the ref's layers there too, without which a later run has no cosines")
	flags.BoolVar(&f.Stream, "stream", false, "read the weights of the Hub's models as the layers need them, and store none")
}

// saveVariable holds the percentage of a run's time that saving its progress may take.
const saveVariable = "MOEVAL_SAVE_PERCENT"

func saveShare() (float64, error) {
	text := os.Getenv(saveVariable)
	if text == "" {
		return 0.02, nil
	}
	percent, err := strconv.ParseFloat(text, 64)
	if err != nil || !(percent >= 0 && percent <= 100) {
		return 0, usagef("%s is a percentage from 0 to 100, not %q", saveVariable, text)
	}
	return percent / 100, nil
}

func (f *longFlags) options(command *cobra.Command) (longrun.Options, error) {
	var err error
	if command.Flags().Changed("shard") {
		if f.Shard, err = longrun.ParseShard(f.shard); err != nil {
			return f.Options, usagef("--shard %q: %w", f.shard, err)
		}
		f.Part = new(longrun.Part)
		err = refuse(command, "needs the whole run's figures, so give it to 'moeval merge'", "fail-if")
	}
	switch {
	case err != nil:
	case f.refCache == "":
		err = refuse(command, "needs --ref-cache DIR", "ref-cache-layers")
	case exists(f.refCache) && !isFolder(f.refCache):
		err = usagef("--ref-cache: %s is no folder", f.refCache)
	default:
		tier := kernels.Active().String()
		f.RefCache = &stream.RefCache{Dir: f.refCache, Identity: currentVersion() + " " + tier + " ", Layers: f.refLayers}
		gates, _ := command.Flags().GetStringArray("fail-if")
		f.RefCache.Compare = slices.ContainsFunc(gates, func(gate string) bool { return strings.Contains(gate, "layer") || strings.Contains(gate, "moe_") })
	}
	return f.Options, err
}

// addSettings adds only those that are used, so that a run which an earlier release began is still the same run.
func (f *longFlags) addSettings(resolved map[string]any) {
	if f.Shard.Cut() {
		resolved["shard"] = f.Shard.String()
	}
	if f.refCache != "" {
		resolved["ref-cache"], resolved["ref-cache-layers"] = f.refCache, f.refLayers
	}
	if f.Stream {
		resolved["stream"] = true
	}
}
