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
	keys := batch.Longest()/r.Pool + tiles.RowStep
	if r.ByHead {
		keys = batch.Longest() + tiles.RowStep
	}
	w.expectWorkerBytes(4 * keys * (r.Keys.Width + r.Heads + 2))
	spans := spansOf(batch)
	w.each(len(spans), func(worker *thread, piece int) { r.span(worker, spans[piece]) })
}

// groups is the number of them among which the last of so many tokens chooses.
func (r *indexerRun) groups(tokens int) int {
	if r.ByHead {
		return device.Pieces(tokens, r.Pool)
	}
	return tokens / r.Pool
}

func (r *indexerRun) span(worker *thread, s span) {
	if r.groups(s.end) > r.Budget {
		r.packKeys(worker, s)
	}
	for position := s.first; position < s.end; position++ {
		token, groups := s.Start+position-s.Earlier, r.groups(position+1)
		bits := bitsOf(r.visible, token)
		for word := range bits {
			bits[word] = -1
		}
		switch {
		case groups <= r.Budget:
		case r.ByHead:
			r.chooseByHead(worker, bits, token, position+1)
		default:
			scores, spare := r.score(worker, token, groups)
			r.keepBest(bits, scores, spare, r.Budget)
		}
	}
}

// keepBest clears the bits of all but the best count groups. spare is as long as scores.
func (r *indexerRun) keepBest(bits []int32, scores, spare []float32, count int) {
	if !finite(scores) {
		clear(bits) // attention turns an empty row into NaN, which is then traced
		return
	}
	threshold, equal := infinity, count
	if count > 0 {
		copy(spare, scores)
		threshold = nthLargest(spare, count)
	}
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
			for hidden := group * r.Pool; hidden < min((group+1)*r.Pool, 32*len(bits)); hidden++ {
				bits[hidden/32] &^= 1 << (hidden % 32)
			}
		}
	}
}

// chooseByHead lets each head of a token choose among so many positions.
func (r *indexerRun) chooseByHead(worker *thread, bits []int32, token, positions int) {
	products, padded := r.multiply(worker, token, positions)
	rivals, words := r.groups(positions)-r.Local, len(bits)/r.Heads
	scores, spare := part(products, r.Heads, padded)[:rivals], part(products, r.Heads+1, padded)[:rivals]
	for head := range r.Heads {
		own := part(products, head, padded)[:positions]
		for group := range scores {
			scores[group] = vector.Largest(own[group*r.Pool : min((group+1)*r.Pool, positions)])
		}
		scores[0] += 0 * float32(vector.SumSquares(own)) // Largest passes over a NaN
		r.keepBest(bits[head*words:][:words], scores, spare, r.Budget-r.Local)
	}
}

// packKeys fills the worker's panel with [keys, key size]: a key for each group, or ByHead for each token.
func (r *indexerRun) packKeys(worker *thread, s span) {
	pool, row := r.Pool, s.rows(&r.Keys)
	if r.ByHead {
		pool = 1
	}
	groups, panel, band := s.end/pool, &worker.Panels[0], &worker.Stage.Band
	panel.Reset(tiles.Kind{}, groups, r.Keys.Width)
	band.Reset(tiles.Kind{}, r.Keys.Width)
	for group := range groups {
		key := band.Floats(group % tiles.StripRows)
		if r.Pooled || pool == 1 {
			copy(key, row((group+1)*pool-1))
		} else {
			clear(key)
			for member := range pool {
				vector.AddScaled(key, row(group*pool+member), 1/float32(pool))
			}
		}
		r.normalise(key, key)
		if r.Rope != nil {
			angles := worker.scratch(2 * len(r.Rope.Frequencies))
			r.angles(angles, group*pool)
			turn(r.Rope, key, angles)
		}
		if group%tiles.StripRows == tiles.StripRows-1 || group == groups-1 {
			panel.Pack(group/tiles.StripRows*tiles.StripRows, band)
		}
	}
}

// multiply returns a token's products with the first keys, as [Heads, padded], followed by two spare rows.
func (r *indexerRun) multiply(worker *thread, token, keys int) (products []float32, padded int) {
	padded = device.Pieces(keys, tiles.RowStep) * tiles.RowStep
	products = worker.scratch((r.Heads + 2) * padded)
	queries := tiles.Input{Floats: rowOf(r.Queries, token), Stride: r.Keys.Width}
	worker.Panels[0].MultiplyRegion(
		&tiles.Product{Count: r.Heads, Input: queries, Output: products, Stride: padded},
		tiles.Region{Rows: padded, Columns: r.Keys.Width})
	return products, padded
}

// score returns a token's score for each group, and spare scratch of the same length.
func (r *indexerRun) score(worker *thread, token, groups int) (scores, spare []float32) {
	scratch, padded := r.multiply(worker, token, groups)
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
