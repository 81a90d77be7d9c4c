package blocks

import (
	"slices"
	"time"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
)

// The dense cache and the paged one must cut their sums at the same positions.
var _ [PagePositions]struct{} = [paging.ChunkTokens]struct{}{}

// Pageable returns the layer's attention if its cache can be paged for sequences of up to a length: if it keeps a
// key and a value for every position and head, and reads them all.
func (l *Layer) Pageable(length int) *Attention {
	if a, ok := l.Mixer.(*Attention); ok && (a.Window == 0 || a.Window >= length) && (a.Indexer == nil || length/a.Indexer.Pool <= a.Indexer.Budget) {
		return a
	}
	return nil
}

// Copy returns a cache that goes its own way from here. They share their full pages, which no longer change.
func (c *Cache) Copy() *Cache {
	other := &Cache{present: c.present, bytes: c.bytes}
	other.start()
	for index := range c.states {
		other.states[index].length = c.states[index].length
		for key, tensor := range c.states[index].saved {
			tensor.Values = slices.Clone(tensor.Values)
			other.states[index].saved[key] = tensor
		}
	}
	open := c.Length() / PagePositions
	for key, pages := range c.rows {
		if other.rows[key] = slices.Clone(pages); open < len(pages) {
			other.rows[key][open].Values = slices.Clone(pages[open].Values)
		}
	}
	for shape, heads := range c.pages {
		for _, pages := range heads {
			if pages = slices.Clone(pages); open < len(pages) {
				pages[open] = page{pages[open].keys.Copy(), pages[open].values.Copy()}
			}
			other.pages[shape] = append(other.pages[shape], pages)
		}
	}
	for shape, heads := range c.packed {
		for _, head := range heads {
			other.packed[shape] = append(other.packed[shape], head.Copy())
		}
	}
	return other
}

// Page moves some layers' keys and values into packed pages. prepare, which may be nil, is shown each head before it
// is filled.
func (c *Cache) Page(w *device.Workspace, network *Network, layers []int, settings *paging.Settings, prepare func(index int, head *paging.Head)) {
	type move struct {
		head  *paging.Head
		shape *Causal
		dense []page
	}
	var moves []move
	c.start()
	for _, layer := range layers {
		shape := &network.Layers[layer].Mixer.(*Attention).Causal
		for number := range shape.KeyValueHeads {
			m := move{shape: shape, head: paging.NewHead(settings, paging.Place{
				Layer: layer, Layers: len(network.Layers), Head: number, Heads: shape.KeyValueHeads, KeySize: shape.KeySize, ValueSize: shape.ValueSize,
			}, c.Length())}
			if c.pages[shape] != nil {
				m.dense = c.pages[shape][number]
			}
			if prepare != nil {
				prepare(len(moves), m.head)
			}
			moves, c.packed[shape] = append(moves, m), append(c.packed[shape], m.head)
		}
		delete(c.pages, shape)
	}
	w.For(len(moves), func(worker *device.Worker, index int) {
		m := moves[index]
		both := worker.Floats(m.shape.KeySize + m.shape.ValueSize)
		key, value := both[:m.shape.KeySize], both[m.shape.KeySize:]
		for position := range c.Length() {
			p := m.dense[position/PagePositions]
			p.keys.Row(position%PagePositions, key)
			p.values.Column(position%PagePositions, value)
			m.head.Append(key, value, &worker.Paging)
		}
	})
}

// Heads returns the packed heads of some layers; none if the cache is dense.
func (c *Cache) Heads(network *Network, layers []int) (heads []*paging.Head) {
	for _, layer := range layers {
		heads = append(heads, c.packed[&network.Layers[layer].Mixer.(*Attention).Causal]...)
	}
	return heads
}

// attendCached stores a batch's keys and values in its sequences' caches, and replaces the queries by attention's
// outputs. Either all of a batch's caches have the layer packed, or none has.
func (c *Causal) attendCached(w *device.Workspace, batch *Batch, queries, keys, values device.Tensor, seen attended) {
	first, start := batch.Segments[0].Next.cache, time.Now()
	if first.packed[c] == nil {
		c.store(w, batch, keys, values)
		c.attend(w, batch, queries, seen, queries)
	} else {
		c.attendPacked(w, batch, queries, keys, values, seen.sinks)
	}
	if first.Timed != nil {
		first.Timed(c, time.Since(start))
	}
}

// attendPacked takes one position after another, so that a batch gives what single steps would.
func (c *Causal) attendPacked(w *device.Workspace, batch *Batch, queries, keys, values device.Tensor, sinks []float32) {
	group := c.Heads / c.KeyValueHeads
	w.For(len(batch.Segments)*c.KeyValueHeads, func(worker *device.Worker, piece int) {
		segment, number := batch.Segments[piece/c.KeyValueHeads], piece%c.KeyValueHeads
		head := segment.Next.cache.packed[c][number]
		softmax := func(query int, scores []float32, count int) float32 {
			if sinks != nil {
				return c.softmax(scores, 0, count, sinks[number*group+query])
			}
			return c.softmax(scores, 0, count, nothing)
		}
		for row := segment.Start; row < segment.Start+segment.Length; row++ {
			head.Append(keys.Row(row)[number*c.KeySize:], values.Row(row)[number*c.ValueSize:], &worker.Paging)
			own := queries.Row(row)[number*group*c.KeySize:][:group*c.KeySize]
			head.Attend(own, own, softmax, &worker.Paging)
		}
	})
}
