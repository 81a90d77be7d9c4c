package cpu

import (
	"math"
	"slices"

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

func (w *workspace) ReadStreams(target, state, logits device.Tensor, m *device.Mixing) {
	defer w.Release(w.Mark())
	scales, bias := w.decoded(m.Scales), w.decoded(m.Bias)
	w.eachRow(target.Rows, func(_ *thread, row int) {
		z, streams, mixed := rowOf(logits, row), rowOf(state, row), rowOf(target, row)
		for index := range z {
			z[index] = z[index]*scales[min(index/m.Count, 2)] + bias[index]
		}
		expose(z)
		vector.Sigmoid(z[:min(2*m.Count, len(z))], 1)
		clear(mixed)
		for stream, weight := range z[:m.Count] {
			vector.AddScaled(mixed, part(streams, stream, target.Width), weight+float32(m.Epsilon))
		}
		if len(z) > m.Count {
			vector.Scale(z[m.Count:2*m.Count], 2)
			balance(z[2*m.Count:], m)
			copy(streams[m.Count*target.Width:], z[m.Count:])
		}
	})
}

// balance turns a square of logits into a matrix whose rows and columns sum to about 1.
func balance(matrix []float32, m *device.Mixing) {
	epsilon := float32(m.Epsilon)
	for row := range slices.Chunk(matrix, m.Count) {
		total := vector.Exponentiate(row, vector.Largest(row), 1)
		for column := range row {
			row[column] = row[column]/total + epsilon
		}
	}
	// normalise divides each line by its sum. Lines start a step apart, and a line's values lie a stride apart.
	normalise := func(step, stride int) {
		for line := range m.Count {
			sum := epsilon
			for index := range m.Count {
				sum += matrix[line*step+index*stride]
			}
			inverse := 1 / sum
			for index := range m.Count {
				matrix[line*step+index*stride] *= inverse
			}
		}
	}
	normalise(1, m.Count)
	for range m.Rounds - 1 {
		normalise(m.Count, 1)
		normalise(1, m.Count)
	}
}

func (w *workspace) RemixStreams(state, values device.Tensor, count int) {
	// So many values of each stream are mixed at a time, which keeps them all in the nearest cache.
	const step = 512
	width := values.Width
	w.eachRow(state.Rows, func(worker *thread, row int) {
		streams, old := rowOf(state, row), worker.scratch(count*step)
		writing, remixing := streams[count*width:], streams[count*(width+1):]
		for first := 0; first < width; first += step {
			length := min(step, width-first)
			for stream := range count {
				copy(old[stream*step:], streams[stream*width+first:][:length])
			}
			for stream := range count {
				mixed := streams[stream*width+first:][:length]
				clear(mixed)
				vector.AddScaled(mixed, rowOf(values, row)[first:], writing[stream])
				for source := range count {
					vector.AddScaled(mixed, old[source*step:], remixing[source*count+stream])
				}
			}
		}
	})
}
