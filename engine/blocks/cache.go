package blocks

import (
	"time"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/kernels/tiles"
)

// PagePositions is the number of positions by which a Cache grows.
const PagePositions = 256

// Cache is the state of one sequence that goes on for long. Unlike a State it grows in place, so it
// branches only by Copy, and attention finds its keys and values already packed. The zero Cache is empty.
type Cache struct {
	// Blocks read the present state and fill the other, and then the two swap.
	states  [2]State
	present int
	rows    map[any][]device.Tensor    // histories, in pages
	pages   map[*Causal][][]page       // [key-value head][page]
	packed  map[*Causal][]*paging.Head // in place of pages: see Page
	bytes   int

	// Timed, if set, is told how long each layer took to store and attend, in a batch that begins with this cache.
	Timed func(*Causal, time.Duration)
}

// page is packed keys, [positions, KeySize], and values, [ValueSize, positions].
type page struct{ keys, values *tiles.Panel }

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
	c.rows, c.pages, c.packed = map[any][]device.Tensor{}, map[*Causal][][]page{}, map[*Causal][]*paging.Head{}
	for index := range c.states {
		c.states[index].cache, c.states[index].saved = c, map[any]device.Tensor{}
	}
}

// Extend appends a segment that continues a cache. A batch takes either these or those of Add.
func (b *Batch) Extend(tokens []int32, c *Cache) {
	c.start()
	past, next := &c.states[c.present], &c.states[1-c.present]
	next.length, c.present = past.length+len(tokens), 1-c.present
	if past.length == 0 {
		past = nil
	}
	b.Add(tokens, past, false)
	b.Segments[len(b.Segments)-1].Next = next
}

func (b *Batch) cached() bool { return b.Segments[0].Next != nil && b.Segments[0].Next.cache != nil }

func (c *Cache) tensor(w *device.Workspace, rows, width int) device.Tensor {
	tensor := device.Tensor{Rows: rows, Width: width}
	if c.bytes += 4 * rows * width; !w.Idle() {
		tensor.Values = make([]float32, rows*width)
	}
	return tensor
}

// growRows makes room for a history of a length.
func (c *Cache) growRows(w *device.Workspace, key any, length, width int) {
	for len(c.rows[key])*PagePositions < length {
		c.rows[key] = append(c.rows[key], c.tensor(w, PagePositions, width))
	}
}

func (c *Cache) row(key any, position int) []float32 {
	return c.rows[key][position/PagePositions].Row(position % PagePositions)
}

// growPages makes room for packed keys and values of a length.
func (c *Cache) growPages(w *device.Workspace, shape *Causal, length int) {
	panel := func(rows, columns int) *tiles.Panel {
		panel := new(tiles.Panel)
		if panel.Adopt(c.tensor(w, 1, tiles.PanelWords(tiles.Kind{}, rows, columns)).Values); !w.Idle() {
			panel.Reset(tiles.Kind{}, rows, columns)
		}
		return panel
	}
	if c.pages[shape] == nil {
		c.pages[shape] = make([][]page, shape.KeyValueHeads)
	}
	for heads := c.pages[shape]; len(heads[0])*PagePositions < length; {
		for head := range heads {
			heads[head] = append(heads[head], page{panel(PagePositions, shape.KeySize), panel(shape.ValueSize, PagePositions)})
		}
	}
}

// store packs a batch's keys and values into its sequences' caches.
func (c *Causal) store(w *device.Workspace, batch *Batch, keys, values device.Tensor) {
	for _, segment := range batch.Segments {
		segment.Next.cache.growPages(w, c, segment.Next.length)
	}
	batch.eachToken(w, func(_ *device.Worker, segment Segment, offset int) {
		row, position := segment.Start+offset, segment.Past.Length()+offset
		for head, pages := range segment.Next.cache.pages[c] {
			pages[position/PagePositions].keys.SetRow(position%PagePositions, keys.Row(row)[head*c.KeySize:])
			pages[position/PagePositions].values.SetColumn(position%PagePositions, values.Row(row)[head*c.ValueSize:])
		}
	})
}
