package blocks

import (
	"slices"

	"github.com/moeval/moeval/internal/engine/compute"
)

// Batch is the tokens that pass through one model together, as rows of its activations.
type Batch struct {
	Tokens   []int32
	Segments []Segment
	// Routed, if set, is shown each mixture's choice of experts before they run.
	Routed func(Routing)

	positions []int32
}

// Segment is consecutive tokens of one sequence.
type Segment struct {
	Start, Length int    // rows of the batch
	Past          *State // what came before, or nil at the start of a sequence
	Next          *State // filled in as the layers run, or nil if the sequence ends here
}

// Add appends a segment. If keep is set, it returns the state from which the sequence can go on.
func (b *Batch) Add(tokens []int32, past *State, keep bool) *State {
	segment := Segment{Start: len(b.Tokens), Length: len(tokens), Past: past}
	if keep {
		segment.Next = &State{parent: past, length: past.Length() + len(tokens), saved: map[any]compute.Tensor{}}
	}
	for index := range tokens {
		b.positions = append(b.positions, int32(past.Length()+index))
	}
	b.Tokens, b.Segments = append(b.Tokens, tokens...), append(b.Segments, segment)
	return segment.Next
}

// Position returns a row's position in its sequence.
func (b *Batch) Position(row int) int { return int(b.positions[row]) }

// Longest is the length of the longest sequence, its past included.
func (b *Batch) Longest() (length int) {
	for _, segment := range b.Segments {
		length = max(length, segment.Past.Length()+segment.Length)
	}
	return length
}

// save keeps each continuing segment's rows of a tensor under a key.
func (b *Batch) save(w *compute.Workspace, key any, values compute.Tensor) {
	for _, segment := range b.Segments {
		if segment.Next != nil {
			segment.Next.saved[key] = w.Kept(segment.Length, values.Width)
		}
	}
	w.For(len(b.Segments), func(_ *compute.Worker, index int) {
		if segment := b.Segments[index]; segment.Next != nil {
			copy(segment.Next.saved[key].Values, values.Values[segment.Start*values.Width:])
		}
	})
}

// State is what the mixers remember of a sequence. It holds one segment's part and points to the
// rest, and is never changed once filled, so any number of continuations may share it.
type State struct {
	parent *State
	length int
	saved  map[any]compute.Tensor
}

// Length is the number of tokens seen; 0 for nil.
func (s *State) Length() int {
	if s == nil {
		return 0
	}
	return s.length
}

// history is the rows of one tensor for all positions of a sequence, in pieces, oldest first.
type history []compute.Tensor

// history returns what was saved under a key, followed by the segment's own rows of current.
func (s Segment) history(key any, current compute.Tensor) history {
	pieces := history{{Values: current.Values[s.Start*current.Width:], Rows: s.Length, Width: current.Width}}
	for state := s.Past; state != nil; state = state.parent {
		pieces = append(pieces, state.saved[key])
	}
	slices.Reverse(pieces)
	return pieces
}

// each visits the rows for positions first to end.
func (h history) each(first, end int, visit func(position int, row []float32)) {
	start := 0
	for _, piece := range h {
		for position := max(first, start); position < min(end, start+piece.Rows); position++ {
			visit(position, piece.Row(position-start))
		}
		start += piece.Rows
	}
}
