package evals

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results/assemble"
)

// draft has all that is known without a measurement.
func (c *Comparison) draft() *draft {
	d := &draft{Generated: c.runner != nil, Served: c.served(), Shapes: c.shapes, warnings: c.warnings()}
	_, d.Controls = c.controls()
	for coder := range c.lineup.Models[1:] {
		d.Inputs = append(d.Inputs, c.input(coder+1))
	}
	for _, outline := range c.Outlines {
		d.Runs = append(d.Runs, outline.Run)
	}
	for group := range c.work.Benchmarks {
		// A probe's problems are its benchmark's first sequences.
		d.Firsts = append(d.Firsts, max(0, slices.IndexFunc(c.work.Sequences, func(s stream.Sequence) bool { return s.Group == group })))
	}
	if !c.unmeasured {
		d.work.Sequences, d.work.Domains, d.decode = c.work.Sequences, c.work.Domains, c.lineup.Tokenizer.Decode
	}
	return d
}

func (c *Comparison) input(coder int) assemble.Input {
	ref, own := c.lineup.Models[0], c.lineup.Models[coder]
	input := assemble.Input{
		Ref: describe(ref), Coder: describe(own), Shards: fmt.Sprintf("%d/%d", own.Files, own.Files),
		Protocol: c.work.Protocol, Precision: c.settings.precision(), DataSource: c.dataSource(),
		TierPercents: c.settings.TierPercents, Seed: c.settings.Seed, DifferingSettings: differingSettings(own),
	}
	if own.Server != nil && ref.Server != nil {
		input.Precision = "server"
	}
	for _, benchmark := range c.work.Benchmarks {
		input.Benchmarks = append(input.Benchmarks, benchmark(coder))
	}
	if c.served() {
		input.TopK = c.settings.Servers.TopLogProbabilities
	} else if stream.Aligned(ref.Network, own.Network) {
		for index, layer := range own.Network.Layers {
			tiers, profiled := c.tiersOf(coder, index)
			input.ProfiledTiers = input.ProfiledTiers || profiled
			input.Layers = append(input.Layers, assemble.Layer{Kind: layer.Mixer.Kind(), MoE: layer.Router() != nil, Tiers: tiers})
		}
	}
	return input
}

func describe(model llm.Model) assemble.Model {
	if model.Server != nil {
		return assemble.Model{Name: model.Name}
	}
	return assemble.Model{Name: model.Name, Bytes: model.Bytes, BitsPerWeight: 8 * float64(model.Bytes) / float64(model.Weights)}
}

func (c *Comparison) dataSource() string {
	var sources []string
	for _, data := range c.work.Data {
		if !slices.Contains(sources, data.Source) {
			sources = append(sources, data.Source)
		}
	}
	return strings.Join(sources, ", ")
}
