package cpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// normaliser reads a norm's weights into scratch, and returns the function that applies it.
func (w *workspace) normaliser(n device.Norm) func(target, values []float32) {
	if !n.Present() {
		return func(target, values []float32) { copy(target, values) }
	}
	if n.Weights == nil {
		return func(target, values []float32) {
			copy(target, values)
			for run := range slices.Chunk(target, n.Size) {
				vector.Scale(run, float32(1/math.Sqrt(vector.SumSquares(run)/float64(n.Size)+n.Epsilon)))
			}
		}
	}
	weights, bias, size := w.decoded(n.Weights), w.decoded(n.Bias), cmp.Or(n.Size, n.Weights.Columns)
	return func(target, values []float32) {
		for start := 0; start < len(target); start += size {
			run, source, at := target[start:][:size], values[start:][:size], start%len(weights)
			if bias == nil {
				vector.RMSNorm(run, source, weights[at:], n.Epsilon)
				continue
			}
			centre(run, source)
			vector.RMSNorm(run, run, weights[at:], n.Epsilon)
			vector.AddScaled(run, bias[at:], 1)
		}
	}
}

func centre(target, values []float32) {
	var sum float64
	for _, value := range values {
		sum += float64(value)
	}
	for index, value := range values {
		target[index] = value - float32(sum/float64(len(values)))
	}
}

func (w *workspace) Normalise(target, values device.Tensor, norm device.Norm) {
	defer w.Release(w.Mark())
	normalise := w.normaliser(norm)
	w.eachRow(target.Rows, func(_ *thread, row int) { normalise(rowOf(target, row), rowOf(values, row)) })
}

// Copy shares out one transfer by its rows, and several whole.
func (w *workspace) Copy(transfers ...device.Transfer) {
	copyRow := func(t *device.Transfer, row int) { copy(rowOf(t.Target, row), rowOf(t.Source, row)) }
	if len(transfers) == 1 {
		w.eachRow(transfers[0].Source.Rows, func(_ *thread, row int) { copyRow(&transfers[0], row) })
		return
	}
	w.each(len(transfers), func(_ *thread, index int) {
		for row := range transfers[index].Source.Rows {
			copyRow(&transfers[index], row)
		}
	})
}

func (w *workspace) Zero(target device.Tensor) {
	w.eachRow(target.Rows, func(_ *thread, row int) { clear(rowOf(target, row)) })
}

func (w *workspace) AddScaled(sums, values device.Tensor, factor float32) {
	w.eachRow(sums.Rows, func(_ *thread, row int) { vector.AddScaled(rowOf(sums, row), rowOf(values, row), factor) })
}

func (w *workspace) Map(values device.Tensor, function device.Function, factor float32) {
	each := w.eachRow
	if values.Width > 1<<14 { // logits, of which one row is work enough for a thread
		each = w.each
	}
	each(values.Rows, func(_ *thread, row int) {
		own := rowOf(values, row)
		switch function {
		case device.Identity:
			vector.Scale(own, factor)
		case device.Sigmoid:
			sigmoid(own, factor)
		case device.SiLU:
			vector.Scale(own, factor)
			vector.SiLU(own)
		case device.GELU:
			vector.Scale(own, factor)
			gelu(own)
		case device.Tanh:
			vector.Scale(own, factor)
			expose(own)
			vector.SoftClip(own, 1)
		}
	})
}

func (w *workspace) Multiply(values, factors device.Tensor) {
	run := values.Width / factors.Width
	w.eachRow(values.Rows, func(_ *thread, row int) {
		own := rowOf(values, row)
		if run == 1 {
			vector.MultiplyScaled(own, own, rowOf(factors, row), 1)
			return
		}
		for index, factor := range rowOf(factors, row) {
			vector.Scale(part(own, index, run), factor)
		}
	})
}

func (w *workspace) FaultyRows(values device.Tensor) (first, count int) {
	faulty := results[bool](w, values.Rows)
	w.eachRow(values.Rows, func(_ *thread, row int) { faulty[row] = !finite(rowOf(values, row)) })
	for _, bad := range faulty {
		if bad {
			count++
		}
	}
	return slices.Index(faulty, true), count
}

func (w *workspace) CompareRows(ref, coder device.Tensor, squaredErrors bool) []device.Comparison {
	comparisons := results[device.Comparison](w, ref.Rows)
	w.eachRow(ref.Rows, func(worker *thread, row int) {
		c := &comparisons[row]
		c.Product, c.RefSquare, c.CoderSquare = vector.Products(rowOf(ref, row), rowOf(coder, row))
		if squaredErrors {
			difference := worker.scratch(ref.Width)
			copy(difference, rowOf(coder, row))
			vector.AddScaled(difference, rowOf(ref, row), -1)
			c.SquaredError = vector.SumSquares(difference)
		}
	})
	return comparisons
}
