package prune

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// This file words what a sweep has found, for a reader who does not know moeval.

// verdict is the sweep's in a comparison.
func (p Pruning) verdict() string {
	opening := fmt.Sprintf("%s: a pruning sweep of %s.", p.Name, page.Count(len(p.Variants), "variant"))
	return page.Join(" ", slices.Concat([]string{opening}, p.sizeVerdicts(), []string{p.speedVerdict()})...)
}

// sizeVerdicts has a paragraph for each number of experts.
func (p Pruning) sizeVerdicts() (paragraphs []string) {
	r := rank(p.Variants, Variant.quality)
	for _, s := range p.sizes(r) {
		var leaders []Variant
		var names []string
		for _, index := range s.leaders {
			leaders, names = append(leaders, p.Variants[index]), append(names, p.Variants[index].Name)
		}
		subject := standing(r, s, page.Enumerate(names))
		paragraphs = append(paragraphs, p.sizeOf(leaders)+" "+subject+" "+p.qualityOf(leaders))
	}
	return paragraphs
}

// sizeOf takes variants that keep as many experts.
func (p Pruning) sizeOf(variants []Variant) string {
	whole := p.Variants[0]
	kept := fmt.Sprintf("%d of the %d experts in each layer", *variants[0].Experts, *whole.Experts)
	bytes := figures(variants, Variant.fileBytes)
	if len(bytes) == 0 || whole.fileBytes() == nil {
		return "Keeping " + kept + ":"
	}
	saving := func(own float64) string { return page.NoDecimals(100 * (1 - own/float64(whole.FileBytes))) }
	return fmt.Sprintf("With %s, the model takes %s, %s %% less than the original's %s.",
		kept, span(bytes, page.Bytes), span(bytes, saving), page.Size(whole.FileBytes))
}

// standing begins a sentence about the leaders of a size, up to its verb.
func standing(r ranking, s size, names string) string {
	lowest := s.members[0]
	differs := func(other int) bool { return r.kld(other) != r.kld(lowest) }
	untested := func(other int) bool { return r.verdict(lowest, other) == compare.Untested }
	switch {
	case len(s.members) == 1:
		return names
	case slices.ContainsFunc(s.leaders, differs):
		return names + " tie, within noise: each"
	case len(s.leaders) > 1:
		return names + " tie exactly: each"
	case slices.ContainsFunc(s.members[1:], untested):
		return names + " has the lowest KLD of that size, by a margin that is not tested: it"
	}
	return names + " is the closest of that size to the original, by more than noise: it"
}

// qualityOf ends that sentence.
func (p Pruning) qualityOf(variants []Variant) string {
	klds := figures(variants, func(v Variant) *float64 { return v.MeanKLD })
	kld := "a mean KLD of " + span(klds, p.round(page.ThreeDigits))
	top1 := figures(variants, func(v Variant) *float64 { return v.Top1 })
	if len(top1) == 0 {
		return "has " + kld + "."
	}
	return fmt.Sprintf("picks the same next token as the original %s %% of the time, with %s.",
		span(top1, page.Percent), kld)
}

// span is one figure, or a range such as "0.38 to 0.47".
func span(values []float64, show page.Format) string {
	low, high := show(slices.Min(values)), show(slices.Max(values))
	if low == high {
		return low
	}
	return low + " to " + high
}

// speedVerdict is empty unless the speeds differ.
func (p Pruning) speedVerdict() string {
	if !p.DecodeSpeedsDiffer() || len(p.Front) == 0 {
		return ""
	}
	return "No other variant beats these on both quality and modelled speed: " + page.Enumerate(p.Front) + "." +
		page.If(len(p.Variants[0].KLDSums) < 2, " The differences are not tested.")
}

// cacheRemark tells of the variants that the cache holds whole, if there are any.
func (p Pruning) cacheRemark() string {
	var fitting []string
	for _, variant := range p.Variants {
		if variant.CacheExperts != nil && variant.Experts != nil && *variant.CacheExperts >= *variant.Experts {
			fitting = append(fitting, variant.Name)
		}
	}
	if len(fitting) == len(p.Variants) {
		return "Every variant fits in the cache whole, so it hits 100 % and cache-prior routing changes nothing."
	}
	return page.If(len(fitting) > 0,
		"The cache holds the whole of "+page.Enumerate(fitting)+", for a hit rate of 100 %.")
}

func (v Variant) fileBytes() *float64 {
	if v.FileBytes <= 0 {
		return nil
	}
	return new(float64(v.FileBytes))
}
