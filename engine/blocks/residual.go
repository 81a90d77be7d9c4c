package blocks

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// Sum is the usual residual connection: state += Scale × block(Norm(state)).
type Sum struct {
	Norm  Norm
	Scale float32
}

// Read implements Residual.
func (s Sum) Read(w *device.Workspace, _ *Batch, state, input device.Tensor) {
	s.Norm.into(w, input, state)
}

// Write implements Residual.
func (s Sum) Write(w *device.Workspace, state, output device.Tensor) {
	w.EachRow(state.Rows, func(_ *device.Worker, row int) {
		vector.AddScaled(state.Row(row)[:output.Width], output.Row(row), s.Scale)
	})
}

// BlockSums is attention over depth. A token's state is the running sum of the present group of layers,
// followed by the sums of the finished groups. A block reads a softmax mixture of them all, and adds to
// the running sum.
type BlockSums struct {
	Sum
	Score    *device.Matrix // [hidden]; a sum's logit is its product with the sum normalised
	Finished int            // groups before this site
	Closes   bool           // once read, the running sum becomes the next finished one, and restarts
}

// Read implements Residual.
func (b BlockSums) Read(w *device.Workspace, _ *Batch, state, input device.Tensor) {
	defer w.Release(w.Mark())
	score, normalise := w.Floats(b.Score), b.Norm.load(w)
	w.EachRow(state.Rows, func(worker *device.Worker, row int) {
		sums := device.Tensor{Values: state.Row(row), Width: input.Width}
		weights, mixed := worker.Floats(b.Finished+1), input.Row(row)
		for index := range weights {
			product, squares, _ := vector.Products(sums.Row(index), score)
			weights[index] = float32(product / math.Sqrt(squares/float64(input.Width)+b.Norm.Epsilon))
		}
		total := vector.Exponentiate(weights, vector.Largest(weights), 1)
		clear(mixed)
		for index, weight := range weights {
			vector.AddScaled(mixed, sums.Row(index), weight/total)
		}
		normalise(mixed, mixed)
		if b.Closes {
			copy(sums.Row(b.Finished+1), sums.Row(0))
			clear(sums.Row(0))
		}
	})
}

// Streams is a hyper-connection. A token's state is Count residual streams, followed by the weights with
// which the block in hand will be added to each. The block reads the mean of the normalised streams,
// each value gated by a low-rank network.
type Streams struct {
	Count    int
	Norm     Norm
	Down, Up device.Linear
	Inject   device.Linear // absent where the state is only read
}

// Read implements Residual.
func (s Streams) Read(w *device.Workspace, _ *Batch, state, input device.Tensor) {
	defer w.Release(w.Mark())
	normed, share := w.Tensor(state.Rows, s.Count*input.Width), 1/float32(s.Count)
	s.Norm.into(w, normed, state)
	linears := []device.Linear{s.Down}
	if s.Inject.Weights != nil {
		linears = append(linears, s.Inject)
	}
	projected := w.ApplyAll(normed, linears...)
	w.EachRow(state.Rows, func(_ *device.Worker, row int) {
		vector.Scale(projected[0].Row(row), share)
		vector.SiLU(projected[0].Row(row))
		if len(projected) > 1 {
			weights := state.Row(row)[normed.Width:]
			copy(weights, projected[1].Row(row))
			sigmoid(weights, share)
		}
	})
	gates := w.Apply(s.Up, projected[0])
	w.EachRow(state.Rows, func(_ *device.Worker, row int) {
		SigmoidGate(gates.Row(row), normed.Row(row))
		clear(input.Row(row))
		for stream := range s.Count {
			vector.AddScaled(input.Row(row), gates.Row(row)[stream*input.Width:], share)
		}
	})
}

// Write implements Residual.
func (s Streams) Write(w *device.Workspace, state, output device.Tensor) {
	w.EachRow(state.Rows, func(_ *device.Worker, row int) {
		for stream, weight := range state.Row(row)[s.Count*output.Width:] {
			vector.AddScaled(state.Row(row)[stream*output.Width:][:output.Width], output.Row(row), 2*weight)
		}
	})
}
