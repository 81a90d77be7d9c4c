package blocks

import (
	"cmp"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// Norm is RMS normalisation of each run of Size values on its own: a whole vector, every head of one,
// or every stream. The weights repeat if there are fewer than values. The zero Norm does nothing.
type Norm struct {
	Weights *device.Matrix
	Epsilon float64
	Size    int // 0 for the number of weights
	// Bias, if set, makes it a LayerNorm: the mean is removed first, and the bias added last.
	Bias *device.Matrix
}

// load reads the weights into scratch, and returns the function that normalises.
func (n Norm) load(w *device.Workspace) func(target, values []float32) {
	if n.Weights == nil {
		return func(target, values []float32) { copy(target, values) }
	}
	weights, bias, size := w.Floats(n.Weights), w.Floats(n.Bias), cmp.Or(n.Size, n.Weights.Columns)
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

// apply normalises a tensor in place.
func (n Norm) apply(w *device.Workspace, values device.Tensor) { n.into(w, values, values) }

// into normalises the start of each row of values into target.
func (n Norm) into(w *device.Workspace, target, values device.Tensor) {
	defer w.Release(w.Mark())
	normalise := n.load(w)
	w.EachRow(target.Rows, func(_ *device.Worker, row int) { normalise(target.Row(row), values.Row(row)) })
}
