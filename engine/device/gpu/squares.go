//go:build gpu

package gpu

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

// SumInputs tells the host too, for the products that fall back.
func (w *workspace) SumInputs(sums map[*device.Matrix]*device.Squares) {
	w.squares = sums
	w.host.SumInputs(sums)
}

// sumSquares adds a product's inputs to the sums that are wanted of its matrices, each of which has a run of so many
// rows. The sums lie in the host's memory, so they cross and come back.
func (w *workspace) sumSquares(input device.Tensor, from gather, runs []int, matrices []*device.Matrix) {
	if w.squares == nil {
		return
	}
	defer w.Release(w.Mark())
	sums, places := w.Tensor(len(runs), input.Width), w.Tensor(len(runs), 2)
	if w.Idle() {
		return
	}
	var wanted []*device.Squares
	var entries []int32
	var before []float32
	start := 0
	for index, rows := range runs {
		if own := w.squares[matrices[index]]; own != nil && len(own.Sums) == input.Width {
			*own.Tokens += int64(rows)
			wanted, before = append(wanted, own), append(before, own.Sums...)
			entries = append(entries, int32(start), int32(rows))
		}
		start += rows
	}
	if wanted == nil {
		return
	}
	sums = sums.Slice(0, len(wanted))
	send(w, sums, Statistics, before)
	send(w, places, Tables, entries)
	const groupColumns = 64
	rowWork := 4 * vulkan.WorkPerByte * float64(len(before))
	w.inPieces(slices.Max(runs), rowWork, func(first, rows int) {
		w.run(dispatch{
			shader: "squares", groups: [3]int{device.Pieces(input.Width, groupColumns), len(wanted), 1},
			work:    rowWork * float64(rows),
			tensors: []binding{writes(sums), reads(input), reads(places), reads(from.choices), reads(from.factors)},
			push:    []any{input.Width, from.slots, from.factors.Rows > 0, first, first + rows},
		})
	})
	if after := fetch[float32](w, Statistics, sums); after != nil {
		for index, own := range wanted {
			copy(own.Sums, after[index*input.Width:])
		}
	}
}

// sumInputs asks for some matrices' sums, and returns the function that adds them to the results.
func (t *trial) sumInputs(matrices ...*device.Matrix) (noteSums func()) {
	sums := map[*device.Matrix]*device.Squares{}
	for _, matrix := range matrices {
		sums[matrix] = &device.Squares{Sums: make([]float32, matrix.Columns), Tokens: new(int64)}
	}
	t.SumInputs(sums)
	return func() {
		for _, matrix := range matrices {
			note(t, sums[matrix].Sums...)
			note(t, *sums[matrix].Tokens)
		}
	}
}

var _ = register(check{name: "SumInputs", tolerance: 1e-6, run: func(t *trial) {
	linear := t.linear(5, 67, false)
	defer t.sumInputs(linear.Weights)()
	linear.Apply(t, t.random(7, 67))
	linear.Apply(t, t.random(4, 67))
}})
