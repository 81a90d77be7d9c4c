package evals

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results/assemble"
)

// findings has all that is known without a measurement.
func (c *Comparison) findings() *findings {
	f := &findings{
		Runs: c.runs, Generated: c.runner != nil, Served: c.served(), Shapes: c.shapes, warnings: c.warnings(),
	}
	_, f.Controls = c.controls()
	for coder := range c.Models.Models[1:] {
		f.Inputs = append(f.Inputs, c.input(coder+1))
	}
	for group := range c.Work.Benchmarks {
		// A probe's problems are its benchmark's first sequences.
		first := slices.IndexFunc(c.Work.Sequences, func(s stream.Sequence) bool { return s.Group == group })
		f.Firsts = append(f.Firsts, max(0, first))
	}
	f.unmeasured = c.unmeasured
	if !c.unmeasured {
		f.work.Sequences, f.work.Domains, f.decode = c.Work.Sequences, c.Work.Domains, c.Models.Tokenizer.Decode
	}
	return f
}

func (c *Comparison) input(coder int) assemble.Input {
	ref, own := c.Models.Models[0], c.Models.Models[coder]
	input := assemble.Input{
		Ref: describe(ref), Coder: describe(own), Shards: fmt.Sprintf("%d/%d", own.Files, own.Files),
		Protocol: c.Settings.Protocol, Precision: c.Settings.Precision, DataSource: c.Work.DataSource(),
		TierPercents: &c.Settings.TierPercents, Seed: c.Settings.Seed, DifferingSettings: differingSettings(own),
	}
	if own.Server != nil && ref.Server != nil {
		input.Precision = "server"
	}
	for _, benchmark := range c.Work.Benchmarks {
		input.Benchmarks = append(input.Benchmarks, benchmark(coder))
	}
	if c.served() {
		input.TopK = c.Settings.TopLogProbabilities
	} else if stream.Aligned(ref.Network, own.Network) {
		for index, layer := range own.Network.Layers {
			tiers, profiled := c.tiersOf(coder, index)
			input.ProfiledTiers = input.ProfiledTiers || profiled
			input.Layers = append(input.Layers, assemble.Layer{
				Kind: layer.Mixer.Kind(), MoE: layer.Router() != nil, Tiers: tiers,
			})
		}
	}
	return input
}

func describe(model llm.Model) assemble.Model {
	if model.Server != nil {
		return assemble.Model{Name: model.Name}
	}
	return assemble.Model{
		Name: model.Name, Bytes: model.Bytes, BitsPerWeight: 8 * float64(model.Bytes) / float64(model.Weights),
	}
}
