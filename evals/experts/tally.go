package experts

import (
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/metrics/moe"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// The things that are counted. Those from ranked on need a ranking of the experts.
const (
	foreseeable = iota // selections in layers that have a prediction
	foreseen
	ranked // all selections
	hot
	warm
	cold
	coldForeseeable
	coldForeseen // selections, and so the prefetches that were of use
	prefetched   // cold experts that were predicted
	counters
)

// tally is one sequence's counts, in one layer or in all. They are whole numbers, so layers add up in any order.
type tally [counters]int64

// hits is one sequence's hits at one size of cache.
type hits [moe.CachePolicies]int64

// share estimates a percentage, clustered by sequence. It is nil if there is nothing to take a share of.
func share(sequences []int, of func(sequence int) (part, whole int64)) (*float64, *metrics.Interval) {
	clusters, counted := make([]metrics.Cluster, len(sequences)), false
	for index, sequence := range sequences {
		part, whole := of(sequence)
		clusters[index], counted = metrics.Cluster{Sum: 100 * float64(part), Count: int(whole)}, counted || whole > 0
	}
	if !counted {
		return nil, nil
	}
	estimate := metrics.Mean(clusters)
	return &estimate.Value, estimate.CI.Clamp(0, 100)
}

// measured is the figures of some sequences, apart from dead experts, hit rates and chance levels. tallies has an
// entry for every sequence.
func measured(sequences []int, tokens int, tallies []tally) (f expertsdoc.Figures) {
	ratio := func(whole int, parts ...int) (*float64, *metrics.Interval) {
		return share(sequences, func(sequence int) (part, _ int64) {
			for _, counter := range parts {
				part += tallies[sequence][counter]
			}
			return part, tallies[sequence][whole]
		})
	}
	f.Hot, f.HotCI = ratio(ranked, hot)
	f.Warm, f.WarmCI = ratio(ranked, warm)
	f.Cold, f.ColdCI = ratio(ranked, cold)
	f.HotWarm, f.HotWarmCI = ratio(ranked, hot, warm)
	f.Recall, f.RecallCI = ratio(foreseeable, foreseen)
	f.ColdRecall, f.ColdRecallCI = ratio(coldForeseeable, coldForeseen)
	f.Effective, f.EffectiveCI = ratio(ranked, hot, warm, coldForeseen)
	var wasted int64
	f.Wasted, f.WastedCI = share(sequences, func(sequence int) (part, whole int64) {
		part = tallies[sequence][prefetched] - tallies[sequence][coldForeseen]
		wasted += part
		return part, tallies[sequence][prefetched]
	})
	if f.Hot != nil && f.Recall != nil {
		f.WastedPerToken = new(float64(wasted) / float64(tokens))
	}
	return f
}

func hitRates(sequences []int, tallies []tally, of func(sequence int) hits) (r expertsdoc.HitRates) {
	rate := func(policy moe.CachePolicy) (*float64, *metrics.Interval) {
		return share(sequences, func(sequence int) (part, whole int64) {
			return of(sequence)[policy], tallies[sequence][ranked]
		})
	}
	r.LRU, r.LRUCI = rate(moe.Recent)
	r.Static, r.StaticCI = rate(moe.Static)
	r.Optimal, r.OptimalCI = rate(moe.Optimal)
	return r
}
