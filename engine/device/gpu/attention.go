//go:build gpu

package gpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// The limits of attention.comp.
const (
	attentionQueries   = 32 // of a tile
	attentionKeys      = 64 // of a block
	attentionValueSize = 256
)

func continues(segment device.Segment) bool { return segment.Earlier > 0 }

func (w *workspace) Attend(output device.Tensor, batch *device.Batch, a device.Attention) {
	hasPast := a.Caches != nil || slices.ContainsFunc(batch.Segments, continues)
	if hasPast || a.PooledTokens > 0 || a.ValueSize > attentionValueSize {
		defer w.fallBack("Attend", &output, &a)()
		w.host.Attend(output, batch, a)
		return
	}
	defer w.Release(w.Mark())
	entries, works := queryTiles(batch, a.Causal)
	sinks, tiles := w.small(a.Sinks), table(w, len(works), queryTileWords, entries)
	visibleWordsByHead := 0
	if a.VisibleByHead {
		visibleWordsByHead = a.Visible.Width / a.KeyValueHeads
	}

	// A piece is one tile for one key-value head.
	pieces := len(works) * a.KeyValueHeads
	for first, end := 0, 0; first < pieces && !w.Idle(); first = end {
		work := works[first/a.KeyValueHeads]
		for end = first + 1; end < pieces && work+works[end/a.KeyValueHeads] <= w.mostWork(); end++ {
			work += works[end/a.KeyValueHeads]
		}
		w.run(dispatch{
			shader: "attention", groups: linear(end - first), work: work,
			tensors: []binding{
				writes(output), reads(a.Queries), reads(a.Keys.Tensor), reads(a.SharedKeys.Tensor),
				reads(a.Values.Tensor), reads(sinks), reads(a.Visible), reads(tiles),
			},
			push: []any{
				first, end - first, a.KeyValueHeads, a.Heads / a.KeyValueHeads,
				a.KeySize, a.KeySize - a.SharedKeys.Width, a.ValueSize, a.Window, a.Chunk,
				a.Sinks != nil, a.Visible.Rows > 0, visibleWordsByHead, a.Scale,
			},
		})
	}
}

const queryTileWords = 3

// queryTiles returns the shader's table, and each tile's work for one key-value head. A segment's last queries see the
// most keys, so they go first.
func queryTiles(batch *device.Batch, shape *device.Causal) (entries []int32, works []float64) {
	const softmaxWork = 64 // for each score
	group := shape.Heads / shape.KeyValueHeads
	for _, s := range batch.Segments {
		for tile := device.Pieces(s.Length*group, attentionQueries) - 1; tile >= 0; tile-- {
			first := tile * attentionQueries
			keys := device.Pieces(first+attentionQueries, group) - shape.FirstSeen(first/group)
			scores := attentionQueries * attentionKeys * device.Pieces(keys, attentionKeys)
			entries = append(entries, int32(s.Start), int32(s.Length), int32(first))
			works = append(works, float64(scores*(shape.KeySize+shape.ValueSize+softmaxWork)))
		}
	}
	return entries, works
}

// attention draws the inputs for so many rows. All heads share the last values of their keys, if shared is not 0.
func (t *trial) attention(rows int, shape device.Causal, shared int) device.Attention {
	a := device.Attention{Causal: &shape, Queries: t.random(rows, shape.Heads*shape.KeySize)}
	a.Keys.Tensor = t.random(rows, shape.KeyValueHeads*(shape.KeySize-shared))
	a.Values.Tensor = t.random(rows, shape.KeyValueHeads*shape.ValueSize)
	if shared > 0 {
		a.SharedKeys.Tensor = t.random(rows, shared)
	}
	return a
}

var _ = register(check{name: "Attend", tolerance: 2e-5, run: func(t *trial) {
	batch, rows := batchOfSegments(device.Segment{Length: 3}, device.Segment{Length: 70}), 73
	grouped := t.attention(rows, device.Causal{Heads: 6, KeyValueHeads: 2, KeySize: 10, ValueSize: 10, Scale: 0.5}, 0)
	t.Attend(grouped.Queries, batch, grouped)
	t.keep(grouped.Queries)

	shape := device.Causal{Heads: 1, KeyValueHeads: 1, KeySize: 39, ValueSize: 201, Scale: 0.2, Window: 41}
	latent, output := t.attention(rows, shape, 6), t.Tensor(rows, shape.ValueSize)
	latent.Sinks = t.matrix("F32", 1, 1)
	t.Attend(output, batch, latent)
	t.keep(output)

	t.set(latent.Queries, 1, 4, math.NaN())
	t.set(latent.Keys.Tensor, 70, 4, math.NaN())
	t.Attend(output, batch, latent)
	t.keep(output)
}})
