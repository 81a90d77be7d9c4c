package blocks

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/metrics/moe"
)

// CachePrior puts a cache of experts behind a router, and lets the router favour what it holds (Skliar et al.,
// "Mixture of Cache-Conditional Experts"). Each segment starts afresh, so it is for whole sequences.
type CachePrior struct {
	Capacity int
	Warm     []int32 // what a sequence finds in the cache, the newest first
	// A cached expert's merit rises by Lambda times the mean range of the merits, over the sequence's tokens up to
	// this one. The Protect best experts are chosen whatever the cache holds.
	Lambda  float64
	Protect int
	// Misses has an entry for each segment, to which its choices that the cache lacked are added.
	Misses []int64
}

// steering is one sequence's way through a CachePrior.
type steering struct {
	*CachePrior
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
	s.ranges, s.tokens = s.ranges+float64(merits[chosen[0]])-float64(lowest), s.tokens+1
	bonus, protected := s.Lambda*s.ranges/s.tokens, min(s.Protect, len(chosen))
	raised := func(expert int32) float64 {
		if s.cache.Has(expert) {
			return float64(merits[expert]) + bonus
		}
		return float64(merits[expert])
	}
	// Only a cached expert can displace one of the usual choices.
	s.others = append(s.others[:0], chosen[protected:]...)
	for expert := range int32(len(merits)) {
		if s.cache.Has(expert) && raised(expert) >= float64(merits[chosen[len(chosen)-1]]) && !slices.Contains(chosen, expert) {
			s.others = append(s.others, expert)
		}
	}
	slices.SortFunc(s.others, func(a, b int32) int { return cmp.Or(cmp.Compare(raised(b), raised(a)), cmp.Compare(a, b)) })
	copy(chosen[protected:], s.others)
	slices.SortFunc(chosen, func(a, b int32) int { return cmp.Or(cmp.Compare(merits[b], merits[a]), cmp.Compare(a, b)) })
	s.misses += int64(s.cache.Use(chosen))
}
