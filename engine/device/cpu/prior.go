package cpu

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/metrics/moe"
)

// steering is one sequence's way through a CachePrior.
type steering struct {
	*device.CachePrior
	cache          *moe.LRU
	ranges, tokens float64
	misses         int64
	others         []int32
}

// steer replaces a token's usual choice by the one under the prior, best first by the unraised merits. An expert
// outside the router's chosen groups has a merit of -Inf, which no bonus raises.
func (s *steering) steer(chosen []int32, merits []float32) {
	lowest := infinity
	for _, merit := range merits {
		if merit > -infinity {
			lowest = min(lowest, merit)
		}
	}
	s.ranges = s.ranges + float64(merits[chosen[0]]) - float64(lowest)
	s.tokens++
	bonus, protected := s.Lambda*s.ranges/s.tokens, min(s.Protect, len(chosen))
	raised := func(expert int32) float64 {
		if s.cache.Has(expert) {
			return float64(merits[expert]) + bonus
		}
		return float64(merits[expert])
	}
	// Only a cached expert can displace one of the usual choices.
	s.others = append(s.others[:0], chosen[protected:]...)
	weakest := float64(merits[chosen[len(chosen)-1]])
	for expert := range int32(len(merits)) {
		if s.cache.Has(expert) && raised(expert) >= weakest && !slices.Contains(chosen, expert) {
			s.others = append(s.others, expert)
		}
	}
	slices.SortFunc(s.others, func(a, b int32) int {
		return cmp.Or(cmp.Compare(raised(b), raised(a)), cmp.Compare(a, b))
	})
	copy(chosen[protected:], s.others)
	slices.SortFunc(chosen, func(a, b int32) int {
		return cmp.Or(cmp.Compare(merits[b], merits[a]), cmp.Compare(a, b))
	})
}
