package stream

import (
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// Analysis asks in which layers a coder's error arises.
type Analysis struct {
	Layers []int // ascending; nil for all
	// Attribute also takes the ref to its end with each of those layers, alone, from each coder.
	Attribute bool
}

// Covers reports whether a layer is analysed.
func (s *Analysis) Covers(layer int) bool {
	return s != nil && (s.Layers == nil || slices.Contains(s.Layers, layer))
}

// NoMixer is the kind of a layer whose Detail has nothing of a mixer.
const NoMixer = blocks.NoMixer

// Detail is what an analysis finds in one layer of a coder. Lists of sums have an entry for each sequence.
type Detail struct {
	// Propagated has each model on its own states, and Isolated the coder's layer on the ref's.
	Propagated Outputs `saved:"Propagated"`
	Isolated   Outputs `saved:"Isolated"`
	// Experts is the ref's number for each of the coder's experts, or -1; nil unless both layers have some.
	Experts    []int32 `saved:"Experts"`
	RefExperts int     `saved:"RefExperts"`
	Choices    int64   `saved:"Choices"` // the ref's, of an expert for a token
	// The ref's routing weight, and the part of it that went to experts which the coder lacks.
	RoutingWeightSums []float64     `saved:"RoutingWeightSums"`
	MissingWeightSums []float64     `saved:"MissingWeightSums"`
	AttributedKLDSums []float64     `saved:"AttributedKLDSums"` // over scored tokens; nil unless asked for
	Tensors           []TensorError `saved:"Tensors"`
}

// Outputs compares what a layer computes.
type Outputs struct {
	Mixer         Closeness `saved:"Mixer"`
	FeedForward   Closeness `saved:"FeedForward"`
	State         Closeness `saved:"State"`
	SharedChoices int64     `saved:"SharedChoices"` // of the ref's Choices, those that the coder made too
}

// Closeness compares the tokens' vectors at one place.
type Closeness struct {
	CosineSums       []float64 `saved:"CosineSums"`
	SquaredErrorSums []float64 `saved:"SquaredErrorSums"`
	RefSquareSums    []float64 `saved:"RefSquareSums"`
	// The lowest cosine, and the first token that has it.
	Worst         float64 `saved:"Worst"`
	WorstSequence int     `saved:"WorstSequence"`
	WorstPosition int     `saved:"WorstPosition"`
}

// newDetail makes room for the figures of one layer.
func (j *Job) newDetail(ref, coder *blocks.Layer, sequences int) *Detail {
	sums := func() []float64 { return make([]float64, sequences) }
	d := &Detail{RoutingWeightSums: sums(), MissingWeightSums: sums()}
	for _, outputs := range []*Outputs{&d.Propagated, &d.Isolated} {
		for _, closeness := range []*Closeness{&outputs.Mixer, &outputs.FeedForward, &outputs.State} {
			*closeness = Closeness{
				CosineSums: sums(), SquaredErrorSums: sums(), RefSquareSums: sums(), Worst: math.Inf(1),
			}
		}
	}
	if ref.Router() != nil && coder.Router() != nil {
		d.RefExperts, d.Experts = ref.Router().Weights.Rows, make([]int32, coder.Router().Weights.Rows)
	}
	if j.Analysis.Attribute {
		d.AttributedKLDSums = sums()
	}
	return d
}

// Outline returns measurements of the right shape, with nothing counted.
func (j *Job) Outline() []Measurement {
	measurements := j.newMeasurements(len(j.Sequences))
	for coder, measurement := range measurements {
		for index, layer := range measurement.Layers {
			if d := layer.Detail; d != nil {
				ref, own := &j.Models[0].Network.Layers[index], &j.Models[1+coder].Network.Layers[index]
				d.Tensors = listTensors(blocks.Counterparts(ref, own, d.Experts))
			}
		}
	}
	return measurements
}

func (j *Job) checkAnalysis() error {
	if j.Analysis == nil {
		return nil
	}
	ref := j.Models[0].Network
	for _, layer := range j.Analysis.Layers {
		if layer < 0 || layer >= len(ref.Layers) {
			return fmt.Errorf("there is no layer %d: the ref's are 0 to %d", layer, len(ref.Layers)-1)
		}
	}
	for _, coder := range j.Models[1:] {
		if !Aligned(ref, coder.Network) || ref.StateWidth != coder.Network.StateWidth {
			return fmt.Errorf("the layers of %s cannot stand in for the ref's: it has %d of width %d, and the ref "+
				"%d of width %d; use kld",
				coder.Name, len(coder.Network.Layers), coder.Network.StateWidth, len(ref.Layers), ref.StateWidth)
		}
		if ref.CarriesChoice != coder.Network.CarriesChoice {
			return fmt.Errorf("the layers of %s cannot stand in for the ref's: only one of the two models reuses an "+
				"indexer's choice in later layers; use kld", coder.Name)
		}
	}
	return nil
}

// analyser runs a wave's layers for an Analysis. It keeps the activations of the ref's layer, with which each coder's
// are compared.
type analyser struct {
	*wave
	// The state before the layer, and the outputs of its token mixer and its feed-forward network.
	entering, mixed, fed device.Tensor
	routing              device.Routing
}

// newAnalyser is called once the tokens are embedded.
func (w *wave) newAnalyser() *analyser {
	ref := w.passes[0]
	tokens, hidden, topK := ref.state.Rows, ref.Network.Hidden, mostChoices(ref.Network)
	a := &analyser{
		wave: w, entering: w.dev.Tensor(tokens, ref.state.Width),
		mixed: w.dev.Tensor(tokens, hidden), fed: w.dev.Tensor(tokens, hidden),
		routing: device.Routing{Experts: w.dev.Indices(tokens * topK), Weights: w.dev.Tensor(tokens, topK)},
	}
	if w.job.Analysis.Attribute {
		a.forks = w.newForks()
	}
	return a
}

func (w *wave) copyRows(target, source device.Tensor) {
	w.dev.Copy(device.Transfer{Target: target, Source: source})
}

// detail returns where a coder's figures go; in a rehearsal, a place that nothing is written to.
func (a *analyser) detail(coder, layer int) *Detail {
	if a.Measurements == nil {
		return new(Detail)
	}
	return a.Measurements[coder].Layers[layer].Detail
}

// runLayer runs a layer as the wave does. If the layer is analysed, it also compares the outputs of each of its blocks,
// the coders' layers on the ref's input, and the weights.
func (a *analyser) runLayer(layer int) {
	if !a.job.Analysis.Covers(layer) {
		a.wave.runLayer(layer)
		a.forks.advance(layer)
		return
	}
	ref, coders := a.passes[0], a.passes[1:]
	a.copyRows(a.entering, ref.state)
	ref.observer = observer{
		mixed: func(output device.Tensor) { a.copyRows(a.mixed, output) },
		fed:   func(output device.Tensor) { a.copyRows(a.fed, output) },
		routed: func(routing device.Routing) {
			a.routing.Weights = a.routing.Weights.Reshaped(routing.Weights.Rows, routing.Weights.Width)
			copy(a.routing.Experts, routing.Experts)
			a.copyRows(a.routing.Weights, routing.Weights)
		},
	}
	for index, coder := range coders {
		d := a.detail(index, layer)
		refRouter, router := ref.Network.Layers[layer].Router(), coder.Network.Layers[layer].Router()
		if a.first > 0 && !a.dev.Idle() {
			d.Experts = a.runner.done.Accumulator.Measurements[index].Layers[layer].Detail.Experts
		} else if a.first == 0 && refRouter != nil && router != nil {
			experts := blocks.MatchExperts(a.dev, refRouter, router)
			if !a.dev.Idle() { // or else a resumed wave would lose those that it saved
				d.Experts = experts
			}
		}
		coder.observer = a.comparing(d, &d.Propagated)
	}
	a.wave.runLayer(layer)
	for _, p := range a.passes {
		p.observer = observer{}
	}
	a.forks.advance(layer)
	for index, coder := range coders {
		d := a.detail(index, layer)
		a.compare(&d.Propagated.State, ref.compared(), coder.compared())
		a.weighRouting(d)
		a.isolate(coder, layer, d)
		if a.first == 0 {
			d.Tensors = append(d.Tensors, a.compareWeights(coder, layer, d.Experts)...)
		}
	}
}

// isolate takes the ref's input through a coder's layer. The result is where that layer's fork starts.
func (a *analyser) isolate(coder *pass, layer int, d *Detail) {
	defer a.dev.Release(a.dev.Mark())
	p := &pass{Model: coder.Model, batch: coder.batch, owners: coder.owners, observer: a.comparing(d, &d.Isolated)}
	p.Name += " (fed the ref's input)"
	if a.forks != nil {
		p.state = a.forks.add(coder, d.AttributedKLDSums)
	} else {
		p.state = a.dev.Tensor(a.entering.Rows, a.entering.Width)
	}
	a.copyRows(p.state, a.entering)
	a.mix(p, layer)
	a.feed(p, layer)
	a.compare(&d.Isolated.State, a.passes[0].compared(), p.compared())
}

// comparing returns an observer that compares a coder's layer with the ref's.
func (a *analyser) comparing(d *Detail, outputs *Outputs) observer {
	return observer{
		mixed: func(output device.Tensor) { a.compare(&outputs.Mixer, a.mixed, output) },
		fed:   func(output device.Tensor) { a.compare(&outputs.FeedForward, a.fed, output) },
		routed: func(routing device.Routing) {
			for token := 0; token < routing.Weights.Rows && d.Experts != nil; token++ {
				for _, expert := range routing.Of(token) {
					if slices.Contains(a.routing.Of(token), d.Experts[expert]) {
						outputs.SharedChoices++
					}
				}
			}
		},
	}
}

// compare adds the comparison of two tensors' rows to their sequences' sums.
func (a *analyser) compare(c *Closeness, ref, coder device.Tensor) {
	batch := &a.passes[0].batch
	for row, token := range a.dev.CompareRows(ref, coder, true) {
		sequence, cosine := batch.SegmentOf(row), token.Cosine()
		c.CosineSums[sequence] += cosine
		c.SquaredErrorSums[sequence] += token.SquaredError
		c.RefSquareSums[sequence] += token.RefSquare
		if cosine < c.Worst {
			c.Worst, c.WorstSequence, c.WorstPosition = cosine, sequence, int(batch.Positions[row])
		}
	}
}

// weighRouting sums the ref's routing weights, and those of them that go to experts which a coder lacks.
func (a *analyser) weighRouting(d *Detail) {
	if a.dev.Idle() || d.Experts == nil {
		return
	}
	kept, weights := make([]bool, d.RefExperts), a.dev.Download(a.routing.Weights)
	for _, expert := range d.Experts {
		if expert >= 0 {
			kept[expert] = true
		}
	}
	for index, segment := range a.passes[0].batch.Segments {
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for slot, expert := range a.routing.Of(token) {
				weight := float64(weights[token*a.routing.Weights.Width+slot])
				d.Choices++
				d.RoutingWeightSums[index] += weight
				if !kept[expert] {
					d.MissingWeightSums[index] += weight
				}
			}
		}
	}
}
