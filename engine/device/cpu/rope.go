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
	w.eachRow(len(batch.Tokens), func(worker *thread, row int) {
		for index := range all {
			h := &all[index]
			values := rowOf(h.Values, row)
			normalisers[index](values, values)
			// Clipping an infinity would hide a fault.
			if h.Clip != 0 && !math.IsInf(vector.SumSquares(values), 0) {
				vector.Clamp(values, -h.Clip, h.Clip)
			}
			if t := h.Temperature; t.Strength != 0 {
				periods := (int(batch.Positions[row]) + t.Offset) / t.Period
				vector.Scale(values, float32(1+t.Strength*math.Log1p(float64(periods))))
			}
			if rope == nil || h.Size == 0 {
				continue
			}
			angles := anglesOf(row)
			if h.TurnBack {
				angles = opposite(worker.scratch(len(angles)), angles)
			}
			for start := h.TurnFrom; start < len(values); start += h.Size {
				turn(rope, values[start:], angles)
			}
		}
	})
}

// tabulate works out the angles in scratch, and returns a function that gives those of a batch's row.
func (w *workspace) tabulate(r *device.Rope, batch *device.Batch) func(row int) []float32 {
	if r == nil {
		return nil
	}
	short := w.tabulateOne(r, batch)
	if r.Long == nil {
		return short
	}
	long := w.tabulateOne(r.Long, batch)
	return func(row int) []float32 {
		if batch.Segments[batch.SegmentOf(row)].Reach > r.ShortContext {
			return long(row)
		}
		return short(row)
	}
}

func (w *workspace) tabulateOne(r *device.Rope, batch *device.Batch) func(row int) []float32 {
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

// opposite sets target to the angles with their sines negated.
func opposite(target, angles []float32) []float32 {
	copy(target, angles)
	vector.Scale(target[len(target)/2:], -1)
	return target
}

func turn(rope *device.Rope, head, angles []float32) {
	pairs := len(angles) / 2
	if !rope.Neighbours {
		vector.Rotate(head[:pairs], head[pairs:], angles, angles[pairs:])
		return
	}
	for pair, cosine := range angles[:pairs] {
		x, y, sine := head[2*pair], head[2*pair+1], angles[pairs+pair]
		head[2*pair], head[2*pair+1] = x*cosine-y*sine, y*cosine+x*sine
	}
}
