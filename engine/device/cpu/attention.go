package cpu

import (
	"math"
	"math/bits"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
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
	w.expectWorkerBytes(4 * (batch.Longest() + 2*tiles.RowStep) * max(blockQueries, c.Heads/c.KeyValueHeads))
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
				run.packed = w.newPackedHead(c, run.span)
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

// newPackedHead takes scratch for the keys and values that a span sees: keys as [positions, KeySize], and values as
// [ValueSize, positions].
func (w *workspace) newPackedHead(c *attention, s span) packedHead {
	newPanel := func(rows, columns int) *tiles.Panel {
		panel, memory := new(tiles.Panel), take[float32](&w.arena, tiles.PanelWords(tiles.Kind{}, rows, columns))
		if !w.Idle() {
			panel.Adopt(memory)
			panel.Reset(tiles.Kind{}, rows, columns)
		}
		return panel
	}
	base := c.firstSeen(s.first)
	only := page{newPanel(s.end-base, c.KeySize), newPanel(c.ValueSize, s.end-base)}
	return packedHead{[]page{only}, base, math.MaxInt32}
}

// attendRound packs some heads, unless they come from a cache, and lets their queries attend.
func (w *workspace) attendRound(c *attention, round []headRun) {
	if w.Idle() {
		return
	}
	var packs, queries []headRun
	step := max(blockQueries/(c.Heads/c.KeyValueHeads), 1)
	for _, run := range round {
		for first := run.packed.base; first < run.end && c.Caches == nil; first += packPositions {
			packs = append(packs, headRun{run.part(first, packPositions), run.packed})
		}
		// The last positions see the most keys, so they go first.
		for index := device.Pieces(run.Length, pieceBlocks*step) - 1; index >= 0; index-- {
			queries = append(queries, headRun{run.part(run.first+index*pieceBlocks*step, pieceBlocks*step), run.packed})
		}
	}
	w.each(len(packs), func(worker *thread, index int) { c.pack(worker, packs[index]) })
	w.each(len(queries), func(worker *thread, index int) {
		run := queries[index]
		for first := run.first; first < run.end; first += step {
			c.attendBlock(worker, run.part(first, step), run.packed)
		}
	})
}

func (c *attention) firstSeen(position int) int {
	if c.Window == 0 {
		return 0
	}
	return max(position+1-c.Window, 0)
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

func (c *attention) attendBlock(worker *thread, s span, packed packedHead) {
	group, base := c.Heads/c.KeyValueHeads, packed.base
	count := (s.end - s.first) * group
	// Queries and outputs are addressed as rows of one head each.
	rows := worker.integers(count)
	for index := range rows {
		token := s.Start + s.first + index/group - s.Earlier
		rows[index] = int32(token*c.Heads + s.head*group + index%group)
	}
	// The block's keys, counted from base. Tiles take whole steps of them; the excess is masked.
	firstKey := (c.firstSeen(s.first) - base) / tiles.RowStep * tiles.RowStep
	keys := s.end - base - firstKey
	padded := device.Pieces(keys, tiles.RowStep) * tiles.RowStep
	stride := padded + 16 // softmax may fill one more vector, and the rows stay out of each other's cache sets
	scratch := worker.scratch(count * (stride + 1))
	scores, factors := scratch[:count*stride], scratch[count*stride:]

	packed.each(firstKey, padded, func(p page, first, count, done int) {
		product := tiles.Product{
			Count: len(rows), Input: tiles.Input{Floats: floats(c.Queries), Stride: c.KeySize}, InputRows: rows,
			Output: scores[done:], Stride: stride,
		}
		p.keys.MultiplyRegion(&product, tiles.Region{FirstRow: first, Rows: count, Columns: c.KeySize})
	})
	for index, row := range rows {
		position, own := s.first+index/group, part(scores, index, stride)
		sink := c.sink(int(row) % c.Heads)
		// No model has both an indexer and a window, so the scores start at position 0.
		if c.Visible.Rows > 0 && !hide(own[:position+1], bitsOf(c.Visible, int(row)/c.Heads)) {
			sink = float32(math.NaN())
		}
		factors[index] = c.softmax(own, c.firstSeen(position)-base-firstKey, position+1-base-firstKey, sink)
	}
	packed.each(firstKey, keys, func(p page, first, count, done int) {
		product := tiles.Product{
			Count: len(rows), Input: tiles.Input{Floats: scores[done:], Stride: stride}, Factors: factors,
			Output: floats(c.output), OutputRows: rows, Stride: c.ValueSize, Accumulate: done > 0,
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

// nothing is a score that gets no weight.
const nothing = -math.MaxFloat32

func (c *attention) sink(head int) float32 {
	if c.sinks == nil {
		return nothing
	}
	return c.sinks[head]
}

// hide takes the weight from the positions whose bits are clear. It reports whether any are left.
func hide(scores []float32, visible []int32) (left bool) {
	for word := 0; 32*word < len(scores); word++ {
		left = left || visible[word] != 0
		for hidden := ^uint32(visible[word]); hidden != 0; hidden &= hidden - 1 {
			if position := 32*word + bits.TrailingZeros32(hidden); position < len(scores) {
				scores[position] = nothing
			}
		}
	}
	return left
}

// softmax turns scores[first:end] into weights and the rest into zeros. It returns the factor that
// makes the weights, and the sink's, sum to 1.
func (c *attention) softmax(scores []float32, first, end int, sink float32) float32 {
	// Filling up to a whole vector is quicker than a scalar remainder.
	whole := scores[first:][:device.Pieces(end-first, 16)*16]
	for index := end - first; index < len(whole); index++ {
		whole[index] = nothing
	}
	top := vector.Largest(whole)
	sum := vector.Exponentiate(whole, top, c.Scale)
	if sink != nothing {
		sum += float32(math.Exp(float64(sink - top*c.Scale)))
	}
	clear(scores[:first])
	clear(scores[end:])
	return 1 / sum
}
