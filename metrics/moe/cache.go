package moe

import "slices"

// CachePolicy is a rule for what a cache keeps.
//
// Under each, a token's experts arrive together, and those that the cache held before the token are its hits. The
// cache then keeps some of what it held and of the token's experts. A larger cache always holds all that a smaller
// one does, so one stack of the experts stands for every size: a cache of size n holds its first n.
type CachePolicy int

// The policies.
const (
	Recent CachePolicy = iota // as LRU
	Static                    // it never changes
	// Optimal keeps the experts that are needed soonest (Belady's rule). It may decline to keep one that it has
	// just read, as Static does; otherwise Static could beat it.
	Optimal
	CachePolicies // their number
)

// Hits returns the hits of every size of cache, from 0 to all the experts, on one sequence. trace has topK distinct
// experts for each token, the strongest first. ranking lists every expert, and each cache starts with the first of it.
func (p CachePolicy) Hits(trace []int32, topK int, ranking []int32) []int64 {
	hits := make([]int64, len(ranking)+1)
	counters := [CachePolicies]func(byDepth []int64, trace []int32, topK int, ranking []int32){recent, static, optimal}
	counters[p](hits[1:], trace, topK, ranking)
	for size := 1; size < len(hits); size++ {
		hits[size] += hits[size-1]
	}
	return hits
}

func static(byDepth []int64, trace []int32, _ int, ranking []int32) {
	counts := make([]int64, len(ranking))
	for _, expert := range trace {
		counts[expert]++
	}
	for depth, expert := range ranking {
		byDepth[depth] = counts[expert]
	}
}

func recent(byDepth []int64, trace []int32, topK int, ranking []int32) {
	stack, depths := slices.Clone(ranking), make([]int, topK)
	for chosen := range slices.Chunk(trace, topK) {
		for slot, expert := range chosen {
			depths[slot] = slices.Index(stack, expert)
			byDepth[depths[slot]]++
		}
		// The experts between two chosen ones sink by the number of chosen ones below them.
		slices.Sort(depths)
		for slot := topK - 1; slot >= 0; slot-- {
			start := 0
			if slot > 0 {
				start = depths[slot-1] + 1
			}
			copy(stack[start+topK-slot:], stack[start:depths[slot]])
		}
		copy(stack, chosen)
	}
}

// optimal is Mattson's priority stack, for several experts at once. It holds, in place of each expert, the token
// that next needs it.
func optimal(byDepth []int64, trace []int32, topK int, ranking []int32) {
	tokens := int32(len(trace) / topK)
	upcoming, nextUse := slices.Repeat([]int32{tokens}, len(ranking)), make([]int32, len(trace))
	for index, expert := range slices.Backward(trace) {
		nextUse[index], upcoming[expert] = upcoming[expert], int32(index/topK)
	}
	stack := make([]int32, len(ranking))
	for depth, expert := range ranking {
		stack[depth] = upcoming[expert]
	}
	for token := range tokens {
		// These have no place in the stack so far, soonest first. Each depth takes the best of them and its own.
		loose := nextUse[int(token)*topK:][:topK]
		slices.Sort(loose)
		for depth := 0; len(loose) > 0; depth++ {
			switch held := stack[depth]; {
			case held == token:
				byDepth[depth]++
				stack[depth], loose = loose[0], loose[1:]
			case held > loose[0]:
				stack[depth] = loose[0]
				place := 0
				for ; place+1 < len(loose) && loose[place+1] < held; place++ {
					loose[place] = loose[place+1]
				}
				loose[place] = held
			}
		}
	}
}

// LRU holds those of one layer's experts that were used last.
type LRU struct {
	// A ring of the held experts, the newest first. The entry after the last expert's is its head.
	next, previous []int32
	held           []bool
	count          int
	capacity       int
}

// NewLRU returns a cache of some of a layer's experts. It starts with the first of warm, the first of them the newest.
func NewLRU(experts, capacity int, warm []int32) *LRU {
	c := &LRU{
		next: make([]int32, experts+1), previous: make([]int32, experts+1), held: make([]bool, experts),
		capacity: capacity,
	}
	c.next[experts], c.previous[experts] = int32(experts), int32(experts)
	c.Use(warm)
	return c
}

// Has reports whether an expert is held.
func (c *LRU) Has(expert int32) bool { return c.held[expert] }

// Use takes one token's experts, the strongest first, and returns how many were not held before it. They become
// the newest, in that order, so none makes way for another unless the cache is too small for all.
func (c *LRU) Use(experts []int32) (misses int) {
	head := int32(len(c.held))
	for index := len(experts) - 1; index >= 0; index-- {
		expert := experts[index]
		if c.held[expert] {
			c.remove(expert)
		} else {
			misses++
		}
		c.next[expert], c.previous[expert] = c.next[head], head
		c.previous[c.next[head]], c.next[head] = expert, expert
		c.held[expert], c.count = true, c.count+1
	}
	for c.count > c.capacity {
		c.remove(c.previous[head])
	}
	return misses
}

func (c *LRU) remove(expert int32) {
	c.next[c.previous[expert]], c.previous[c.next[expert]] = c.next[expert], c.previous[expert]
	c.held[expert], c.count = false, c.count-1
}
