package main

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
)

func defineLayers(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--coder MODEL --ref MODEL",
		Short: "Find the layers in which the error arises",
		Long: `Do what kld does, and in each layer also feed the coder the ref's input, which separates the layer's
own error from what it inherits. Routing and each tensor's weights are compared too.

--attribute gives the KLD of the ref with each layer, alone, taken from the coder. For L layers that
takes about L/4 times as long as kld, so try it with a small --limit or a few --layers.`,
		Example: `  moeval layers --coder q4.gguf --ref bf16.gguf --data wiki.test.raw --limit 8
  moeval layers --coder quant:Q4_0 --ref demo --attribute
  moeval layers --coder q3.gguf --coder q4.gguf --ref bf16.gguf --layers 0-3,15`,
	}
	var list texts
	var layers []int
	var attribute bool
	f.addComparison(textUsage)
	f.drop("ref-cache", "ref-cache-layers")
	f.add(&list, "layers",
		"`LIST`: the layers to analyse, counted from 0, such as 1,3,15 or 0-3; repeatable (default: all)").
		recordedAs(func() any { return layers }).orNull().
		then(func() (err error) {
			layers, err = parseLayers(list.String())
			return err
		})
	f.add(&attribute, "attribute", "measure the KLD when only one layer is the coder's, for each layer")
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		return d.planComparison(evals.Layers(ctx, f.Settings, layers, attribute))
	}
}

// parseLayers reads numbers and ranges, and returns them ascending.
func parseLayers(list string) ([]int, error) {
	chosen := map[int]bool{}
	for item := range strings.SplitSeq(list, ",") {
		from, to, ranged := strings.Cut(item, "-")
		if !ranged {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, usagef("--layers takes numbers from 0 and ranges, such as 1,3,15 or 0-3, not %q", item)
		}
		for layer := first; layer <= last; layer++ {
			chosen[int(layer)] = true
		}
	}
	return slices.Sorted(maps.Keys(chosen)), nil
}
