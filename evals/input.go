package evals

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/evals/internal/layers"
	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/results/assemble"
	"github.com/moeval/moeval/results"
)

// input gathers what a coder's document is made from. Without a measurement, it is enough for an outline.
func (c *Comparison) input(coder int, measured *stream.Measurement) assemble.Input {
	ref, own := c.lineup.Models[0], c.lineup.Models[coder]
	input := assemble.Input{
		Ref: describe(ref), Coder: describe(own), Shards: fmt.Sprintf("%d/%d", own.Files, own.Files),
		Protocol: c.work.Protocol, Precision: "fast", DataSource: c.dataSource(),
		TierPercents: c.settings.TierPercents, Seed: c.settings.Seed,
	}
	if own.Server != nil && ref.Server != nil {
		input.Precision = "server"
	} else if c.settings.Exact {
		input.Precision = "exact"
	}
	for _, benchmark := range c.work.Benchmarks {
		input.Benchmarks = append(input.Benchmarks, benchmark(coder))
	}
	if c.unmeasured {
		return input
	}
	input.Decode = c.lineup.Tokenizer.Decode
	for index, sequence := range c.work.Sequences {
		input.Sequences = append(input.Sequences, assemble.Sequence{Domain: c.work.Domains[index], IDs: sequence.Tokens, Benchmark: sequence.Group})
		if c.runner != nil {
			input.Sequences[index].Prompt = int(sequence.Scored[0])
		}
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
	if c.work.Study != nil {
		c.addStudy(&input, coder, measured)
	}
	if measured == nil {
		return input
	}

	if !c.served() {
		input.Ref.ExcludedMass, input.Coder.ExcludedMass = &measured.RefExcluded, &measured.CoderExcluded
	}
	for index, layer := range measured.Layers {
		row := &input.Layers[index]
		row.Seconds, row.FeedForwardSeconds = layer.Time.Seconds(), layer.FeedForwardTime.Seconds()
		row.StateCosineSums, row.MoECosineSums = layer.StateCosineSums, layer.FeedForwardCosineSums
		row.Selections, row.Predicted = layer.Groups[0].Selections, layer.Groups[0].Predicted
		for group := range input.Benchmarks {
			input.Benchmarks[group].Routing = append(input.Benchmarks[group].Routing, assemble.Routing(layer.Groups[group]))
		}
	}
	input.Tokens = make([]results.Token, len(measured.Tokens))
	for index, token := range measured.Tokens {
		input.Tokens[index] = c.work.Token(token)
	}
	return input
}

func (c *Comparison) addStudy(input *assemble.Input, coder int, measured *stream.Measurement) {
	if measured == nil {
		measured = &c.plan.Outline()[coder-1]
	}
	input.Attribution = layers.Attribute(measured, c.work.Sequences)
	for index, layer := range measured.Layers {
		if layer.Detail != nil {
			input.Layers[index].Detail = layers.Describe(layer.Detail, c.work.Sequences)
		}
	}
}

func describe(model lineup.Model) assemble.Model {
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
