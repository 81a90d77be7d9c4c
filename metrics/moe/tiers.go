// Package moe holds the measures of a mixture of experts: saliency, tiers, caches of experts, and the cost of those
// that do not fit in memory.
package moe

import (
	"math"
	"slices"
)

// This file sorts a layer's experts into hot, warm and cold, and counts where routing selections land.

// The tiers, numbered as checkpoints number them.
const (
	Hot uint8 = iota + 1
	Warm
	Cold
)

// AssignTiers ranks experts by their counts, ties to the lower id, and returns each one's tier. The two
// percentages of the experts are each rounded, halves to even as Python rounds them.
func AssignTiers(counts []int64, hotPercent, warmPercent float64) []uint8 {
	share := func(percent float64) int { return int(math.RoundToEven(percent * float64(len(counts)) / 100)) }
	hot, warm := share(hotPercent), share(warmPercent)
	assigned := make([]uint8, len(counts))
	for rank, expert := range Ranking(counts) {
		switch {
		case rank < hot:
			assigned[expert] = Hot
		case rank < hot+warm:
			assigned[expert] = Warm
		default:
			assigned[expert] = Cold
		}
	}
	return assigned
}

// TierTally counts selections and experts by tier: hot, warm, cold. Tallies of layers add up.
type TierTally struct {
	Selections    [3]int64
	Experts       [3]int64
	PredictedCold int64 // cold selections that look-ahead foresaw
}

// Add adds another tally to this one.
func (t *TierTally) Add(other TierTally) {
	for tier := range t.Selections {
		t.Selections[tier] += other.Selections[tier]
		t.Experts[tier] += other.Experts[tier]
	}
	t.PredictedCold += other.PredictedCold
}

// CountTiers tallies the selections, [half][expert], of two halves of the data, each under its own tiers.
// A half's predicted counts may be nil.
func CountTiers(assigned [2][]uint8, selections, predicted [2][]int64) TierTally {
	var tally TierTally
	for _, tier := range assigned[0] {
		tally.Experts[tier-Hot]++
	}
	for half, counts := range selections {
		for expert, count := range counts {
			tier := assigned[half][expert]
			tally.Selections[tier-Hot] += count
			if tier == Cold && len(predicted[half]) > 0 {
				tally.PredictedCold += predicted[half][expert]
			}
		}
	}
	return tally
}

// CrossFitTiers counts each half under the tiers that the other half gives. Ranking and counting on the same
// selections would beat chance even if routing were random.
func CrossFitTiers(selections, predicted [2][]int64, hotPercent, warmPercent float64) TierTally {
	return CountTiers([2][]uint8{
		AssignTiers(selections[1], hotPercent, warmPercent),
		AssignTiers(selections[0], hotPercent, warmPercent),
	}, selections, predicted)
}

// TierPlan says how a whole model's experts are shared out.
type TierPlan struct {
	Percents [2]float64 `json:"Percents"` // of the experts, that are hot and warm
	// Bytes, if set, takes the place of Percents: the room for hot and for warm experts.
	Bytes *[2]int64 `json:"Bytes"`
	// Global ranks all layers' experts together. Otherwise each layer has an equal part of the room.
	Global bool `json:"Global"`
}

// Assign returns the tiers, given counts and sizes in bytes, each [layer][expert]. Ties go to the earlier layer,
// then to the lower id. A tier ends at the first expert that does not fit.
func (p TierPlan) Assign(counts, sizes [][]int64) (assigned [][]uint8) {
	if !p.Global {
		for layer := range counts {
			assigned = append(assigned, p.assignAmong(counts[layer], sizes[layer], int64(len(counts))))
		}
		return assigned
	}
	all := p.assignAmong(slices.Concat(counts...), slices.Concat(sizes...), 1)
	for _, layer := range counts {
		assigned, all = append(assigned, all[:len(layer)]), all[len(layer):]
	}
	return assigned
}

// assignAmong fills one of so many equal parts of the room.
func (p TierPlan) assignAmong(counts, sizes []int64, parts int64) []uint8 {
	if p.Bytes == nil {
		return AssignTiers(counts, p.Percents[0], p.Percents[1])
	}
	room, tier := [3]int64{p.Bytes[0] / parts, p.Bytes[1] / parts, math.MaxInt64}, Hot
	assigned := make([]uint8, len(counts))
	for _, expert := range Ranking(counts) {
		for sizes[expert] > room[tier-Hot] {
			tier++
		}
		room[tier-Hot] -= sizes[expert]
		assigned[expert] = tier
	}
	return assigned
}
