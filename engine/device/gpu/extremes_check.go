//go:build gpu

package gpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// These checks are of what drivers differ in most: NaNs, infinities and the ends of the range of floats.

var _ = register(slices.Concat(
	inBothForms("products of extreme magnitudes", extremeProducts),
	inBothForms("products that are not finite", faultyProducts),
	inBothForms("gates that are not finite", faultyGates),
	inBothForms("logits that are not finite", faultyHeads),
)...)

var notFinite = []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))}

// extremeProducts has operands that float16 can hold only once they are scaled.
func extremeProducts(t *trial) {
	const columns = 70
	var values []float32
	for _, deviation := range []float64{1e6, 1e-6, 1, 0, 1e20, 1e-20} {
		values = append(values, t.normal(columns, deviation)...)
	}
	input := t.tensor(len(values)/columns, columns, values)
	for _, deviation := range []float64{1, 1e7, 1e-9} {
		weights := matrixOf("F32", 20, columns, t.normal(20*columns, deviation))
		t.keepRows(device.Linear{Weights: weights}.Apply(t, input))
	}
}

// faultyProducts has each fault in an input and in a weight.
func faultyProducts(t *trial) {
	values, weights := t.normal(5*33, 1), t.normal(6*33, 1)
	for row, fault := range notFinite {
		values[row*33+32], weights[(row+1)*33] = fault, fault
	}
	t.keep(device.Linear{Weights: matrixOf("F32", 6, 33, weights)}.Apply(t, t.tensor(5, 33, values)))
}

// faultyGates has an infinity that a bounded activation must not hide.
func faultyGates(t *trial) {
	network, bias := t.experts(1, 5, 4, 1, 1).Networks[0], []float32{0, 0, notFinite[1], 0}
	network.Gate.Bias = matrixOf("F32", 1, 4, bias)
	for kind := range device.SquaredReLU {
		sums := t.random(2, 5)
		activation := device.Activation{Kind: kind, GateBound: 1, ValueBound: 1, Sharpness: 1}
		t.AddGated(sums, t.random(2, 5), &network, activation, device.Tensor{})
		t.keep(sums)
	}
}

// faultyHeads has faults that must show in their own model's figures, and in no other's.
func faultyHeads(t *trial) {
	const ids = bandIDs + 40
	for _, fault := range notFinite {
		for _, id := range []int{3, ids - 1} {
			values := t.wholeNumbers(ids)
			sound := t.headOf(ids, 1, slices.Clone(values))
			values[id] = fault
			damaged := t.headOf(ids, 1, values)
			capped := damaged
			capped.Cap = 5
			for _, pair := range [][]device.Head{{sound, damaged}, {damaged, sound}, {sound, capped}} {
				for _, tally := range t.CompareHeads(pair[0], pair[1:], []int32{0}, []int32{0}, nil) {
					note(t, tally.KLD(), tally.Ref.LogProbability(0), tally.Coder.LogProbability(0))
				}
			}
		}
	}
}

// keepRows makes each row a result, so that it is judged by its own size.
func (t *trial) keepRows(values device.Tensor) {
	for row := range values.Rows {
		t.keep(values.Slice(row, 1))
	}
}

// headOf has so many ids, and its logits for row r are column r of the values.
func (t *trial) headOf(ids, rows int, values []float32) device.Head {
	identity := make([]float32, rows*rows)
	for row := range rows {
		identity[row*rows+row] = 1
	}
	weights := matrixOf("F32", ids, rows, values)
	return device.Head{Weights: weights, Scale: 1, Hidden: t.tensor(rows, rows, identity), Vocabulary: ids}
}

// wholeNumbers draws logits that are often equal, and that float16 holds.
func (t *trial) wholeNumbers(count int) []float32 {
	values := t.normal(count, 2)
	for index, value := range values {
		values[index] = float32(math.Round(float64(value)))
	}
	return values
}
