//go:build gpu

package gpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// reduceRows returns so many words for each row; nil while idle. coder is the zero Tensor unless rows are compared.
func (w *workspace) reduceRows(ref, coder device.Tensor, words int) []float32 {
	defer w.Release(w.Mark())
	results, workPerRow := w.Tensor(ref.Rows, words), 2*workPerValue*ref.Width
	for first, count := range w.rowRuns(ref.Rows, workPerRow) {
		w.run(dispatch{
			shader: "statistics", groups: linear(count), work: float64(count * workPerRow),
			tensors: []binding{
				writes(results.Slice(first, count)), reads(ref.Slice(first, count)), reads(coder.Slice(first, count)),
			},
			push: []any{count, ref.Width, coder.Rows > 0},
		})
	}
	return fetch[float32](w, Statistics, results)
}

func (w *workspace) FaultyRows(values device.Tensor) (first, count int) {
	first = -1
	for row, largest := range slices.Backward(w.reduceRows(values, device.Tensor{}, 1)) {
		if !finite(largest) {
			first, count = row, count+1
		}
	}
	return first, count
}

// rowSums is what statistics.comp makes of two rows. It multiplies the ref's, the coder's and half their difference
// each by a scale of its own, which is NaN if they are not finite. The sums are of those scaled values.
type rowSums struct {
	refScale, coderScale, errorScale             float64
	refSquare, coderSquare, errorSquare, product float64
	residual                                     float64 // the square of the coder's part at right angles to the ref
}

const rowSumsWords = 8

func (s rowSums) comparison(squaredError bool) device.Comparison {
	// A float32 sum cannot tell a cosine from 1 within 1e-7, but the residual has the sine in full precision.
	product := s.product
	if s.refSquare > 0 && s.residual < s.coderSquare/2 {
		product = math.Copysign(math.Sqrt(s.refSquare*(s.coderSquare-s.residual)), product)
	}
	c := device.Comparison{
		Product:     product / (s.refScale * s.coderScale),
		RefSquare:   s.refSquare / (s.refScale * s.refScale),
		CoderSquare: s.coderSquare / (s.coderScale * s.coderScale),
	}
	if squaredError {
		c.SquaredError = 4 * s.errorSquare / (s.errorScale * s.errorScale)
	}
	return c
}

func (w *workspace) CompareRows(ref, coder device.Tensor, squaredErrors bool) []device.Comparison {
	words := w.reduceRows(ref, coder, rowSumsWords)
	if words == nil {
		return nil
	}
	comparisons := make([]device.Comparison, ref.Rows)
	for row := range comparisons {
		at := func(index int) float64 { return float64(words[row*rowSumsWords+index]) }
		comparisons[row] = rowSums{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)}.comparison(squaredErrors)
	}
	return comparisons
}

var _ = register(check{name: "FaultyRows", run: func(t *trial) {
	values := t.random(9, 301)
	t.set(values, 0, 300, math.NaN())
	t.set(values, 1, 5, -math.MaxFloat32)
	t.set(values, 3, 299, math.Inf(1))
	t.set(values, 8, 0, math.NaN())
	for _, view := range []device.Tensor{values, values.Columns(0, 300), values.Columns(1, 298)} {
		first, count := t.FaultyRows(view)
		note(t, first, count)
	}
}}, check{name: "CompareRows", tolerance: 1e-3, run: func(t *trial) {
	// The coder's rows are the ref's times a factor, plus noise.
	const width = 333
	for _, row := range []struct{ size, factor, noise float32 }{
		{1, 1, 0}, {1, 1, 1e-4}, {1e30, 1, 1e-4}, {1e-25, 3, 1e-3}, {1, -1, 0.1}, {1, 0.5, 1}, {0, 1, 0}, {1, 0, 0},
	} {
		ref, coder := t.normal(width, float64(row.size)), t.normal(width, float64(row.size*row.noise))
		for index, value := range ref {
			coder[index] += row.factor * value
		}
		for _, c := range t.CompareRows(t.tensor(1, width, ref), t.tensor(1, width, coder), true) {
			unit := max(float64(row.size)*float64(row.size), 1e-100)
			note(t, 1-c.Cosine())
			note(t, c.Product/unit, c.RefSquare/unit, c.CoderSquare/unit)
			note(t, c.SquaredError/unit)
		}
	}
	ref, coder := t.random(3, 70), t.random(3, 67)
	t.set(ref, 0, 9, math.Inf(1))
	t.set(coder, 1, 9, math.NaN())
	for _, c := range t.CompareRows(ref.Columns(3, 67), coder, true) {
		note(t, c.Product, c.RefSquare, c.CoderSquare, c.SquaredError)
	}
}})
