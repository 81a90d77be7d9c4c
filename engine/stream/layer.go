package stream

import (
	"slices"
	"sync"
	"time"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// runLayer runs all mixers before any feed-forward network, so that the ref's feed-forward output,
// which the coders' are compared with, need not be held beside a mixer's scratch.
func (w *wave) runLayer(layer int) {
	for _, p := range w.running() {
		w.mix(p, layer)
	}
	w.prefetch(layer + 1)

	defer w.dev.Release(w.dev.Mark())
	ref := w.passes[0]
	refOutput := w.feedRef(layer)
	for index, coder := range w.passes[1:] {
		mark := w.dev.Mark()
		if !Aligned(ref.Network, coder.Network) || layer >= len(coder.Network.Layers) { // another may be deeper
			w.feed(coder, layer)
			w.dev.Release(mark)
			continue
		}
		observed := coder.routed
		coder.routed = func(routing device.Routing) {
			w.countRouting(coder, routing, &w.Measurements[index].Layers[layer])
			if observed != nil {
				observed(routing)
			}
		}
		output := w.feed(coder, layer)
		coder.routed = observed
		if !w.dev.Idle() {
			row := &w.Measurements[index].Layers[layer]
			row.Time += ref.mixTime + ref.feedTime + coder.mixTime + coder.feedTime
			row.FeedForwardTime += ref.feedTime + coder.feedTime
			if !w.uncompared {
				w.sumCosines(row.StateCosineSums, ref.compared(), coder.compared())
			}
			if !w.uncompared && output.Rows > 0 {
				w.sumCosines(row.FeedForwardCosineSums, refOutput, output)
			}
		}
		w.dev.Release(mark)
		w.lookAhead(coder, layer)
	}
}

// feedRef is feed for the ref, by way of the cache if there is one.
func (w *wave) feedRef(layer int) (output device.Tensor) {
	ref := w.passes[0]
	switch {
	case layer >= len(ref.Network.Layers):
	case !w.cached:
		output = w.feed(ref, layer)
		w.writeCache(layer, ref.Network.ComparedWidth, ref.state, output)
	case !w.uncompared:
		if ref.Network.Layers[layer].FeedForward != nil {
			output = w.dev.Tensor(ref.state.Rows, ref.Network.Hidden)
		}
		w.readCache(layer, ref.Network.ComparedWidth, ref.state, output)
	}
	return output
}

// now is the time at which the device has caught up. A GPU's operations return before their work is done.
func (w *wave) now() time.Time {
	w.dev.Finish()
	return time.Now()
}

// mix runs a layer's token mixer, if the model has that layer.
func (w *wave) mix(p *pass, layer int) {
	if layer < len(p.Network.Layers) {
		start := w.now()
		p.batch.Mixed = p.mixed
		p.Network.Layers[layer].Mix(w.dev, &p.batch, p.state, w.inputOf(p))
		p.mixTime = w.now().Sub(start)
	}
}

// feed runs a layer's feed-forward network likewise, and returns its output in scratch.
func (w *wave) feed(p *pass, layer int) (output device.Tensor) {
	if layer >= len(p.Network.Layers) {
		return output
	}
	start := w.now()
	p.batch.Routed, p.batch.Prior = p.routed, p.Caching.prior(layer, w.first)
	output = p.Network.Layers[layer].Feed(w.dev, &p.batch, p.state, w.inputOf(p))
	p.feedTime = w.now().Sub(start)
	w.checkLayer(p, layer)
	if p.fed != nil && output.Rows > 0 {
		p.fed(output)
	}
	return output
}

// prior returns one layer's cache for a wave that starts at a sequence. Nil gives nil.
func (c *Caching) prior(layer, firstSequence int) *device.CachePrior {
	if c == nil {
		return nil
	}
	prior := &device.CachePrior{
		Capacity: c.Capacity, Lambda: c.Lambda, Protect: c.Protect, Misses: c.Misses[firstSequence:],
	}
	if c.Warm != nil { // a rehearsal comes before the calibration
		prior.Warm = c.Warm[layer]
	}
	return prior
}

// sumCosines sets each sequence's sum of the cosines between two tensors' rows.
func (w *wave) sumCosines(sums []float64, ref, coder device.Tensor) {
	comparisons := w.dev.CompareRows(ref, coder, false)
	if comparisons == nil {
		return
	}
	segments := w.passes[0].batch.Segments
	w.job.InParallel(len(segments), func(_, index int) {
		sum := sums[index]
		for _, comparison := range comparisons[segments[index].Start:][:segments[index].Length] {
			sum += comparison.Cosine()
		}
		sums[index] = sum
	})
}

// lookAhead applies the next mixture's router to this mixture's input, which is still in w.input.
func (w *wave) lookAhead(p *pass, layer int) {
	if p.Network.Layers[layer].Router() == nil {
		return
	}
	defer w.dev.Release(w.dev.Mark())
	for _, later := range p.Network.Layers[layer+1:] {
		if router := later.Router(); router != nil {
			copy(p.predicted, blocks.Route(w.dev, router, &p.batch, w.inputOf(p), nil).Experts)
			return
		}
	}
}

func (w *wave) countRouting(p *pass, routing device.Routing, row *Layer) {
	predicted := device.Routing{Experts: p.predicted, Weights: routing.Weights}
	var adding sync.Mutex
	w.job.InParallel(len(p.batch.Segments), func(_, index int) {
		if w.sequences[index].Uncounted {
			return
		}
		segment := p.batch.Segments[index]
		counts, parity := row.Groups[w.sequences[index].Group], w.places[index].Parity
		own := make([]struct{ selected, predicted int64 }, len(counts.Selections[parity]))
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for _, expert := range routing.Of(token) {
				own[expert].selected++
				if counts.Predicted[parity] != nil && slices.Contains(predicted.Of(token), expert) {
					own[expert].predicted++
				}
			}
		}
		adding.Lock()
		defer adding.Unlock()
		for expert, count := range own {
			counts.Selections[parity][expert] += count.selected
			if count.predicted > 0 {
				counts.Predicted[parity][expert] += count.predicted
			}
		}
	})
}
