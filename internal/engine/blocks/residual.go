package blocks

import (
	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/vector"
)

// Norm is RMS normalisation. The zero Norm does nothing.
type Norm struct {
	Weights *compute.Matrix
	Epsilon float64
}

// load reads the weights into scratch, and returns a function that normalises each run of that many
// values on its own: a whole vector, or every head of one.
func (n Norm) load(w *compute.Workspace) func(target, values []float32) {
	if n.Weights == nil {
		return func(target, values []float32) { copy(target, values) }
	}
	weights, size := w.Floats(n.Weights), n.Weights.Columns
	return func(target, values []float32) {
		for start := 0; start < len(target); start += size {
			vector.RMSNorm(target[start:][:size], values[start:][:size], weights, n.Epsilon)
		}
	}
}

// Sum is the usual residual connection: state += Scale × block(Norm(state)).
type Sum struct {
	Norm  Norm
	Scale float32
}

// Read implements Residual.
func (s Sum) Read(w *compute.Workspace, _ *Batch, state, input compute.Tensor) {
	defer w.Release(w.Mark())
	normalise := s.Norm.load(w)
	w.EachRow(state.Rows, func(_ *compute.Worker, row int) { normalise(input.Row(row), state.Row(row)) })
}

// Write implements Residual.
func (s Sum) Write(w *compute.Workspace, state, output compute.Tensor) {
	w.EachRow(state.Rows, func(_ *compute.Worker, row int) { vector.AddScaled(state.Row(row), output.Row(row), s.Scale) })
}
