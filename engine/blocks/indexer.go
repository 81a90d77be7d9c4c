package blocks

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// Indexer makes attention sparse. It scores groups of Pool earlier tokens as
// Σ over heads of weight × max(0, query·key), and lets a token see the best Budget groups, and the
// incomplete one that it is in. Ties go to the earlier group.
type Indexer struct {
	Heads, Pool, Budget int
	Query, Key          device.Linear
	HeadWeights         device.Linear // optional; without it, all are 1
	QueryNorm, KeyNorm  Norm          // a group's key is the norm of its tokens' mean
	Rope                *Rope         // optional; a group has its first token's position
}

// visibility has a bit for each position that each token of a batch may see. With none, all are seen.
type visibility struct {
	bits  []int32
	words int // for each token
}

func (v visibility) of(token int) []int32 { return v.bits[token*v.words:][:v.words] }

// choose returns what each token may see, in scratch. Keys come from input, and queries from source.
func (x *Indexer) choose(w *device.Workspace, batch *Batch, input, source device.Tensor) visibility {
	if x == nil {
		return visibility{}
	}
	keys := batch.keep(w, x, w.Apply(x.Key, input))
	if batch.Longest()/x.Pool <= x.Budget {
		return visibility{}
	}
	visible := visibility{words: device.Pieces(batch.Longest(), 32)}
	visible.bits = w.Indices(input.Rows * visible.words)

	defer w.Release(w.Mark())
	run := indexerRun{Indexer: x, keys: keys, queries: w.Apply(x.Query, source), visible: visible}
	if x.HeadWeights.Weights != nil {
		run.weights = w.Apply(x.HeadWeights, input)
	}
	x.QueryNorm.apply(w, run.queries)
	turn := x.Rope.load(w, batch)
	w.EachRow(input.Rows, func(_ *device.Worker, row int) {
		for head := range x.Heads {
			turn(run.queries.Row(row)[head*keys.Width:], row)
		}
	})
	run.normalise, run.angles = x.KeyNorm.load(w), x.Rope.angles(w)
	w.ExpectWorkerBytes(4 * (batch.Longest()/x.Pool + tiles.RowStep) * (keys.Width + x.Heads + 2))
	spans := batch.spans(1)
	w.For(len(spans), func(worker *device.Worker, piece int) { run.span(worker, spans[piece]) })
	return visible
}

type indexerRun struct {
	*Indexer
	keys             history
	queries, weights device.Tensor
	visible          visibility
	normalise        func(target, values []float32)
	angles           func(target []float32, position int)
}

func (r *indexerRun) span(worker *device.Worker, s span) {
	if s.end/r.Pool > r.Budget {
		r.packKeys(worker, s)
	}
	for position := s.first; position < s.end; position++ {
		token, groups := s.segment.Start+position-s.segment.Past.Length(), (position+1)/r.Pool
		bits := r.visible.of(token)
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
		if total := vector.SumSquares(scores); total-total != 0 {
			clear(bits) // attention turns an empty row into NaN, which is then traced
		}
	}
}

// packKeys fills the worker's panel with [groups, key size].
func (r *indexerRun) packKeys(worker *device.Worker, s span) {
	groups, panel, band, row := s.end/r.Pool, &worker.Panels[0], &worker.Stage.Band, r.keys.rows(s.segment)
	panel.Reset(tiles.Kind{}, groups, r.keys.Width)
	band.Reset(tiles.Kind{}, r.keys.Width)
	for group := range groups {
		key := band.Floats(group % tiles.StripRows)
		clear(key)
		for member := range r.Pool {
			vector.AddScaled(key, row(group*r.Pool+member), 1/float32(r.Pool))
		}
		r.normalise(key, key)
		if r.Rope != nil {
			angles := worker.Floats(2 * len(r.Rope.Frequencies))
			r.angles(angles, group*r.Pool)
			r.Rope.turn(key, angles)
		}
		if group%tiles.StripRows == tiles.StripRows-1 || group == groups-1 {
			panel.Pack(group/tiles.StripRows*tiles.StripRows, band)
		}
	}
}

// score returns a token's score for each group, and spare scratch of the same length.
func (r *indexerRun) score(worker *device.Worker, token, groups int) (scores, spare []float32) {
	padded := device.Pieces(groups, tiles.RowStep) * tiles.RowStep
	scratch := device.Tensor{Values: worker.Floats((r.Heads + 2) * padded), Width: padded}
	worker.Panels[0].MultiplyRegion(
		&tiles.Product{Count: r.Heads, Input: tiles.Input{Floats: r.queries.Row(token), Stride: r.keys.Width}, Output: scratch.Values, Stride: padded},
		tiles.Region{Rows: padded, Columns: r.keys.Width})
	scores = scratch.Row(r.Heads)[:groups]
	clear(scores)
	for head := range r.Heads {
		weight := float32(1)
		if r.weights.Values != nil {
			weight = r.weights.Row(token)[head]
		}
		vector.Clamp(scratch.Row(head), 0, infinity)
		vector.AddScaled(scores, scratch.Row(head), weight)
	}
	return scores, scratch.Row(r.Heads + 1)[:groups]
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
