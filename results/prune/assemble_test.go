package prune_test

import (
	"math"
	"testing"

	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/prune"
)

// Two sequences of two tokens, one scored in each, are few enough to work out on paper.
func TestRoutingIsPairedBySequence(t *testing.T) {
	sweep := prune.Sweep{Domains: []string{"a", ""}, Lengths: []int{2, 2}, Choices: 10, Rubric: "v"}
	pass := func(first, second float64, rank int32, misses ...int64) prune.Pass {
		return prune.Pass{Misses: misses, Tokens: []results.Token{
			{Domain: "a", KLD: first, CoderLogProb: -1, Rank: 1},
			{Sequence: 1, KLD: second, CoderLogProb: -3, Rank: rank},
		}}
	}
	r := sweep.Row(prune.Measured{
		Experts: moe.Experts{Layers: 1, Count: 1, Bytes: 1}, Standard: pass(1, 5, 1, 10, 6),
		Prior: pass(1.1, 5.3, 2, 8, 2), Tasks: 20, Passed: 18,
	})
	const t975 = 12.7062047 // on one degree of freedom
	for name, pair := range map[string][2]float64{
		"hit rate": {*r.HitRate, 0.6}, "with the prior": {*r.HitRatePrior, 0.75}, "gain": {*r.HitRateGain, 0.15},
		"misses": {*r.MissesPerToken, 2.5},
		"KLD":    {*r.MeanKLD, 3}, "cost": {*r.KLDCost, 0.2}, "its interval": {r.KLDCostCI[1], 0.2 + t975*0.1},
		"top-1 lost": {*r.Top1Cost, 50},
		"a domain":   {r.Domains[0].Perplexity.Value, math.E},
		"overall":    {r.Domains[1].Perplexity.Value, math.E * math.E},
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-6 {
			t.Errorf("%s: %v, want %v", name, pair[0], pair[1])
		}
	}
	if r.Passed != "18/20 (90%)" {
		t.Error(r.Passed)
	}
}
