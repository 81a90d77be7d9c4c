package experts

import (
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/metrics/moe"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

func (p *profiler) overlaps(u usage) (overlaps []expertsdoc.Overlap) {
	for first, name := range p.domains {
		for second := first + 1; second < len(p.domains); second++ {
			if other := p.domains[second]; name != "" && other != "" {
				shared, chance := overlap(u.groups[first], u.groups[second])
				overlaps = append(overlaps, expertsdoc.Overlap{
					Domains: [2]string{name, other}, Shared: shared, Chance: chance,
				})
			}
		}
	}
	return overlaps
}

// overlap returns the percentage of favourites that two domains share, out of the most that they could, and what
// random sets of the same sizes would share.
func overlap(first, second []stream.Usage) (shared, chance float64) {
	var both, most int
	for layer := range first {
		a, b := favourites(first[layer].Counts), favourites(second[layer].Counts)
		for expert := range a {
			if b[expert] {
				both++
			}
		}
		most, chance = most+min(len(a), len(b)), chance+float64(len(a)*len(b))/float64(len(first[layer].Counts))
	}
	return 100 * float64(both) / float64(most), 100 * chance / float64(most)
}

// favourites is the most chosen quarter, rounded up. It leaves out dead experts, whose tie would fill every short
// text's quarter with the same low ids.
func favourites(counts []int64) map[int32]bool {
	chosen := map[int32]bool{}
	for _, expert := range moe.Ranking(counts)[:(len(counts)+3)/4] {
		if counts[expert] > 0 {
			chosen[expert] = true
		}
	}
	return chosen
}
