package moe

// This file simulates a cache of one layer's experts.

// LRU holds the experts that were used last.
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
