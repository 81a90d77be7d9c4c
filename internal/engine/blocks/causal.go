package blocks

import (
	"cmp"
	"math"
	"slices"

	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/tiles"
	"github.com/moeval/moeval/internal/kernels/vector"
)

// Causal is softmax(Scale × queries·keys) × values over the positions up to each query's own.
type Causal struct {
	Heads, KeyValueHeads int
	KeySize, ValueSize   int // of one head
	Scale                float32
	Window               int // positions seen, the query's own included; 0 for all
}

const (
	// spanPositions are the queries of one piece of work, which packs its keys and values once.
	spanPositions = 512
	// blockQueries, counting each head of a group, have their scores in memory together.
	blockQueries = 8 * tiles.Tokens
)

// span is the queries at positions first to end of a segment, for one key-value head.
type span struct {
	segment          Segment
	head, first, end int
}

// attend writes [tokens, Heads × ValueSize] to output, which may be queries if the shapes agree.
func (c *Causal) attend(w *compute.Workspace, batch *Batch, queries, keys, values, output compute.Tensor) {
	batch.save(w, &c.KeySize, keys)
	batch.save(w, &c.ValueSize, values)
	w.ExpectWorkerBytes(4 * (batch.Longest() + tiles.RowStep) * (c.KeySize + c.ValueSize + tiles.RowStep + blockQueries))

	var spans []span
	for _, segment := range batch.Segments {
		start := segment.Past.Length()
		for head := range c.KeyValueHeads {
			for first := start; first < start+segment.Length; first += spanPositions {
				spans = append(spans, span{segment, head, first, min(first+spanPositions, start+segment.Length)})
			}
		}
	}
	// The costliest first: that evens out the workers, and sizes their buffers once.
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.end, a.end) })
	w.For(len(spans), func(worker *compute.Worker, piece int) {
		s := spans[piece]
		base := c.firstSeen(s.first)
		c.pack(worker, s, base, keys, values)
		step := max(blockQueries/(c.Heads/c.KeyValueHeads), 1)
		for first := s.first; first < s.end; first += step {
			c.attendBlock(worker, span{s.segment, s.head, first, min(first+step, s.end)}, base, queries, output)
		}
	})
}

func (c *Causal) firstSeen(position int) int {
	if c.Window == 0 {
		return 0
	}
	return max(position+1-c.Window, 0)
}

// pack fills the worker's panels from position base on: keys as [positions, KeySize], and values as
// [ValueSize, positions].
func (c *Causal) pack(worker *compute.Worker, s span, base int, keys, values compute.Tensor) {
	keyPanel, valuePanel, band := &worker.Panels[0], &worker.Panels[1], &worker.Stage.Band
	keyPanel.Reset(tiles.Kind{}, s.end-base, c.KeySize)
	valuePanel.Reset(tiles.Kind{}, c.ValueSize, s.end-base)
	band.Reset(tiles.Kind{}, c.KeySize)
	s.segment.history(&c.KeySize, keys).each(base, s.end, func(position int, row []float32) {
		inStrip := (position - base) % tiles.StripRows
		copy(band.Floats(inStrip), row[s.head*c.KeySize:])
		if inStrip == tiles.StripRows-1 || position == s.end-1 {
			keyPanel.Pack(position-base-inStrip, band)
		}
	})
	s.segment.history(&c.ValueSize, values).each(base, s.end, func(position int, row []float32) {
		valuePanel.SetColumn(position-base, row[s.head*c.ValueSize:])
	})
}

func (c *Causal) attendBlock(worker *compute.Worker, s span, base int, queries, output compute.Tensor) {
	group := c.Heads / c.KeyValueHeads
	count := (s.end - s.first) * group
	// Queries and outputs are addressed as rows of one head each.
	rows := worker.Indices(count)
	for index := range rows {
		token := s.segment.Start + s.first + index/group - s.segment.Past.Length()
		rows[index] = int32(token*c.Heads + s.head*group + index%group)
	}
	// The block's keys, counted from base. Tiles take whole steps of them; the excess is masked.
	firstKey := (c.firstSeen(s.first) - base) / tiles.RowStep * tiles.RowStep
	seen := s.end - base - firstKey
	padded := compute.Pieces(seen, tiles.RowStep) * tiles.RowStep
	stride := padded + 16 // keeps the rows out of each other's cache sets
	scratch := worker.Floats(count * (stride + 1))
	scores, factors := scratch[:count*stride], scratch[count*stride:]

	worker.Panels[0].MultiplyRegion(
		&tiles.Product{Count: count, Input: tiles.Input{Floats: queries.Values, Stride: c.KeySize}, InputRows: rows, Output: scores, Stride: stride},
		tiles.Region{FirstRow: firstKey, Rows: padded, Columns: c.KeySize})
	for index := range rows {
		position := s.first + index/group
		factors[index] = c.softmax(scores[index*stride:][:padded], c.firstSeen(position)-base-firstKey, position+1-base-firstKey)
	}
	worker.Panels[1].MultiplyRegion(
		&tiles.Product{
			Count: count, Input: tiles.Input{Floats: scores, Stride: stride}, Factors: factors,
			Output: output.Values, OutputRows: rows, Stride: c.ValueSize,
		},
		tiles.Region{Rows: c.ValueSize, FirstColumn: firstKey, Columns: seen})
}

// softmax turns scores[first:end] into weights and the rest into zeros. It returns the factor that
// makes the weights sum to 1.
func (c *Causal) softmax(scores []float32, first, end int) float32 {
	// Filling up to a whole vector with scores that weigh nothing is quicker than a scalar remainder.
	whole := scores[first:min(first+compute.Pieces(end-first, 16)*16, len(scores))]
	for index := end - first; index < len(whole); index++ {
		whole[index] = -math.MaxFloat32
	}
	sum := vector.Exponentiate(whole, vector.Largest(whole), c.Scale)
	clear(scores[:first])
	clear(scores[end:])
	return 1 / sum
}
