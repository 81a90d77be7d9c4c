package moe

import (
	"math"
	"slices"
)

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
