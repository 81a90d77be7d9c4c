package blocks

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// State is what the blocks remember of a sequence. It holds one segment's part and points to the
// rest, and is never changed once filled, so any number of continuations may share it.
type State struct {
	parent *State
	length int
	reach  int                   // see device.Segment
	saved  map[any]device.Tensor // by a pointer into the block that saved it
	kept   []device.Tensor       // the same, in the order in which they were made; not of a Cache
	// cache is set for a Cache's two states, which have no parent and are filled again and again.
	cache *Cache
}

// room returns a new place where a block saves [rows, width] values under a key.
func (s *State) room(dev device.Device, key any, rows, width int) device.Tensor {
	if s.cache == nil {
		s.saved[key] = dev.Kept(rows, width)
		s.kept = append(s.kept, s.saved[key])
	} else if s.saved[key].Rows != rows {
		s.cache.bytes += 4 * (rows - s.saved[key].Rows) * width
		s.saved[key] = dev.Owned(rows, width)
	}
	return s.saved[key]
}

// Tensors returns all that one segment's state holds; nothing for nil.
func (s *State) Tensors() []device.Tensor {
	if s == nil {
		return nil
	}
	return s.kept
}

// Length is the number of tokens seen; 0 for nil.
func (s *State) Length() int {
	if s == nil {
		return 0
	}
	return s.length
}

// history returns all the rows that were saved under a key, in pieces from the sequence's start.
func (s *State) history(key any) (pieces []device.Tensor) {
	if s != nil && s.cache != nil {
		return s.cache.rows[key]
	}
	for ; s != nil; s = s.parent {
		pieces = append(pieces, s.saved[key])
	}
	slices.Reverse(pieces)
	return pieces
}

// keep saves the rows of each segment that will be continued, and returns them with all the earlier ones.
func (b *Batch) keep(dev device.Device, key any, values device.Tensor) device.History {
	history := device.History{Tensor: values, Earlier: make([][]device.Tensor, len(b.Segments))}
	var transfers []device.Transfer
	for index, segment := range b.Segments {
		history.Earlier[index] = b.past[index].history(key)
		rows, next := values.Slice(segment.Start, segment.Length), b.Next[index]
		if b.cached() {
			transfers = next.cache.appendRows(dev, transfers, key, segment.Earlier, rows)
		} else if next != nil {
			room := next.room(dev, key, rows.Rows, rows.Width)
			transfers = append(transfers, device.Transfer{Target: room, Source: rows})
		}
	}
	dev.Copy(transfers...)
	return history
}

// earlier returns what each segment's past has saved under a key; nil if none has a past.
func (b *Batch) earlier(key any) []device.Tensor {
	if !b.continues() {
		return nil
	}
	saved := make([]device.Tensor, len(b.past))
	for index, past := range b.past {
		if past != nil {
			saved[index] = past.saved[key]
		}
	}
	return saved
}

// keepRecent saves the last count rows of each sequence that will be continued.
func (b *Batch) keepRecent(dev device.Device, key any, values device.Recent, count int) {
	var transfers []device.Transfer
	for index, segment := range b.Segments {
		next := b.Next[index]
		if next == nil {
			continue
		}
		kept := next.room(dev, key, min(count, next.length), values.Width)
		fresh := min(kept.Rows, segment.Length)
		old := kept.Rows - fresh
		if old > 0 {
			earlier := values.Earlier[index]
			rows := earlier.Slice(earlier.Rows-old, old)
			transfers = append(transfers, device.Transfer{Target: kept.Slice(0, old), Source: rows})
		}
		rows := values.Slice(segment.Start+segment.Length-fresh, fresh)
		transfers = append(transfers, device.Transfer{Target: kept.Slice(old, fresh), Source: rows})
	}
	dev.Copy(transfers...)
}

// convolved pairs a convolution with its input, and saves the rows of that which later tokens will reach.
func (b *Batch) convolved(dev device.Device, c *device.Convolution, values device.Tensor) device.Convolved {
	return device.Convolved{Convolution: *c, Input: b.recent(dev, c, values, (c.Taps.Columns-1)*c.Dilation)}
}

// recent returns values with the count rows before each segment, and saves those that will come before the next.
func (b *Batch) recent(dev device.Device, key any, values device.Tensor, count int) device.Recent {
	recent := device.Recent{Tensor: values, Earlier: b.earlier(key)}
	b.keepRecent(dev, key, recent, count)
	return recent
}

// recurrentStates returns a recurrence's states of [heads, size] before each segment, and room for those after it.
func (b *Batch) recurrentStates(dev device.Device, key any, heads, size int) (before, after []device.Tensor) {
	before, after = b.earlier(key), make([]device.Tensor, len(b.Next))
	for index, next := range b.Next {
		if next != nil {
			after[index] = next.room(dev, key, heads, size)
		}
	}
	return before, after
}
