package blocks

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// Batch is the tokens that pass through one model together, as rows of its activations.
type Batch struct {
	device.Batch
	// Next has each segment's state, which is filled in as the layers run, or nil if the sequence ends there.
	Next []*State
	// past has what came before each segment, or nil at the start of a sequence.
	past []*State
	// state is that of the layer in hand, for the mixers that hand something to later ones.
	state device.Tensor

	// Routed, if set, is shown each mixture's choice of experts before they run.
	Routed func(device.Routing)
	// Weighed, if set, is shown the choice after they have run, with the norm of each one's output before its
	// weight is applied, [tokens, TopK].
	Weighed func(routing device.Routing, norms device.Tensor)
	// Prior, if set, steers the next mixture's choice.
	Prior *device.CachePrior
	// Pinned, if set, is the next mixture's choice, as in device.Routing. Its router then only weighs those experts.
	Pinned []int32
	// Absorbs has latent attention multiply head by head, as for a continuation, and as llama.cpp does throughout.
	Absorbs bool
	// Mixed, if set, is shown each token mixer's output.
	Mixed func(device.Tensor)
}

// Add appends a segment. If keep is set, it returns the state from which the sequence can go on.
func (b *Batch) Add(tokens []int32, past *State, keep bool) (next *State) {
	reach := len(tokens)
	if past != nil {
		reach = past.reach
	}
	if keep {
		next = &State{parent: past, length: past.Length() + len(tokens), reach: reach, saved: map[any]device.Tensor{}}
	}
	b.add(tokens, past, next, reach)
	return next
}

// Extend appends a segment that continues a cache. A batch takes either these or those of Add.
func (b *Batch) Extend(tokens []int32, c *Cache) {
	c.start()
	past, next := &c.states[c.present], &c.states[1-c.present]
	next.length = past.length + len(tokens)
	c.present = 1 - c.present
	if past.length == 0 {
		past = nil
	}
	b.add(tokens, past, next, c.Reach)
}

func (b *Batch) add(tokens []int32, past, next *State, reach int) {
	segment := device.Segment{Start: len(b.Tokens), Length: len(tokens), Earlier: past.Length(), Reach: reach}
	b.Segments = append(b.Segments, segment)
	b.past, b.Next = append(b.past, past), append(b.Next, next)
	b.Tokens = append(b.Tokens, tokens...)
	for index := range tokens {
		b.Positions = append(b.Positions, int32(past.Length()+index))
	}
}

// cached reports whether the segments came from Extend.
func (b *Batch) cached() bool { return b.Next[0] != nil && b.Next[0].cache != nil }

// continues reports whether any segment has earlier tokens.
func (b *Batch) continues() bool {
	return slices.ContainsFunc(b.past, func(past *State) bool { return past != nil })
}

// choiceWords hold a bit for each position of the longest sequence.
func (b *Batch) choiceWords() int { return device.Pieces(b.Longest(), 32) }
