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
	saved  map[any]device.Tensor // by a pointer into the block that saved it
	kept   []device.Tensor       // the same, in the order in which they were made; not of a Cache
	// cache is set for a Cache's two states, which have no parent and are filled again and again.
	cache *Cache
}

// room makes the place where a block saves [rows, width] values under a key.
func (s *State) room(w *device.Workspace, key any, rows, width int) {
	if s.cache == nil {
		s.saved[key] = w.Kept(rows, width)
		s.kept = append(s.kept, s.saved[key])
	} else if s.saved[key].Rows != rows {
		s.cache.bytes -= 4 * s.saved[key].Rows * width
		s.saved[key] = s.cache.tensor(w, rows, width)
	}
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

// history is a batch's rows of one tensor, together with all earlier rows of their sequences.
type history struct {
	device.Tensor
	key any
}

// keep saves the rows of each segment that will be continued.
func (b *Batch) keep(w *device.Workspace, key any, values device.Tensor) history {
	if b.cached() {
		for _, segment := range b.Segments {
			segment.Next.cache.growRows(w, key, segment.Next.length, values.Width)
		}
		b.eachToken(w, func(_ *device.Worker, segment Segment, offset int) {
			copy(segment.Next.cache.row(key, segment.Past.Length()+offset), values.Row(segment.Start+offset))
		})
		return history{values, key}
	}
	for _, segment := range b.Segments {
		if segment.Next != nil {
			segment.Next.room(w, key, segment.Length, values.Width)
		}
	}
	w.For(len(b.Segments), func(_ *device.Worker, index int) {
		if segment := b.Segments[index]; segment.Next != nil {
			copy(segment.Next.saved[key].Values, values.Values[segment.Start*values.Width:])
		}
	})
	return history{values, key}
}

// rows returns a function that gives a sequence's row at a position. Positions must not go down.
func (h history) rows(segment Segment) func(position int) []float32 {
	if past := segment.Past; past != nil && past.cache != nil {
		return func(position int) []float32 { return past.cache.row(h.key, position) }
	}
	pieces := []device.Tensor{{Values: h.Values[segment.Start*h.Width:], Rows: segment.Length, Width: h.Width}}
	for state := segment.Past; state != nil; state = state.parent {
		pieces = append(pieces, state.saved[h.key])
	}
	slices.Reverse(pieces)
	start := 0
	return func(position int) []float32 {
		for position >= start+pieces[0].Rows {
			start, pieces = start+pieces[0].Rows, pieces[1:]
		}
		return pieces[0].Row(position - start)
	}
}

// recent is a batch's rows of one tensor, together with the few that came before each segment.
type recent struct {
	device.Tensor
	key any
}

// keepRecent saves the last rows of each sequence that will be continued.
func (b *Batch) keepRecent(w *device.Workspace, key any, values device.Tensor, rows int) recent {
	r := recent{values, key}
	for _, segment := range b.Segments {
		if segment.Next != nil {
			segment.Next.room(w, key, min(rows, segment.Next.length), values.Width)
		}
	}
	w.For(len(b.Segments), func(_ *device.Worker, index int) {
		if segment := b.Segments[index]; segment.Next != nil {
			kept := segment.Next.saved[key]
			for row := range kept.Rows {
				copy(kept.Row(row), r.row(segment, segment.Length-kept.Rows+row))
			}
		}
	})
	return r
}

// row returns the row at an offset from a segment's start, or nil before the start of its sequence.
func (r recent) row(segment Segment, offset int) []float32 {
	switch {
	case offset >= 0:
		return r.Row(segment.Start + offset)
	case segment.Past.Length()+offset < 0:
		return nil
	}
	kept := segment.Past.saved[r.key]
	return kept.Row(kept.Rows + offset)
}
