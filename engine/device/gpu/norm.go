//go:build gpu

package gpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
)

func (w *workspace) Normalise(target, values device.Tensor, norm device.Norm) {
	if norm.Present() {
		w.normaliseScaled(target, values, norm, 1)
	} else if target.Buffer != values.Buffer || target.Offset != values.Offset {
		w.transfer(copyOne, target, values.Slice(0, target.Rows).Columns(0, target.Width), 0)
	}
}

// normaliseScaled applies a norm that is present, and multiplies by a factor before any weights.
func (w *workspace) normaliseScaled(target, values device.Tensor, norm device.Norm, factor float32) {
	defer w.Release(w.Mark())
	var weights, bias device.Tensor
	size := norm.Size
	if norm.Weights != nil {
		weights, bias = w.small(norm.Weights), w.small(norm.Bias)
	}
	if size == 0 {
		size = weights.Width
	}

	// Short runs share a workgroup. The order of a run's sums depends on its size alone.
	const groupLanes, valuesPerLane = 128, 8
	lanes := 1
	for lanes < groupLanes && lanes*valuesPerLane < size {
		lanes *= 2
	}
	workPerRow := 2 * workPerValue * target.Width
	for first, count := range w.rowRuns(target.Rows, workPerRow) {
		runs := count * device.Pieces(target.Width, size)
		w.run(dispatch{
			shader: "norm", groups: linear(device.Pieces(runs*lanes, groupLanes)), work: float64(count * workPerRow),
			tensors: []binding{
				writes(target.Slice(first, count)), reads(values.Slice(first, count)), reads(weights), reads(bias),
			},
			push: []any{
				count, target.Width, size, lanes, extent(weights), bias.Rows > 0, float32(norm.Epsilon), factor,
			},
		})
	}
}

var _ = register(check{name: "Normalise", tolerance: 1e-5, run: func(t *trial) {
	const rows, width = 5, 1155
	for _, norm := range []device.Norm{
		{},
		{Size: 7, Epsilon: 0.1},
		{Weights: t.matrix("F32", 1, width), Epsilon: 1e-6},
		{Weights: t.matrix("F32", 1, 231), Size: 77, Epsilon: 1e-6},
		{Weights: t.matrix("F32", 1, 385), Bias: t.matrix("F32", 1, 385), Epsilon: 1e-5},
	} {
		target, values := t.random(rows, width+3), t.random(rows, width+1)
		t.Normalise(target.Columns(2, width), values, norm)
		t.keep(target)

		inPlace := values.Columns(1, width)
		t.set(values, 1, 9, 1e30)
		t.Normalise(inPlace, inPlace, norm)
		t.keep(values)

		t.set(values, 2, 300, math.Inf(-1))
		t.set(values, 4, width, math.NaN())
		t.Normalise(inPlace, inPlace, norm)
		t.noteFaults(values)
	}
}})
