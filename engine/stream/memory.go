package stream

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/moeval/moeval/internal/budget"
)

// Size counts some sequences, their tokens, and those of the tokens that are scored.
type Size struct{ Sequences, Tokens, Scored int64 }

// SizeOf counts sequences.
func SizeOf(sequences ...Sequence) (size Size) {
	for _, sequence := range sequences {
		size.Add(Size{1, int64(len(sequence.Tokens)), int64(len(sequence.Scored))})
	}
	return size
}

// Add counts some more.
func (s *Size) Add(more Size) {
	s.Sequences, s.Tokens, s.Scored = s.Sequences+more.Sequences, s.Tokens+more.Tokens, s.Scored+more.Scored
}

// The memory of one scored token.
const (
	// measuredBytes is for each coder, during the pass. The collector gets a third more.
	measuredBytes = int64(unsafe.Sizeof(Token{}))
	// RowBytes is for each coder, after the pass: a row of the results.
	RowBytes = 88
	// workingBytes is for one coder at a time: its measurement while the rows are made, and then its sorted KLDs.
	workingBytes = measuredBytes + 8
)

// growth is the memory that grows with the data, during the pass and while its results are assembled and drawn.
func (j *Job) growth(size Size) (during, after int64) {
	// A sequence has its place and its keys, and at the end its sums. For each coder it has sums in each layer, in
	// lists that grow and are copied; those of an analysis are also saved in one piece.
	const forSequence, forCoder, forLayer, forAnalysedLayer = 640, 128, 2 * 8 * 3, 21 * 8 * 5
	each := int64(forSequence)
	for _, coder := range j.Models[1:] {
		each += forCoder
		for layer := range coder.Network.Layers {
			each += forLayer
			if j.Analysis.Covers(layer) {
				each += forAnalysedLayer
			}
		}
	}
	coders := int64(len(j.Models) - 1)
	during = each*size.Sequences + coders*size.Scored*measuredBytes*4/3
	if coders == 0 {
		return during, 0
	}
	return during, each*size.Sequences + size.Scored*((coders+int64(j.others))*RowBytes+workingBytes)
}

// checkMemory refuses a job that does not fit even a sequence at a time. omitted is more that counts as if
// it were there.
func (j *Job) checkMemory(omitted Size) error {
	size := SizeOf(j.Sequences...)
	size.Add(omitted)
	during, after := j.growth(size)
	least := planner{job: j, fixed: j.Reserved + during}
	for _, index := range j.costliest() {
		least.accept(span{index, index + 1})
	}
	needed := max(least.total(least.needs), j.Reserved+after)
	if needed <= j.Memory {
		return j.checkDevice(least.needs)
	}
	if after > least.total(least.needs)-least.fixed {
		return &budget.Error{
			Needed: needed, Budget: j.Memory,
			Needs:  fmt.Sprintf("keeping the results of %d scored tokens needs", size.Scored),
			Advice: "score fewer with --limit or --shard",
		}
	}
	return j.tooLong(needed)
}

func (j *Job) tooLong(needed int64) error {
	advice, longest := "use a shorter --ctx", planner{job: j}
	workers := int64(longest.rehearse(span{j.longest(), j.longest() + 1}).workers)
	const margin = 8 << 20 // for the start-up memory, which varies a little from run to run
	room := j.Memory - margin - (needed - workers)
	if threads := int64(j.Threads) * room / max(workers, 1); threads > 0 {
		advice += fmt.Sprintf(" or --threads %d", threads)
	}
	return &budget.Error{
		Needed: needed, Budget: j.Memory, Advice: advice,
		Needs: fmt.Sprintf("a sequence of %d tokens needs", len(j.Sequences[j.longest()].Tokens)),
	}
}

// costliest returns the sequences that no other of their kind matches in both its tokens and its scored tokens.
func (j *Job) costliest() []int {
	order := make([]int, len(j.Sequences))
	for index := range order {
		order[index] = index
	}
	slices.SortFunc(order, func(a, b int) int {
		first, second := SizeOf(j.Sequences[a]), SizeOf(j.Sequences[b])
		return cmp.Or(cmp.Compare(second.Tokens, first.Tokens), cmp.Compare(second.Scored, first.Scored))
	})
	type kind struct{ searches, best bool }
	mostScored := map[kind]int{}
	return slices.DeleteFunc(order, func(index int) bool {
		sequence := j.Sequences[index]
		own := kind{sequence.Searches != nil, sequence.Best != nil}
		most, seen := mostScored[own]
		mostScored[own] = max(most, len(sequence.Scored))
		return seen && len(sequence.Scored) <= most
	})
}
