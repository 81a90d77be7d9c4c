package cpu

import (
	"unsafe"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// bitsOf shows a row of Select's result as what it is.
func bitsOf(visible device.Tensor, token int) []int32 {
	return unsafe.Slice((*int32)(unsafe.Pointer(&rowOf(visible, token)[0])), visible.Width)
}

// indexerRun is one call of Select.
type indexerRun struct {
	device.Selection
	visible   device.Tensor
	normalise func(target, values []float32)
	angles    func(target []float32, position int)
}

func (w *workspace) Select(visible device.Tensor, batch *device.Batch, selection device.Selection) {
	defer w.Release(w.Mark())
	r := indexerRun{selection, visible, w.normaliser(selection.KeyNorm), w.angles(selection.Rope)}
	w.expectWorkerBytes(4 * (batch.Longest()/r.Pool + tiles.RowStep) * (r.Keys.Width + r.Heads + 2))
	spans := spansOf(batch)
	w.each(len(spans), func(worker *thread, piece int) { r.span(worker, spans[piece]) })
}

func (r *indexerRun) span(worker *thread, s span) {
	if s.end/r.Pool > r.Budget {
		r.packKeys(worker, s)
	}
	for position := s.first; position < s.end; position++ {
		token, groups := s.Start+position-s.Earlier, (position+1)/r.Pool
		bits := bitsOf(r.visible, token)
		for word := range bits {
			bits[word] = -1
		}
		if groups <= r.Budget {
			continue
		}
		scores, spare := r.score(worker, token, groups)
		copy(spare, scores)
		threshold, equal := nthLargest(spare, r.Budget), r.Budget
		for _, score := range scores {
			if score > threshold {
				equal--
			}
		}
		for group, score := range scores {
			if score == threshold {
				equal--
			}
			if score < threshold || score == threshold && equal < 0 {
				for hidden := group * r.Pool; hidden < (group+1)*r.Pool; hidden++ {
					bits[hidden/32] &^= 1 << (hidden % 32)
				}
			}
		}
		if !finite(scores) {
			clear(bits) // attention turns an empty row into NaN, which is then traced
		}
	}
}

// packKeys fills the worker's panel with [groups, key size].
func (r *indexerRun) packKeys(worker *thread, s span) {
	groups, row := s.end/r.Pool, s.rows(&r.Keys)
	panel, band := &worker.Panels[0], &worker.Stage.Band
	panel.Reset(tiles.Kind{}, groups, r.Keys.Width)
	band.Reset(tiles.Kind{}, r.Keys.Width)
	for group := range groups {
		key := band.Floats(group % tiles.StripRows)
		clear(key)
		for member := range r.Pool {
			vector.AddScaled(key, row(group*r.Pool+member), 1/float32(r.Pool))
		}
		r.normalise(key, key)
		if r.Rope != nil {
			angles := worker.scratch(2 * len(r.Rope.Frequencies))
			r.angles(angles, group*r.Pool)
			turn(key, angles)
		}
		if group%tiles.StripRows == tiles.StripRows-1 || group == groups-1 {
			panel.Pack(group/tiles.StripRows*tiles.StripRows, band)
		}
	}
}

// score returns a token's score for each group, and spare scratch of the same length.
func (r *indexerRun) score(worker *thread, token, groups int) (scores, spare []float32) {
	padded := device.Pieces(groups, tiles.RowStep) * tiles.RowStep
	scratch := worker.scratch((r.Heads + 2) * padded)
	queries := tiles.Input{Floats: rowOf(r.Queries, token), Stride: r.Keys.Width}
	worker.Panels[0].MultiplyRegion(
		&tiles.Product{Count: r.Heads, Input: queries, Output: scratch, Stride: padded},
		tiles.Region{Rows: padded, Columns: r.Keys.Width})
	scores = part(scratch, r.Heads, padded)[:groups]
	clear(scores)
	for head := range r.Heads {
		weight := float32(1)
		if r.Weights.Rows > 0 {
			weight = rowOf(r.Weights, token)[head]
		}
		vector.Clamp(part(scratch, head, padded), 0, infinity)
		vector.AddScaled(scores, part(scratch, head, padded), weight)
	}
	return scores, part(scratch, r.Heads+1, padded)[:groups]
}

// nthLargest returns the value that is nth from the top, counted from 1. It reorders values.
func nthLargest(values []float32, nth int) float32 {
	for {
		pivot, above, below := values[len(values)/2], 0, len(values)
		for index := 0; index < below; {
			switch value := values[index]; {
			case value > pivot:
				values[index], values[above] = values[above], value
				above, index = above+1, index+1
			case value < pivot:
				below--
				values[index], values[below] = values[below], value
			default:
				index++
			}
		}
		switch {
		case nth <= above:
			values = values[:above]
		case nth > below:
			values, nth = values[below:], nth-below
		default:
			return pivot
		}
	}
}
