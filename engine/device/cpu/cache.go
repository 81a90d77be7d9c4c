package cpu

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/kernels/tiles"
)

// The dense cache and the paged one must cut their sums at the same positions.
var _ [device.PagePositions]struct{} = [paging.ChunkTokens]struct{}{}

// kvCache holds keys and values already packed for the tiles.
type kvCache struct {
	w     *workspace
	shape *device.Causal
	heads [][]page // [key-value head][page]
}

// page is packed keys, [positions, KeySize], and values, [ValueSize, positions].
type page struct{ keys, values *tiles.Panel }

func (w *workspace) NewKVCache(shape *device.Causal) device.KVCache {
	return &kvCache{w, shape, make([][]page, shape.KeyValueHeads)}
}

func (c *kvCache) Grow(length int) (bytes int) {
	newPanel := func(rows, columns int) *tiles.Panel {
		panel := new(tiles.Panel)
		bytes += 4 * tiles.PanelWords(tiles.Kind{}, rows, columns)
		if !c.w.Idle() {
			panel.Adopt(make([]float32, tiles.PanelWords(tiles.Kind{}, rows, columns)))
			panel.Reset(tiles.Kind{}, rows, columns)
		}
		return panel
	}
	for len(c.heads[0])*device.PagePositions < length {
		for head := range c.heads {
			keys := newPanel(device.PagePositions, c.shape.KeySize)
			values := newPanel(c.shape.ValueSize, device.PagePositions)
			c.heads[head] = append(c.heads[head], page{keys, values})
		}
	}
	return bytes
}

// Copy shares the full pages, which never change.
func (c *kvCache) Copy(length int) device.KVCache {
	other, open := &kvCache{w: c.w, shape: c.shape}, length/device.PagePositions
	for _, pages := range c.heads {
		pages = slices.Clone(pages)
		if open < len(pages) {
			pages[open] = page{pages[open].keys.Copy(), pages[open].values.Copy()}
		}
		other.heads = append(other.heads, pages)
	}
	return other
}

// store packs a batch's keys and values into its sequences' caches.
func (w *workspace) store(batch *device.Batch, c *attention) {
	w.eachToken(batch, func(_ *thread, s segment, offset int) {
		keys, values := rowOf(c.Keys.Tensor, s.Start+offset), rowOf(c.Values.Tensor, s.Start+offset)
		position := s.Earlier + offset
		for head, pages := range c.Caches[s.number].(*kvCache).heads {
			p := pages[position/device.PagePositions]
			p.keys.SetRow(position%device.PagePositions, keys[head*c.KeySize:])
			p.values.SetColumn(position%device.PagePositions, values[head*c.ValueSize:])
		}
	})
}

func (w *workspace) Page(heads [][]*paging.Head, caches []device.KVCache, length int) {
	type piece struct{ cache, head int }
	var pieces []piece
	for cache := range caches {
		for head := range heads[cache] {
			pieces = append(pieces, piece{cache, head})
		}
	}
	w.each(len(pieces), func(worker *thread, index int) {
		at := pieces[index]
		c := caches[at.cache].(*kvCache)
		both := worker.scratch(c.shape.KeySize + c.shape.ValueSize)
		key, value := both[:c.shape.KeySize], both[c.shape.KeySize:]
		for position := range length {
			p := c.heads[at.head][position/device.PagePositions]
			p.keys.Row(position%device.PagePositions, key)
			p.values.Column(position%device.PagePositions, value)
			heads[at.cache][at.head].Append(key, value, &worker.Paging)
		}
	})
}

// AttendPaged takes one position after another, so that a batch gives what single steps would.
func (w *workspace) AttendPaged(batch *device.Batch, arguments device.Attention, heads [][]*paging.Head) {
	defer w.Release(w.Mark())
	c := &attention{Attention: arguments, sinks: w.decoded(arguments.Sinks)}
	group := c.Heads / c.KeyValueHeads
	w.each(len(batch.Segments)*c.KeyValueHeads, func(worker *thread, piece int) {
		s, number := batch.Segments[piece/c.KeyValueHeads], piece%c.KeyValueHeads
		head := heads[piece/c.KeyValueHeads][number]
		softmax := func(query int, scores []float32, count int) float32 {
			return c.softmax(seen{scores, 0, count}, seen{}, c.sink(number*group+query))
		}
		for row := s.Start; row < s.Start+s.Length; row++ {
			key := rowOf(c.Keys.Tensor, row)[number*c.KeySize:]
			value := rowOf(c.Values.Tensor, row)[number*c.ValueSize:]
			head.Append(key, value, &worker.Paging)
			queries := part(rowOf(c.Queries, row), number, group*c.KeySize)
			head.Attend(queries, queries, softmax, &worker.Paging)
		}
	})
}
