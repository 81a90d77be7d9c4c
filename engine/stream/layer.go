package stream

import (
	"slices"
	"time"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// runLayer runs all mixers before any feed-forward network, so that the ref's feed-forward output,
// which the coders' are compared with, need not be held beside a mixer's scratch.
func (v *wave) runLayer(layer int) {
	for _, p := range v.running() {
		v.mix(p, layer)
	}
	v.prefetch(layer + 1)

	defer v.dev.Release(v.dev.Mark())
	ref := v.passes[0]
	refOutput := v.feedRef(layer)
	for index, coder := range v.passes[1:] {
		mark := v.dev.Mark()
		if !Aligned(ref.Network, coder.Network) {
			v.feed(coder, layer)
			v.dev.Release(mark)
			continue
		}
		observed := coder.routed
		coder.routed = func(routing device.Routing) {
			if v.countRouting(coder, routing, &v.Measurements[index].Layers[layer]); observed != nil {
				observed(routing)
			}
		}
		output := v.feed(coder, layer)
		coder.routed = observed
		if !v.dev.Idle() {
			row := &v.Measurements[index].Layers[layer]
			row.Time += ref.mixTime + ref.feedTime + coder.mixTime + coder.feedTime
			row.FeedForwardTime += ref.feedTime + coder.feedTime
			if !v.uncompared {
				v.sumCosines(row.StateCosineSums, ref.compared(), coder.compared())
				v.sumCosines(row.FeedForwardCosineSums, refOutput, output)
			}
		}
		v.dev.Release(mark)
		v.lookAhead(coder, layer)
	}
}

// feedRef is feed for the ref, by way of the cache if there is one.
func (v *wave) feedRef(layer int) (output device.Tensor) {
	ref := v.passes[0]
	switch {
	case layer >= len(ref.Network.Layers):
	case !v.cached:
		output = v.feed(ref, layer)
		v.writeCache(layer, ref.Network.ComparedWidth, ref.state, output)
	case !v.uncompared:
		output = v.dev.Tensor(ref.state.Rows, ref.Network.Hidden)
		v.readCache(layer, ref.Network.ComparedWidth, ref.state, output)
	}
	return output
}

func (v *wave) mix(p *pass, layer int) {
	if start := time.Now(); layer < len(p.Network.Layers) {
		p.batch.Mixed = p.mixed
		p.Network.Layers[layer].Mix(v.dev, &p.batch, p.state, v.inputOf(p))
		p.mixTime = time.Since(start)
	}
}

func (v *wave) feed(p *pass, layer int) (output device.Tensor) {
	if start := time.Now(); layer < len(p.Network.Layers) {
		p.batch.Routed, p.batch.Prior = p.routed, p.Caching.prior(layer, v.first)
		output = p.Network.Layers[layer].Feed(v.dev, &p.batch, p.state, v.inputOf(p))
		p.feedTime = time.Since(start)
		if v.checkLayer(p, layer); p.fed != nil {
			p.fed(output)
		}
	}
	return output
}

// sumCosines sets each sequence's sum of the cosines between two tensors' rows.
func (v *wave) sumCosines(sums []float64, ref, coder device.Tensor) {
	for row, comparison := range v.dev.CompareRows(ref, coder, false) {
		sums[v.passes[0].batch.SegmentOf(row)] += comparison.Cosine()
	}
}

// lookAhead applies the next mixture's router to this mixture's input, which is still in v.input.
func (v *wave) lookAhead(p *pass, layer int) {
	if p.Network.Layers[layer].Router() == nil {
		return
	}
	defer v.dev.Release(v.dev.Mark())
	for _, later := range p.Network.Layers[layer+1:] {
		if router := later.Router(); router != nil {
			copy(p.predicted, blocks.Route(v.dev, router, &p.batch, v.inputOf(p), nil).Experts)
			return
		}
	}
}

func (v *wave) countRouting(p *pass, routing device.Routing, row *Layer) {
	predicted := device.Routing{Experts: p.predicted, Weights: routing.Weights}
	for index, segment := range p.batch.Segments {
		if v.sequences[index].Uncounted {
			continue
		}
		counts, parity := row.Groups[v.sequences[index].Group], v.places[index].Parity
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for _, expert := range routing.Of(token) {
				counts.Selections[parity][expert]++
				if counts.Predicted[parity] != nil && slices.Contains(predicted.Of(token), expert) {
					counts.Predicted[parity][expert]++
				}
			}
		}
	}
}
