package cpu

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// segment is one of a batch's, with its number there.
type segment struct {
	device.Segment
	number int
}

// eachToken visits every token on all workers, by its segment and its offset there.
func (w *workspace) eachToken(batch *device.Batch, visit func(worker *thread, s segment, offset int)) {
	w.eachRow(len(batch.Tokens), func(worker *thread, row int) {
		number := batch.SegmentOf(row)
		visit(worker, segment{batch.Segments[number], number}, row-batch.Segments[number].Start)
	})
}

// rows returns a function that gives the sequence's row at a position. Positions must not go down.
func (s segment) rows(h *device.History) func(position int) []float32 {
	piece, start := 0, 0
	return func(position int) []float32 {
		if position >= s.Earlier {
			return rowOf(h.Tensor, s.Start+position-s.Earlier)
		}
		pieces := h.Earlier[s.number]
		for position >= start+pieces[piece].Rows {
			start += pieces[piece].Rows
			piece++
		}
		return rowOf(pieces[piece], position-start)
	}
}

// recentRow returns the row at an offset from the segment's start, or nil before the start of its sequence.
func (s segment) recentRow(r *device.Recent, offset int) []float32 {
	switch {
	case offset >= 0:
		return rowOf(r.Tensor, s.Start+offset)
	case s.Earlier+offset < 0:
		return nil
	}
	earlier := r.Earlier[s.number]
	return rowOf(earlier, earlier.Rows+offset)
}

// span is the positions first to end of a segment, for one head.
type span struct {
	segment
	head, first, end int
}

// part returns up to count of its positions, from first on.
func (s span) part(first, count int) span {
	return span{s.segment, s.head, first, min(first+count, s.end)}
}

// spanPositions are the queries of one piece of work, which packs its keys once.
const spanPositions = 128

// spansOf cuts a batch into pieces of work, the costliest first: that evens out the workers, and
// sizes their buffers once.
func spansOf(batch *device.Batch) (spans []span) {
	for number, s := range batch.Segments {
		whole := span{segment{s, number}, 0, s.Earlier, s.Earlier + s.Length}
		for first := whole.first; first < whole.end; first += spanPositions {
			spans = append(spans, whole.part(first, spanPositions))
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.end, a.end) })
	return spans
}
