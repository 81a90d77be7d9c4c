package blocks

import (
	"cmp"
	"slices"
	"sort"

	"github.com/moeval/moeval/engine/device"
)

// Batch is the tokens that pass through one model together, as rows of its activations.
type Batch struct {
	Tokens   []int32
	Segments []Segment
	// Routed, if set, is shown each mixture's choice of experts before they run.
	Routed func(Routing)
	// Weighed, if set, is shown the choice after they have run, with the norm of each one's output before its
	// weight is applied, [tokens, TopK].
	Weighed func(routing Routing, norms device.Tensor)
	// Prior, if set, steers the next mixture's choice.
	Prior *CachePrior
	// Mixed, if set, is shown each token mixer's output.
	Mixed func(device.Tensor)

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
		segment.Next = &State{parent: past, length: past.Length() + len(tokens), saved: map[any]device.Tensor{}}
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

// eachToken visits every token on all workers, by its segment and its offset there.
func (b *Batch) eachToken(w *device.Workspace, visit func(worker *device.Worker, segment Segment, offset int)) {
	w.EachRow(len(b.Tokens), func(worker *device.Worker, row int) {
		segment := b.Segments[b.SegmentOf(row)]
		visit(worker, segment, row-segment.Start)
	})
}

// SegmentOf returns the index of the segment that holds a row.
func (b *Batch) SegmentOf(row int) int {
	return sort.Search(len(b.Segments), func(index int) bool { return b.Segments[index].Start > row }) - 1
}

// span is the positions first to end of a segment, for one head.
type span struct {
	segment          Segment
	head, first, end int
}

// spanPositions are the queries of one piece of work, which packs its keys once.
const spanPositions = 512

// spans cuts the batch into pieces of work, the costliest first: that evens out the workers, and
// sizes their buffers once.
func (b *Batch) spans(heads int) (spans []span) {
	for _, segment := range b.Segments {
		start := segment.Past.Length()
		for head := range heads {
			for first := start; first < start+segment.Length; first += spanPositions {
				spans = append(spans, span{segment, head, first, min(first+spanPositions, start+segment.Length)})
			}
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(b.end, a.end) })
	return spans
}
