package moe

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// This file scores a layer's experts by how much a text needs them.

// The criteria. An expert's term for a token is its applied gate weight times the norm of its output.
const (
	ByMean      = "reap"        // of its terms
	BySum       = "reap_l2_sum" // of its terms
	ByHybrid    = "reap_hybrid" // the average of those two, each scaled to a total of 1 in the layer
	ByFrequency = "frequency"   // the number of its terms
	ByRandom    = "random"      // a control, which needs no text
)

// Criteria lists them all.
var Criteria = []string{ByMean, BySum, ByHybrid, ByFrequency, ByRandom}

// Saliency applies any criterion but ByRandom to each expert's number of terms and their sum. An expert that was
// never chosen scores 0.
func Saliency(criterion string, counts []int64, sums []float64) []float64 {
	scores := make([]float64, len(counts))
	if criterion == ByHybrid {
		for _, part := range [][]float64{Saliency(ByMean, counts, sums), sums} {
			var total float64
			for _, score := range part {
				total += score
			}
			for expert := 0; expert < len(part) && total > 0; expert++ {
				scores[expert] += part[expert] / total / 2
			}
		}
		return scores
	}
	for expert, count := range counts {
		switch {
		case criterion == ByFrequency:
			scores[expert] = float64(count)
		case criterion == BySum:
			scores[expert] = sums[expert]
		case count > 0:
			scores[expert] = sums[expert] / float64(count)
		}
	}
	return scores
}

// RandomSaliency depends on the seed and the layer alone, so that a smaller selection is part of a larger one.
func RandomSaliency(experts, layer int, seed uint64) []float64 {
	source, scores := rand.NewPCG(seed, uint64(layer)), make([]float64, experts)
	for expert := range scores {
		scores[expert] = float64(source.Uint64() >> 11)
	}
	return scores
}

// Ranking returns the experts from the highest score down, ties to the lower id.
func Ranking[T int64 | float64](scores []T) []int32 {
	order := make([]int32, len(scores))
	for expert := range order {
		order[expert] = int32(expert)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })
	return order
}
