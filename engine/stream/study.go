package stream

import (
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// Study asks where the error arises.
type Study struct {
	Layers []int // ascending; nil for all
	// Attribute also takes the ref to its end with each of those layers, alone, from each coder.
	Attribute bool
}

// Covers reports whether a layer is studied.
func (s *Study) Covers(layer int) bool {
	return s != nil && (s.Layers == nil || slices.Contains(s.Layers, layer))
}

// Detail is what a study finds in one layer of a coder. Lists of sums have an entry for each sequence.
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
			*closeness = Closeness{CosineSums: sums(), SquaredErrorSums: sums(), RefSquareSums: sums(), Worst: math.Inf(1)}
		}
	}
	if ref.Router() != nil && coder.Router() != nil {
		d.RefExperts, d.Experts = ref.Router().Weights.Rows, make([]int32, coder.Router().Weights.Rows)
	}
	if j.Study.Attribute {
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

func (j *Job) checkStudy() error {
	if j.Study == nil {
		return nil
	}
	ref := j.Models[0].Network
	for _, layer := range j.Study.Layers {
		if layer < 0 || layer >= len(ref.Layers) {
			return fmt.Errorf("there is no layer %d: the ref's are 0 to %d", layer, len(ref.Layers)-1)
		}
	}
	for _, coder := range j.Models[1:] {
		if !Aligned(ref, coder.Network) || ref.StateWidth != coder.Network.StateWidth {
			return fmt.Errorf("the layers of %s cannot stand in for the ref's: it has %d of width %d, and the ref %d of width %d; use kld",
				coder.Name, len(coder.Network.Layers), coder.Network.StateWidth, len(ref.Layers), ref.StateWidth)
		}
	}
	return nil
}

// examiner is a wave's part of a study. It holds what the ref's layer got and computed.
type examiner struct {
	*wave
	entering, mixed, fed device.Tensor
	routing              device.Routing
}

// newExaminer follows the embedding. It returns nil if there is no study.
func (v *wave) newExaminer() *examiner {
	if v.job.Study == nil {
		return nil
	}
	ref := v.passes[0]
	tokens, hidden, topK := ref.state.Rows, ref.Network.Hidden, mostChoices(ref.Network)
	e := &examiner{
		wave: v, entering: v.dev.Tensor(tokens, ref.state.Width), mixed: v.dev.Tensor(tokens, hidden), fed: v.dev.Tensor(tokens, hidden),
		routing: device.Routing{Experts: v.dev.Indices(tokens * topK), Weights: v.dev.Tensor(tokens, topK)},
	}
	if v.job.Study.Attribute {
		e.forks = v.newForks()
	}
	return e
}

func (v *wave) copyRows(target, source device.Tensor) {
	v.dev.Copy(device.Transfer{Target: target, Source: source})
}

// detail returns where a coder's figures go; in a rehearsal, a place that nothing is written to.
func (e *examiner) detail(coder, layer int) *Detail {
	if e.Measurements == nil {
		return new(Detail)
	}
	return e.Measurements[coder].Layers[layer].Detail
}

// runLayer is the wave's, with the study's own work around it.
func (e *examiner) runLayer(layer int) {
	if !e.job.Study.Covers(layer) {
		e.wave.runLayer(layer)
		e.forks.advance(layer)
		return
	}
	ref, coders := e.passes[0], e.passes[1:]
	e.copyRows(e.entering, ref.state)
	ref.observer = observer{
		mixed: func(output device.Tensor) { e.copyRows(e.mixed, output) },
		fed:   func(output device.Tensor) { e.copyRows(e.fed, output) },
		routed: func(routing device.Routing) {
			e.routing.Weights = e.routing.Weights.Reshaped(routing.Weights.Rows, routing.Weights.Width)
			copy(e.routing.Experts, routing.Experts)
			e.copyRows(e.routing.Weights, routing.Weights)
		},
	}
	for index, coder := range coders {
		d, refRouter, router := e.detail(index, layer), ref.Network.Layers[layer].Router(), coder.Network.Layers[layer].Router()
		if e.first > 0 && !e.dev.Idle() {
			d.Experts = e.course.done.Harvest.Measurements[index].Layers[layer].Detail.Experts
		} else if e.first == 0 && refRouter != nil && router != nil {
			if experts := blocks.MatchExperts(e.dev, refRouter, router); !e.dev.Idle() {
				d.Experts = experts
			}
		}
		coder.observer = e.comparing(d, &d.Propagated)
	}
	e.wave.runLayer(layer)
	for _, p := range e.passes {
		p.observer = observer{}
	}
	e.forks.advance(layer)
	for index, coder := range coders {
		d := e.detail(index, layer)
		e.compare(&d.Propagated.State, ref.compared(), coder.compared())
		e.weighRouting(d)
		e.isolate(coder, layer, d)
		if e.first == 0 {
			d.Tensors = append(d.Tensors, e.compareWeights(coder, layer, d.Experts)...)
		}
	}
}

// isolate takes the ref's input through a coder's layer. The result is where that layer's fork starts.
func (e *examiner) isolate(coder *pass, layer int, d *Detail) {
	defer e.dev.Release(e.dev.Mark())
	p := &pass{Model: coder.Model, batch: coder.batch, owners: coder.owners, observer: e.comparing(d, &d.Isolated)}
	if p.Name += " (fed the ref's input)"; e.forks != nil {
		p.state = e.forks.add(coder, d.AttributedKLDSums)
	} else {
		p.state = e.dev.Tensor(e.entering.Rows, e.entering.Width)
	}
	e.copyRows(p.state, e.entering)
	e.mix(p, layer)
	e.feed(p, layer)
	e.compare(&d.Isolated.State, e.passes[0].compared(), p.compared())
}

func (e *examiner) comparing(d *Detail, outputs *Outputs) observer {
	return observer{
		mixed: func(output device.Tensor) { e.compare(&outputs.Mixer, e.mixed, output) },
		fed:   func(output device.Tensor) { e.compare(&outputs.FeedForward, e.fed, output) },
		routed: func(routing device.Routing) {
			for token := 0; token < routing.Weights.Rows && d.Experts != nil; token++ {
				for _, expert := range routing.Of(token) {
					if slices.Contains(e.routing.Of(token), d.Experts[expert]) {
						outputs.SharedChoices++
					}
				}
			}
		},
	}
}

// compare adds the comparison of two tensors' rows to their sequences' sums.
func (e *examiner) compare(c *Closeness, ref, coder device.Tensor) {
	batch := &e.passes[0].batch
	for row, token := range e.dev.CompareRows(ref, coder, true) {
		sequence, cosine := batch.SegmentOf(row), token.Cosine()
		c.CosineSums[sequence] += cosine
		c.SquaredErrorSums[sequence] += token.SquaredError
		c.RefSquareSums[sequence] += token.RefSquare
		if cosine < c.Worst {
			c.Worst, c.WorstSequence, c.WorstPosition = cosine, sequence, int(batch.Positions[row])
		}
	}
}

func (e *examiner) weighRouting(d *Detail) {
	if e.dev.Idle() || d.Experts == nil {
		return
	}
	kept, weights := make([]bool, d.RefExperts), e.dev.Download(e.routing.Weights)
	for _, expert := range d.Experts {
		if expert >= 0 {
			kept[expert] = true
		}
	}
	for index, segment := range e.passes[0].batch.Segments {
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for slot, expert := range e.routing.Of(token) {
				weight := float64(weights[token*e.routing.Weights.Width+slot])
				d.Choices++
				if d.RoutingWeightSums[index] += weight; !kept[expert] {
					d.MissingWeightSums[index] += weight
				}
			}
		}
	}
}
