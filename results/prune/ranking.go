package prune

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/compare"
)

// This file decides which variants are closer to the unpruned model, or faster, than others, and which tie.

// quality is a variant's mean KLD, which may be nil, and its sums by sequence, which only moeval's own sweeps have.
type quality struct {
	mean *float64
	sums []metrics.Cluster
}

func (v Variant) quality() quality { return quality{v.MeanKLD, v.clusters(v.KLDSums)} }

func (v Variant) qualityAtSpeed() quality {
	mean, _ := v.KLDAtSpeed()
	if v.PriorKLDSums == nil {
		return quality{mean, v.clusters(v.KLDSums)}
	}
	return quality{mean, v.clusters(v.PriorKLDSums)}
}

func (v Variant) clusters(sums []float64) (clusters []metrics.Cluster) {
	if len(sums) != len(v.SequenceTokens) {
		return nil
	}
	for sequence, sum := range sums {
		clusters = append(clusters, metrics.Cluster{Sum: sum, Count: v.SequenceTokens[sequence]})
	}
	return clusters
}

// ranking knows variants by their places in a sweep.
type ranking struct {
	qualities []quality
	verdicts  map[[2]int]string // of the pairs that can be tested, in both orders
}

func rank(variants []Variant, of func(Variant) quality) ranking {
	r := ranking{verdicts: map[[2]int]string{}}
	var pairs [][2]int
	var sums [][2][]metrics.Cluster
	sameTokens := func(a, b metrics.Cluster) bool { return a.Count == b.Count }
	for second, variant := range variants {
		own := of(variant)
		for first, other := range r.qualities {
			if len(own.sums) > 1 && slices.EqualFunc(own.sums, other.sums, sameTokens) {
				pairs = append(pairs, [2]int{first, second})
				sums = append(sums, [2][]metrics.Cluster{other.sums, own.sums})
			}
		}
		r.qualities = append(r.qualities, own)
	}
	for index, verdict := range compare.JudgeKLDs(sums) {
		first, second := pairs[index][0], pairs[index][1]
		r.verdicts[[2]int{first, second}], r.verdicts[[2]int{second, first}] = verdict, verdict
	}
	return r
}

func (r ranking) kld(variant int) float64 { return *r.qualities[variant].mean }

func (r ranking) verdict(a, b int) string { return cmp.Or(r.verdicts[[2]int{a, b}], compare.Untested) }

// closer reports whether a's KLD is below b's, and by more than noise if that can be tested.
func (r ranking) closer(a, b int) bool {
	return r.kld(a) < r.kld(b) && r.verdict(a, b) != compare.WithinNoise
}

// size is the variants that keep one number of experts.
type size struct {
	members []int // from the lowest KLD up
	leaders []int // the first, and those that tie with it
}

// sizes leaves out the variants that drop no expert.
func (p Pruning) sizes(r ranking) (sizes []size) {
	whole, places := p.Variants[0].Experts, map[int]int{}
	for index, v := range p.Variants {
		if v.MeanKLD == nil || v.Experts == nil || whole == nil || *v.Experts >= *whole {
			continue
		}
		place, known := places[*v.Experts]
		if !known {
			place, places[*v.Experts] = len(sizes), len(sizes)
			sizes = append(sizes, size{})
		}
		sizes[place].members = append(sizes[place].members, index)
	}
	for place := range sizes {
		s := &sizes[place]
		slices.SortStableFunc(s.members, func(a, b int) int { return cmp.Compare(r.kld(a), r.kld(b)) })
		s.leaders = slices.DeleteFunc(slices.Clone(s.members), func(v int) bool { return r.closer(s.members[0], v) })
	}
	return sizes
}

// front names the variants that no other beats: by being closer and no slower, or faster with the very same KLD.
func front(variants []Variant) (names []string) {
	r, differ := rank(variants, Variant.qualityAtSpeed), Pruning{Variants: variants}.DecodeSpeedsDiffer()
	var timed []int
	for index, v := range variants {
		if r.qualities[index].mean != nil && v.DecodeTokensPerSecond != nil {
			timed = append(timed, index)
		}
	}
	faster := func(a, b int) bool {
		return differ && *variants[a].DecodeTokensPerSecond > *variants[b].DecodeTokensPerSecond
	}
	for _, own := range timed {
		beats := func(other int) bool {
			if r.kld(other) == r.kld(own) {
				return faster(other, own)
			}
			return r.closer(other, own) && !faster(own, other)
		}
		if !slices.ContainsFunc(timed, beats) {
			names = append(names, variants[own].Name)
		}
	}
	return names
}

// DecodeSpeedsDiffer reports whether any variant is modelled to decode faster than another.
func (p Pruning) DecodeSpeedsDiffer() bool {
	return p.differ(func(v Variant) *float64 { return v.DecodeTokensPerSecond })
}

func (p Pruning) prefillSpeedsDiffer() bool {
	return p.differ(func(v Variant) *float64 { return v.PrefillTokensPerSecond })
}

func (p Pruning) speedsDiffer() bool { return p.DecodeSpeedsDiffer() || p.prefillSpeedsDiffer() }

// differ takes speeds that all lie within 1 % for equal, since they come from a rough model.
func (p Pruning) differ(speed func(Variant) *float64) bool {
	known := figures(p.Variants, speed)
	return len(known) > 0 && slices.Max(known) > 1.01*slices.Min(known)
}

// figures leaves out those that were not measured.
func figures(variants []Variant, read func(Variant) *float64) (known []float64) {
	for _, v := range variants {
		if value := read(v); value != nil {
			known = append(known, *value)
		}
	}
	return known
}

// Choices returns the row with the lowest KLD of each size, which others may tie with.
func (r Result) Choices() (rows []Row) {
	p := r.Pruning()
	for _, s := range p.sizes(rank(p.Variants, Variant.quality)) {
		rows = append(rows, r.Rows[s.members[0]])
	}
	return rows
}
