package cpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

func (w *workspace) MixDepth(target, sums device.Tensor, score *device.Matrix, norm device.Norm) {
	defer w.Release(w.Mark())
	query, normalise := w.decoded(score), w.normaliser(norm)
	w.eachRow(target.Rows, func(worker *thread, row int) {
		vectors, mixed := rowOf(sums, row), rowOf(target, row)
		weights := worker.scratch(sums.Width / target.Width)
		for index := range weights {
			product, squares, _ := vector.Products(part(vectors, index, target.Width), query)
			weights[index] = float32(product / math.Sqrt(squares/float64(target.Width)+norm.Epsilon))
		}
		total := vector.Exponentiate(weights, vector.Largest(weights), 1)
		clear(mixed)
		for index, weight := range weights {
			vector.AddScaled(mixed, part(vectors, index, target.Width), weight/total)
		}
		normalise(mixed, mixed)
	})
}

func (w *workspace) MixStreams(target, streams, gates device.Tensor) {
	count := streams.Width / target.Width
	w.eachRow(target.Rows, func(_ *thread, row int) {
		gated, mixed := rowOf(gates, row), rowOf(target, row)
		Activate(device.Activation{Kind: device.SigmoidGate}, gated, rowOf(streams, row))
		clear(mixed)
		for stream := range count {
			vector.AddScaled(mixed, part(gated, stream, target.Width), 1/float32(count))
		}
	})
}

func (w *workspace) AddToStreams(state, values device.Tensor, count int) {
	w.eachRow(state.Rows, func(_ *thread, row int) {
		streams := rowOf(state, row)
		for stream, weight := range streams[count*values.Width:] {
			vector.AddScaled(part(streams, stream, values.Width), rowOf(values, row), 2*weight)
		}
	})
}

func (w *workspace) AddMatched(state device.Tensor, m device.Match) {
	defer w.Release(w.Mark())
	normaliseKey, normaliseQuery := w.normaliser(m.KeyNorm), w.normaliser(m.QueryNorm)
	normalise, width := w.normaliser(m.OutputNorm), m.Values.Width
	w.eachRow(state.Rows, func(worker *thread, row int) {
		keys, queries := rowOf(m.Keys, row), worker.scratch(m.Keys.Width)
		normaliseKey(keys, keys)
		normaliseQuery(queries, rowOf(state, row))
		for start := 0; start < len(keys); start += width {
			stream := keys[start:][:width]
			match, _, _ := vector.Products(stream, queries[start:])
			match /= math.Sqrt(float64(width))
			if match != 0 {
				match = math.Copysign(math.Sqrt(max(math.Abs(match), 1e-6)), match)
			}
			clear(stream)
			vector.AddScaled(stream, rowOf(m.Values, row), float32(1/(1+math.Exp(-match))))
		}
		vector.AddScaled(rowOf(state, row)[:len(keys)], keys, 1)
		normalise(keys, keys)
	})
}
