package cpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

// blockQueries, counting each head of a group, have their scores in memory together.
const blockQueries = 8 * tiles.Tokens

// attention is one call of Attend.
type attention struct {
	device.Attention
	output device.Tensor
	sinks  []float32
}

// headRun is one key-value head of one segment, with its keys and values packed for all workers to read.
type headRun struct {
	span
	packed packedHead
	pooled packedHead // has a position for each complete group; no pages if there is none
}

const (
	// roundBytes of packed keys and values for each worker are made between two barriers, or one head's if that is
	// more.
	roundBytes = 2 << 20
	// packPositions are packed in one piece of work, and pieceBlocks of queries attend in one.
	packPositions = 256
	pieceBlocks   = 4
)

func (w *workspace) Attend(output device.Tensor, batch *device.Batch, arguments device.Attention) {
	defer w.Release(w.Mark())
	c := &attention{arguments, output, w.decoded(arguments.Sinks)}
	keys := batch.Longest() + 2*tiles.RowStep
	if c.PooledTokens > 0 {
		keys += batch.Longest()/c.PooledTokens + 2*tiles.RowStep
	}
	w.expectWorkerBytes(4 * keys * max(blockQueries, c.Heads/c.KeyValueHeads))
	if c.Caches != nil {
		w.store(batch, c)
	}
	var round []headRun
	start := w.Mark()
	for number, s := range batch.Segments {
		for head := range c.KeyValueHeads {
			run := headRun{span: span{segment{s, number}, head, s.Earlier, s.Earlier + s.Length}}
			if c.Caches != nil {
				run.packed = packedHead{c.Caches[number].(*kvCache).heads[head], 0, device.PagePositions}
			} else {
				run.packed = w.newPackedHead(c, c.FirstSeen(run.first), run.end)
			}
			if c.PooledTokens > 0 && run.end >= c.PooledTokens {
				run.pooled = w.newPackedHead(c, 0, run.end/c.PooledTokens)
			}
			round = append(round, run)
			if w.Mark().Scratch-start.Scratch >= roundBytes*len(w.workers) {
				w.attendRound(c, round)
				round = round[:0]
				w.Release(start)
			}
		}
	}
	w.attendRound(c, round)
}

// newPackedHead takes scratch for the keys and values from base to end: keys as [positions, KeySize], and values as
// [ValueSize, positions].
func (w *workspace) newPackedHead(c *attention, base, end int) packedHead {
	newPanel := func(rows, columns int) *tiles.Panel {
		panel, memory := new(tiles.Panel), take[float32](&w.arena, tiles.PanelWords(tiles.Kind{}, rows, columns))
		if !w.Idle() {
			panel.Adopt(memory)
			panel.Reset(tiles.Kind{}, rows, columns)
		}
		return panel
	}
	only := page{newPanel(end-base, c.KeySize), newPanel(c.ValueSize, end-base)}
	return packedHead{[]page{only}, base, math.MaxInt32}
}

// attendRound packs some heads, unless they come from a cache, and lets their queries attend.
func (w *workspace) attendRound(c *attention, round []headRun) {
	if w.Idle() {
		return
	}
	var packs, pooledPacks, queries []headRun
	step := max(blockQueries/(c.Heads/c.KeyValueHeads), 1)
	for _, run := range round {
		for first := run.packed.base; first < run.end && c.Caches == nil; first += packPositions {
			packs = append(packs, run.over(first, packPositions))
		}
		for first := 0; run.pooled.pages != nil && first < run.end; first += packPositions * c.PooledTokens {
			pooledPacks = append(pooledPacks, run.over(first, packPositions*c.PooledTokens))
		}
		// The last positions see the most keys, so they go first.
		for index := device.Pieces(run.Length, pieceBlocks*step) - 1; index >= 0; index-- {
			queries = append(queries, run.over(run.first+index*pieceBlocks*step, pieceBlocks*step))
		}
	}
	w.each(len(packs), func(worker *thread, index int) { c.pack(worker, packs[index]) })
	w.each(len(pooledPacks), func(_ *thread, index int) { c.packPooled(pooledPacks[index]) })
	w.each(len(queries), func(worker *thread, index int) {
		run := queries[index]
		for first := run.first; first < run.end; first += step {
			c.attendBlock(worker, run.over(first, step))
		}
	})
}

// over returns the same head over up to count positions, from first on.
func (r headRun) over(first, count int) headRun {
	r.span = r.part(first, count)
	return r
}

// packPooled fills the pooled panels with the groups that end within a span, which starts where a group does.
func (c *attention) packPooled(s headRun) {
	only, row := s.pooled.pages[0], s.rows(&c.Pooled)
	for group := s.first / c.PooledTokens; group < s.end/c.PooledTokens; group++ {
		pooled := row((group+1)*c.PooledTokens - 1)
		only.keys.SetRow(group, pooled)
		only.values.SetColumn(group, pooled)
	}
}

// pack fills a head's panels at a span's positions, which start a whole number of strips after the base.
func (c *attention) pack(worker *thread, s headRun) {
	keyPanel, valuePanel, base := s.packed.pages[0].keys, s.packed.pages[0].values, s.packed.base
	band := &worker.Stage.Band
	band.Reset(tiles.Kind{}, c.KeySize)
	key, value, shared := s.rows(&c.Keys), s.rows(&c.Values), s.rows(&c.SharedKeys)
	own := c.KeySize - c.SharedKeys.Width
	for position := s.first; position < s.end; position++ {
		inStrip := (position - base) % tiles.StripRows
		copy(band.Floats(inStrip)[:own], key(position)[s.head*own:])
		if own < c.KeySize {
			copy(band.Floats(inStrip)[own:], shared(position))
		}
		if inStrip == tiles.StripRows-1 || position == s.end-1 {
			keyPanel.Pack(position-base-inStrip, band)
		}
		valuePanel.SetColumn(position-base, value(position)[s.head*c.ValueSize:])
	}
}

// scored is a block's scores for the positions first to first+count of a packed head, counted from its base.
type scored struct {
	packedHead
	first, count int
	scores       []float32 // [queries, stride]
}

// padded is the count in the whole steps that tiles take. The excess is masked.
func (s *scored) padded() int { return device.Pieces(s.count, tiles.RowStep) * tiles.RowStep }

// stride leaves room for softmax to fill one more vector, and keeps the rows out of each other's cache sets.
func (s *scored) stride() int { return s.padded() + 16 }

func (c *attention) attendBlock(worker *thread, s headRun) {
	group, base := c.Heads/c.KeyValueHeads, s.packed.base
	count := (s.end - s.first) * group
	// Queries and outputs are addressed as rows of one head each.
	rows := worker.integers(count)
	for index := range rows {
		token := s.Start + s.first + index/group - s.Earlier
		rows[index] = int32(token*c.Heads + s.head*group + index%group)
	}
	firstKey := (c.FirstSeen(s.first) - base) / tiles.RowStep * tiles.RowStep
	own, pooled := scored{s.packed, firstKey, s.end - base - firstKey, nil}, scored{packedHead: s.pooled}
	if c.PooledTokens > 0 {
		pooled.count = s.end / c.PooledTokens
	}
	scratch := worker.scratch(count * (own.stride() + pooled.stride() + 1))
	factors := scratch[:count]
	own.scores, pooled.scores = scratch[count:], scratch[count*(1+own.stride()):]

	c.multiplyKeys(&own, rows)
	c.multiplyKeys(&pooled, rows)
	for index, row := range rows {
		position, sink := s.first+index/group, c.sink(int(row)%c.Heads)
		near := seen{part(own.scores, index, own.stride()), c.FirstSeen(position) - base - firstKey, 0}
		near.end = position + 1 - base - firstKey
		var far seen
		if pooled.count > 0 {
			far = seen{part(pooled.scores, index, pooled.stride()), 0, (position + 1) / c.PooledTokens}
		}
		if c.Visible.Rows > 0 && !c.hide(near, far, int(row)/c.Heads, s.head) {
			sink = float32(math.NaN())
		}
		factors[index] = c.softmax(near, far, sink)
	}
	c.multiplyValues(&own, rows, factors, false)
	c.multiplyValues(&pooled, rows, factors, true)
}

func (c *attention) multiplyKeys(s *scored, rows []int32) {
	s.each(s.first, s.padded(), func(p page, first, count, done int) {
		product := tiles.Product{
			Count: len(rows), Input: tiles.Input{Floats: floats(c.Queries), Stride: c.KeySize}, InputRows: rows,
			Output: s.scores[done:], Stride: s.stride(),
		}
		p.keys.MultiplyRegion(&product, tiles.Region{FirstRow: first, Rows: count, Columns: c.KeySize})
	})
}

func (c *attention) multiplyValues(s *scored, rows []int32, factors []float32, accumulate bool) {
	s.each(s.first, s.count, func(p page, first, count, done int) {
		product := tiles.Product{
			Count: len(rows), Input: tiles.Input{Floats: s.scores[done:], Stride: s.stride()}, Factors: factors,
			Output: floats(c.output), OutputRows: rows, Stride: c.ValueSize, Accumulate: accumulate || done > 0,
		}
		p.values.MultiplyRegion(&product, tiles.Region{Rows: c.ValueSize, FirstColumn: first, Columns: count})
	})
}

// packedHead is one head's keys and values from position base on, in pages of a size.
type packedHead struct {
	pages      []page
	base, size int
}

// each visits the positions first to first+count, counted from base, a page at a time. done is how many
// came before.
func (h packedHead) each(first, count int, visit func(p page, first, count, done int)) {
	for done := 0; done < count; {
		within := (first + done) % h.size
		part := min(count-done, h.size-within)
		visit(h.pages[(first+done)/h.size], within, part, done)
		done += part
	}
}
