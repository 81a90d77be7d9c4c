//go:build gpu

package gpu

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
)

func (w *workspace) Project(input device.Tensor, targets ...device.Target) {
	matrices := make([]*device.Matrix, len(targets))
	for index, target := range targets {
		matrices[index] = target.Weights
	}
	if slices.ContainsFunc(matrices, roundsInput) {
		defer w.fallBack("Project", &input, &targets)()
		w.host.Project(input, targets...)
		return
	}
	defer w.Release(w.Mark())
	p := product{input: w.inputFor(input, matrices...), tiles: w.tilesOf(input.Rows)}
	for _, target := range targets {
		w.sumSquares(input, gather{}, []int{input.Rows}, []*device.Matrix{target.Weights})
		p.output = target.Output
		w.apply(p, target.Linear)
	}
}

func (w *workspace) ProjectHeads(output, input device.Tensor, matrix *device.Matrix, heads int, transposed bool) {
	defer w.fallBack("ProjectHeads", &output, &input)()
	w.host.ProjectHeads(output, input, matrix, heads, transposed)
}

// These are for checks of products in float32, and of those whose operands keep 11 bits.
const floatTolerance, halfTolerance = 1e-5, 2e-3

// inBothForms returns a check for each product shader.
func inBothForms(name string, run func(t *trial)) []check {
	return []check{
		{name: name, tolerance: floatTolerance, run: run},
		{name: name + " in float16", tolerance: halfTolerance, sixteenBits: true, run: run},
	}
}

// linear draws a map, with or without a bias.
func (t *trial) linear(rows, columns int, biased bool) device.Linear {
	drawn := device.Linear{Weights: t.matrix("F32", rows, columns)}
	if biased {
		drawn.Bias = matrixOf("F32", 1, rows, t.normal(rows, 1))
	}
	return drawn
}

var _ = register(inBothForms("Project", func(t *trial) {
	t.keep(device.ApplyAll(t, t.random(67, 45), t.linear(70, 45, true), t.linear(3, 45, false))...)
})...)
