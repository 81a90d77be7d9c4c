package evals

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/layers"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// findings are a comparison's as plain values, from which results are assembled without the models. A shard
// saves the exported fields.
type findings struct {
	// For each coder. An Input has neither sequences nor what was measured on them.
	Inputs []assemble.Input `json:"Inputs"`
	Runs   []results.Run    `json:"Runs"`
	// Controls has the index in measurements of the ref under the coder's settings, or 0.
	Controls []int `json:"Controls"`

	Generated bool              `json:"Generated"`
	Served    bool              `json:"Served"`
	Firsts    []int             `json:"Firsts"` // the number by which each benchmark's first problem was dealt out
	Shapes    []longbench.Shape `json:"Shapes"` // of LongBench's rows

	work         task.Work // only its sequences and their domains; none if divergence is not measured
	numbers      []int     // of those sequences, among all shards'
	measurements []stream.Measurement
	decode       func([]int32) string
	warnings     []string
	unmeasured   bool // and a warning says why
	seconds      float64
}

// input is what a coder's document is made from. Without a measurement, it is enough for an outline.
func (f *findings) input(coder int, measured *stream.Measurement) assemble.Input {
	input := f.Inputs[coder]
	if f.Shapes != nil {
		report(input.Benchmarks[0].Generation, f.Shapes)
	}
	input.WallSeconds = f.seconds
	if len(f.work.Sequences) == 0 {
		input.Layers, input.TopK, input.ProfiledTiers = nil, 0, false
		return input
	}
	input.Decode = f.decode
	for index, sequence := range f.work.Sequences {
		input.Sequences = append(input.Sequences, assemble.Sequence{
			Domain: f.work.Domains[index], IDs: sequence.Tokens, Benchmark: sequence.Group,
			Uncounted: sequence.Uncounted,
		})
		if f.Generated {
			input.Sequences[index].Prompt = int(sequence.Scored[0])
		}
	}
	if measured == nil {
		return input
	}

	if !f.Served {
		ref, coder := measured.Excluded()
		input.Ref.ExcludedMass, input.Coder.ExcludedMass = &ref, &coder
	}
	input.Uncompared = measured.Uncompared
	for index, layer := range measured.Layers {
		row := &input.Layers[index]
		row.Seconds, row.FeedForwardSeconds = layer.Time.Seconds(), layer.FeedForwardTime.Seconds()
		row.StateCosineSums, row.MoECosineSums = layer.StateCosineSums, layer.FeedForwardCosineSums
		for _, counts := range layer.Groups {
			row.Routing = append(row.Routing, assemble.Routing(counts))
		}
	}
	f.addAnalysis(&input, measured)
	input.Tokens, input.ControlKLDs = f.rows(measured.Tokens), f.controlKLDs(coder)
	return input
}

func (f *findings) rows(tokens []stream.Token) []results.Token {
	budget.MakeRoom(stream.RowBytes * int64(len(tokens)))
	rows := make([]results.Token, len(tokens))
	for index, token := range tokens {
		rows[index] = f.work.Token(token)
	}
	return rows
}

func (f *findings) addAnalysis(input *assemble.Input, measured *stream.Measurement) {
	input.Attribution = layers.Attribute(measured, f.work.Sequences)
	for index, layer := range measured.Layers {
		if layer.Detail != nil {
			row := &input.Layers[index]
			row.Detail = layers.Describe(layer.Detail, f.work.Sequences, row.Kind != stream.NoMixer, !row.NoFeedForward)
		}
	}
}

// assemble may be called once.
func (f *findings) assemble() (folders []results.Folder, err error) {
	var names []string
	for _, input := range f.Inputs {
		names = append(names, input.Coder.Name)
	}
	for coder, run := range f.Runs {
		measured := &f.measurements[coder]
		if measured.Fault != "" {
			continue
		}
		input := f.input(coder, measured)
		measured.Tokens = nil // whose room the statistics take
		budget.MakeRoom(stream.RowBytes * int64(len(input.Tokens)))
		folder, err := assemble.Folder(input)
		if err != nil {
			return nil, err
		}
		own := caveat.OfCoder(f.warnings, input.Ref.Name, input.Coder.Name, names)
		run.Warnings = slices.Concat(own, layers.Warnings(input.Coder.Name, measured), folder.Run.Warnings)
		if len(f.work.Sequences) == 0 && !f.unmeasured {
			run.Warnings = append(run.Warnings, unmeasured+"the ref's responses are all empty")
		}
		folder.Run, folder.Document.Caveats = run, caveat.Among(run.Warnings)
		folders = append(folders, folder)
	}
	return folders, nil
}

// findings has all that is known without a measurement.
func (c *Comparison) findings() *findings {
	f := &findings{
		Runs: c.runs, Generated: c.runner != nil, Served: c.served(), Shapes: c.shapes, warnings: c.warnings(),
		unmeasured: c.unmeasured,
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
		SixteenBits: own.SixteenBits, KeptExperts: c.Models.Selections(coder),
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
				Kind: layer.Kind(), MoE: layer.Router() != nil, NoFeedForward: layer.FeedForward == nil, Tiers: tiers,
			})
		}
	}
	return input
}

func describe(model llm.Model) assemble.Model {
	if model.Server != nil || model.Recording != nil {
		return assemble.Model{Name: model.Name, IsLogits: model.Recording != nil}
	}
	return assemble.Model{
		Name: model.Name, Bytes: model.Bytes, BitsPerWeight: 8 * float64(model.Bytes) / float64(model.Weights),
		FileBytes: model.WholeBytes, Activations: (*results.Activations)(model.Activations),
	}
}
