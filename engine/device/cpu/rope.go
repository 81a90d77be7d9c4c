package cpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

func (w *workspace) PrepareHeads(batch *device.Batch, rope *device.Rope, all ...device.Heads) {
	defer w.Release(w.Mark())
	normalisers := make([]func(target, values []float32), len(all))
	for index := range all {
		normalisers[index] = w.normaliser(all[index].Norm)
	}
	anglesOf := w.tabulate(rope, batch)
	w.eachRow(len(batch.Tokens), func(_ *thread, row int) {
		for index := range all {
			h := &all[index]
			values := rowOf(h.Values, row)
			normalisers[index](values, values)
			// Clipping an infinity would hide a fault.
			if h.Clip != 0 && !math.IsInf(vector.SumSquares(values), 0) {
				vector.Clamp(values, -h.Clip, h.Clip)
			}
			if rope == nil || h.Size == 0 {
				continue
			}
			angles := anglesOf(row)
			for start := h.TurnFrom; start < len(values); start += h.Size {
				turn(values[start:], angles)
			}
		}
	})
}

// tabulate works out the angles in scratch, and returns a function that gives those of a batch's row.
func (w *workspace) tabulate(r *device.Rope, batch *device.Batch) func(row int) []float32 {
	if r == nil {
		return nil
	}
	// Many sequences share their positions; a few tokens of long ones do not.
	entries := len(batch.Tokens)
	entry := func(row int) int { return row }
	position := func(row int) int { return int(batch.Positions[row]) }
	if longest := batch.Longest(); longest <= entries {
		entries, entry, position = longest, position, entry
	}
	table, angles := w.Tensor(entries, 2*len(r.Frequencies)), w.angles(r)
	w.eachRow(entries, func(_ *thread, index int) { angles(rowOf(table, index), position(index)) })
	return func(row int) []float32 { return rowOf(table, entry(row)) }
}

// angles returns a function that sets target to a position's cosines and then its sines.
func (w *workspace) angles(r *device.Rope) func(target []float32, position int) {
	if r == nil {
		return nil
	}
	divisors := w.decoded(r.Divisors)
	return func(target []float32, position int) {
		for pair, frequency := range r.Frequencies {
			if divisors != nil {
				frequency /= float64(divisors[pair])
			}
			// Models are trained and served with the angle rounded to float32.
			sine, cosine := math.Sincos(float64(float32(position) * float32(frequency)))
			target[pair], target[len(r.Frequencies)+pair] = float32(cosine*r.Magnitude), float32(sine*r.Magnitude)
		}
	}
}

func turn(head, angles []float32) {
	pairs := len(angles) / 2
	vector.Rotate(head[:pairs], head[pairs:], angles, angles[pairs:])
}
