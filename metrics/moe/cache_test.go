package moe_test

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/metrics/moe"
)

type example struct {
	trace, ranking []int32
	topK           int
}

// draw favours the low ids, or not, so that some experts repeat and some are never chosen.
func draw(random *rand.Rand, mostExperts, mostTokens int) (e example) {
	experts, skew := 1+random.IntN(mostExperts), random.IntN(3)
	e.topK = 1 + random.IntN(min(experts, 6))
	for _, expert := range random.Perm(experts) {
		e.ranking = append(e.ranking, int32(expert))
	}
	for range random.IntN(mostTokens + 1) {
		var chosen []int32
		for len(chosen) < e.topK {
			expert := random.IntN(experts)
			for range skew {
				expert = min(expert, random.IntN(experts))
			}
			if !slices.Contains(chosen, int32(expert)) {
				chosen = append(chosen, int32(expert))
			}
		}
		e.trace = append(e.trace, chosen...)
	}
	return e
}

// naive keeps one cache of one size as a list.
func naive(policy moe.CachePolicy, e example, size int) (hits int64) {
	held := slices.Clone(e.ranking[:size])
	for start := 0; start < len(e.trace); start += e.topK {
		chosen, future := e.trace[start:start+e.topK], e.trace[start+e.topK:]
		candidates := slices.Clone(chosen)
		for _, expert := range held {
			if slices.Contains(chosen, expert) {
				hits++
			} else {
				candidates = append(candidates, expert)
			}
		}
		if policy == moe.Optimal {
			wait := func(expert int32) int { return slices.Index(slices.Concat(future, []int32{expert}), expert) }
			slices.SortFunc(candidates, func(a, b int32) int { return wait(a) - wait(b) })
		}
		if policy != moe.Static {
			held = candidates[:size]
		}
	}
	return hits
}

func TestSimulatorsEqualNaiveOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		e := draw(random, 20, 30)
		best := moe.Optimal.Hits(e.trace, e.topK, e.ranking)
		for policy := range moe.CachePolicies {
			for size, got := range policy.Hits(e.trace, e.topK, e.ranking) {
				if want := naive(policy, e, size); got != want || got > best[size] {
					t.Fatalf("policy %d, size %d: %d hits, want %d, and at most %d, on %+v",
						policy, size, got, want, best[size], e)
				}
			}
		}
		for size := range len(e.ranking) + 1 {
			lru, hits := moe.NewLRU(len(e.ranking), size, e.ranking), 0
			for chosen := range slices.Chunk(e.trace, e.topK) {
				hits += e.topK - lru.Use(chosen)
			}
			if want := naive(moe.Recent, e, size); int64(hits) != want {
				t.Fatalf("the engine's LRU of size %d: %d hits, want %d, on %+v", size, hits, want, e)
			}
		}
	}
}

func setOf(experts []int32) (set uint) {
	for _, expert := range experts {
		set |= 1 << expert
	}
	return set
}

// mostHits tries every content that a cache could have after every token.
func mostHits(e example, size int) (most int) {
	reached := map[uint]int{setOf(e.ranking[:size]): 0}
	for chosen := range slices.Chunk(e.trace, e.topK) {
		next, wanted := map[uint]int{}, setOf(chosen)
		for held, hits := range reached {
			hits += bits.OnesCount(held & wanted)
			most = max(most, hits)
			for kept := range uint(1) << len(e.ranking) {
				if kept&^(held|wanted) == 0 && bits.OnesCount(kept) <= size {
					next[kept] = max(next[kept], hits)
				}
			}
		}
		reached = next
	}
	return most
}

func TestOptimalEqualsBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		e := draw(random, 7, 10)
		for size, got := range moe.Optimal.Hits(e.trace, e.topK, e.ranking) {
			if want := mostHits(e, size); got != int64(want) {
				t.Fatalf("size %d: %d hits, want %d, on %+v", size, got, want, e)
			}
		}
	}
}

// BenchmarkHits takes 2,048 tokens through one layer of Kimi K3's shape, routed evenly, which is the slowest case.
func BenchmarkHits(b *testing.B) {
	random := rand.New(rand.NewPCG(5, 6))
	var trace, ranking []int32
	for range 2048 {
		ranking = ranking[:0]
		for _, expert := range random.Perm(896) {
			ranking = append(ranking, int32(expert))
		}
		trace = append(trace, ranking[:16]...)
	}
	for b.Loop() {
		for policy := range moe.CachePolicies {
			policy.Hits(trace, 16, ranking)
		}
	}
}
