package experts

import (
	"slices"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/metrics/moe"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// outline has the keys that the result will have, and is null where that is sure to be. Its numbers mean nothing.
func (p *profiler) outline() expertsdoc.Document {
	var u usage
	var counts [][]int64
	for _, layer := range p.layers {
		counts = append(counts, slices.Repeat([]int64{1}, layer.experts))
		u.total = append(u.total, stream.Usage{Counts: counts[len(counts)-1]})
	}
	u.groups = slices.Repeat([][]stream.Usage{u.total}, len(p.domains))
	r := p.newReplay(u, [2][][]int64{counts, counts})
	anyCold := slices.Contains(slices.Concat(r.saved...), moe.Cold)
	for layer := range p.layers {
		t := tally{ranked: 1}
		if layer > 0 {
			t[foreseeable] = 1
			if anyCold {
				t[coldForeseeable], t[prefetched] = 1, 1
			}
		}
		r.addLayer(layer, func(int, []hits) tally { return t })
	}
	return r.document(u)
}

// document leaves the precision, the hardware and the time to the caller.
func (r *replay) document(u usage) expertsdoc.Document {
	all := r.domain(everyGroup, u.total)
	d := expertsdoc.Document{
		FormatVersion: expertsdoc.FormatVersion, Kind: expertsdoc.Kind, Model: r.model.Name, ModelBytes: r.model.Bytes,
		DataSource: r.text.DataSource(), Sequences: all.Sequences, Tokens: all.Tokens, CacheExperts: r.headline,
		Figures: all.Figures, Curve: all.Curve, Tiers: r.describeTiers(), Overlaps: r.overlaps(u),
	}
	d.Experts, _, _ = r.shape()
	for group, name := range r.domains {
		if name != "" {
			domain := r.domain(group, u.groups[group])
			domain.Name = name
			d.Domains = append(d.Domains, domain)
		}
	}
	sequences, _ := r.members(everyGroup)
	for index, layer := range r.layers {
		row := expertsdoc.Layer{
			Layer: layer.number, Experts: layer.experts, TopK: layer.topK, TierExperts: tierCounts(r.saved[index]),
			Figures: r.byLayer[index], DeadIDs: dead(u.total[index]),
		}
		row.Dead = len(row.DeadIDs)
		r.addChances(&row.Figures, sequences, index, index+1)
		d.Layers = append(d.Layers, row)
	}
	return d
}

func dead(u stream.Usage) (experts []int) {
	for expert, count := range u.Counts {
		if count == 0 {
			experts = append(experts, expert)
		}
	}
	return experts
}

func (r *replay) domain(group int, layers []stream.Usage) expertsdoc.Domain {
	sequences, tokens := r.members(group)
	d := expertsdoc.Domain{Sequences: len(sequences), Tokens: tokens, Figures: measured(sequences, tokens, r.tallies)}
	for _, layer := range layers {
		d.Dead += len(dead(layer))
	}
	for index := 0; index < len(r.cacheSizes) && r.crossFits(); index++ {
		size := r.cacheSizes[index]
		rates := hitRates(sequences, r.tallies, func(sequence int) hits { return r.curves[sequence][index] })
		rates.ChanceHit = r.chance(0, len(r.layers), func(int) float64 { return float64(size) })
		d.Curve = append(d.Curve, expertsdoc.Point{Experts: size, Bytes: r.cacheBytes(size), HitRates: rates})
		if size == r.headline {
			d.HitRates = rates
		}
	}
	r.addChances(&d.Figures, sequences, 0, len(r.layers))
	return d
}

// chance is the percentage of random selections, in the layers from first to before end, that would land on some
// number of each layer's experts.
func (p *profiler) chance(first, end int, experts func(layer int) float64) *float64 {
	var landed, all float64
	for index := first; index < end; index++ {
		layer := p.layers[index]
		landed += float64(float64(layer.topK) * min(1, experts(index)/float64(layer.experts)))
		all += float64(layer.topK)
	}
	return new(100 * landed / all)
}

func (r *replay) addChances(f *expertsdoc.Figures, sequences []int, first, end int) {
	if f.Recall != nil {
		f.ChanceRecall = r.chance(max(first, 1), end, func(layer int) float64 { return float64(r.layers[layer].topK) })
	}
	if !r.crossFits() {
		return
	}
	// Under a global ranking, or with experts of several sizes, the halves' tiers can differ in size.
	var tokens [2]int
	for _, sequence := range sequences {
		tokens[sequence%2] += len(r.text.Sequences[sequence].Tokens)
	}
	inFirst := func(count int) func(layer int) float64 {
		return func(layer int) float64 {
			weighted := 0
			for half, assigned := range r.assigned {
				byTier := tierCounts(assigned[layer])
				for _, experts := range byTier[:count] {
					weighted += tokens[half] * experts
				}
			}
			return float64(weighted) / float64(tokens[0]+tokens[1])
		}
	}
	f.ChanceHot, f.ChanceHotWarm = r.chance(first, end, inFirst(1)), r.chance(first, end, inFirst(2))
	f.ChanceHit = r.chance(first, end, func(int) float64 { return float64(r.headline) })
}

func (r *replay) describeTiers() expertsdoc.Tiers {
	t := expertsdoc.Tiers{Ranking: "layer", Percents: &r.plan.Percents, OtherBytes: r.otherBytes}
	if r.plan.Global {
		t.Ranking = "global"
	}
	if budgets := r.plan.Bytes; budgets != nil {
		t.Percents, t.VRAM, t.RAM = nil, &budgets[0], &budgets[1]
	}
	if r.options.Format != "" {
		t.Format = &r.options.Format
	}
	for layer, assigned := range r.saved {
		for expert, tier := range assigned {
			t.Experts[tier-moe.Hot]++
			t.Bytes[tier-moe.Hot] += r.sizes[layer][expert]
		}
	}
	return t
}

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

// profile is what --profile reads.
func (r *replay) profile(u usage) expertsdoc.Profile {
	p := expertsdoc.Profile{
		FormatVersion: expertsdoc.ProfileFormatVersion, Kind: expertsdoc.ProfileKind, Model: r.model.Name,
		Fingerprint: r.model.Fingerprint, Data: r.text.Data, Sketch: r.sketch,
	}
	_, p.Tokens = r.members(everyGroup)
	for index, own := range u.total {
		p.Layers = append(p.Layers, profileLayer(r.layers[index], own, r.saved[index]))
	}
	for group, name := range r.domains {
		if name == "" {
			continue
		}
		domain := expertsdoc.ProfileDomain{Name: name}
		_, domain.Tokens = r.members(group)
		for index, own := range u.groups[group] {
			domain.Layers = append(domain.Layers, expertsdoc.DomainLayer{
				Layer: r.layers[index].number, Counts: own.Counts, Saliency: scores(own),
			})
		}
		p.Domains = append(p.Domains, domain)
	}
	return p
}

func profileLayer(l layer, u stream.Usage, tiers []uint8) expertsdoc.ProfileLayer {
	row := expertsdoc.ProfileLayer{
		Layer: l.number, TopK: l.topK, Counts: u.Counts, SaliencySums: u.SaliencySums, Saliency: scores(u),
	}
	for _, tier := range tiers {
		row.Tiers = append(row.Tiers, int(tier))
	}
	return row
}

func scores(u stream.Usage) map[string][]float64 {
	all := map[string][]float64{}
	for _, criterion := range moe.Criteria {
		if criterion != moe.ByRandom {
			all[criterion] = moe.Saliency(criterion, u.Counts, u.SaliencySums)
		}
	}
	return all
}
