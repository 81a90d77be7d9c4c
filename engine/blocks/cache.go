package blocks

import (
	"slices"
	"time"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
)

// Cache is the state of one sequence that goes on for long. Unlike a State it grows in place, so it
// branches only by Copy, and attention finds its keys and values already packed. The zero Cache is empty.
type Cache struct {
	// Blocks read the present state and fill the other, and then the two swap.
	states  [2]State
	present int
	rows    map[any][]device.Tensor // histories, in pages
	dense   map[*device.Causal]device.KVCache
	paged   map[*device.Causal][]*paging.Head // in place of dense: see Page
	bytes   int

	// Reach is the number of tokens that it is about to be given: see device.Segment. Once a sequence passes its
	// network's ShortContext, it must start again in a new cache.
	Reach int
	// Timed, if set, is told how long each layer took to store and attend, in a batch that begins with this cache.
	Timed func(*device.Causal, time.Duration)
}

// Length is the number of tokens seen.
func (c *Cache) Length() int { return c.states[c.present].length }

// Bytes is the cache's memory; after a rehearsal, what it would have been.
func (c *Cache) Bytes() int { return c.bytes }

// Pretend sets the length of an empty cache, for a rehearsal.
func (c *Cache) Pretend(length int) { c.states[c.present].length = length }

func (c *Cache) start() {
	if c.rows != nil {
		return
	}
	c.rows = map[any][]device.Tensor{}
	c.dense = map[*device.Causal]device.KVCache{}
	c.paged = map[*device.Causal][]*paging.Head{}
	for index := range c.states {
		c.states[index].cache, c.states[index].saved = c, map[any]device.Tensor{}
	}
}

// appendRows grows a history, and adds to a list the transfers that put rows there from a position on.
func (c *Cache) appendRows(
	dev device.Device, transfers []device.Transfer, key any, position int, rows device.Tensor,
) []device.Transfer {
	for len(c.rows[key])*device.PagePositions < position+rows.Rows {
		c.rows[key] = append(c.rows[key], dev.Owned(device.PagePositions, rows.Width))
		c.bytes += 4 * device.PagePositions * rows.Width
	}
	for done := 0; done < rows.Rows; {
		page, within := c.rows[key][(position+done)/device.PagePositions], (position+done)%device.PagePositions
		count := min(rows.Rows-done, page.Rows-within)
		transfer := device.Transfer{Target: page.Slice(within, count), Source: rows.Slice(done, count)}
		transfers = append(transfers, transfer)
		done += count
	}
	return transfers
}

// keysAndValues returns one layer's dense cache.
func (c *Cache) keysAndValues(dev device.Device, shape *device.Causal) device.KVCache {
	if c.dense[shape] == nil {
		c.dense[shape] = dev.NewKVCache(shape)
	}
	return c.dense[shape]
}

// attendCached adds a batch's keys and values to its sequences' caches, and attends. Either all of a batch's caches
// have the layer paged, in which case output is the queries, or none has.
func (b *Batch) attendCached(dev device.Device, output device.Tensor, attention device.Attention) {
	first, shape, start := b.Next[0].cache, attention.Causal, time.Now()
	if first.paged[shape] == nil {
		attention.Caches = make([]device.KVCache, len(b.Next))
		for index, next := range b.Next {
			attention.Caches[index] = next.cache.keysAndValues(dev, shape)
			next.cache.bytes += attention.Caches[index].Grow(next.length)
		}
		dev.Attend(output, &b.Batch, attention)
	} else {
		heads := make([][]*paging.Head, len(b.Next))
		for index, next := range b.Next {
			heads[index] = next.cache.paged[shape]
		}
		dev.AttendPaged(&b.Batch, attention, heads)
	}
	if first.Timed != nil {
		first.Timed(shape, time.Since(start))
	}
}

// Copy returns a cache that goes its own way from here. They share their full pages, which never change.
func (c *Cache) Copy(dev device.Device) *Cache {
	clone := func(source device.Tensor) device.Tensor {
		target := dev.Owned(source.Rows, source.Width)
		dev.Copy(device.Transfer{Target: target, Source: source})
		return target
	}
	other := &Cache{present: c.present, bytes: c.bytes, Reach: c.Reach}
	other.start()
	for index := range c.states {
		other.states[index].length = c.states[index].length
		for key, tensor := range c.states[index].saved {
			other.states[index].saved[key] = clone(tensor)
		}
	}
	open := c.Length() / device.PagePositions
	for key, pages := range c.rows {
		other.rows[key] = slices.Clone(pages)
		if open < len(pages) {
			other.rows[key][open] = clone(pages[open])
		}
	}
	for shape, dense := range c.dense {
		other.dense[shape] = dense.Copy(c.Length())
	}
	for shape, heads := range c.paged {
		for _, head := range heads {
			other.paged[shape] = append(other.paged[shape], head.Copy())
		}
	}
	return other
}
