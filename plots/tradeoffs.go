package plots

import (
	"slices"

	"github.com/moeval/moeval/results/prune"
)

func variantLabels(m medium, sweep prune.Pruning) []string {
	return m.labels(each(sweep.Variants, func(variant prune.Variant) string { return variant.Name }), nameWidth)
}

func variantScatter(
	m medium, sweep prune.Pruning, label string, front []string, read func(prune.Variant) *float64,
) *sheet {
	var options []option
	for i, name := range variantLabels(m, sweep) {
		if variant := sweep.Variants[i]; read(variant) != nil && variant.MeanKLD != nil {
			options = append(options, option{
				name, *read(variant), *variant.MeanKLD, variant.MeanKLDCI, slices.Contains(front, variant.Name),
			})
		}
	}
	if len(options) == 0 {
		return nil
	}
	return scatter(options, label, true).partial(m, len(options), len(sweep.Variants))
}

func pruningSpeed(m medium, sweep prune.Pruning) *sheet {
	if !sweep.DecodeSpeedsDiffer() {
		return nil
	}
	sweep.Variants = slices.Clone(sweep.Variants)
	for i := range sweep.Variants {
		variant := &sweep.Variants[i]
		variant.MeanKLD, variant.MeanKLDCI = variant.KLDAtSpeed()
	}
	f := variantScatter(m, sweep, "modelled decode speed, with four readers (tokens/s)", sweep.Front,
		func(variant prune.Variant) *float64 { return variant.DecodeTokensPerSecond })
	if f != nil {
		f.title = "Pruning: quality against modelled speed (lower right is better)"
		f.about = "Each variant's mean KL divergence, under cache-prior routing if that was measured, against its " +
			"modelled decode speed, with the best trade-offs"
	}
	return f
}

// pruningSize shows the whole model's size, or for a sweep that lacks it, the experts'.
func pruningSize(m medium, sweep prune.Pruning) *sheet {
	label, size := "size of the experts (GB)", func(variant prune.Variant) *float64 { return variant.ExpertGB }
	if !slices.ContainsFunc(sweep.Variants, func(variant prune.Variant) bool { return variant.FileBytes <= 0 }) {
		unit, unitBytes := "MB", 1e6
		if slices.ContainsFunc(sweep.Variants, func(variant prune.Variant) bool { return variant.FileBytes >= 1e9 }) {
			unit, unitBytes = "GB", 1e9
		}
		label = "size of the whole model (" + unit + ")"
		size = func(variant prune.Variant) *float64 { return new(float64(variant.FileBytes) / unitBytes) }
	}
	f := variantScatter(m, sweep, label, nil, size)
	if f != nil {
		f.title = "Pruning: quality against size (lower left is better)"
		f.about = "Each variant's mean KL divergence against the " + label
	}
	return f
}

// pruningRouting has a linear scale, since a cost can be below 0. Its marks are numbered as in the sweep's other
// figures.
func pruningRouting(m medium, sweep prune.Pruning) *sheet {
	var options []option
	changes := false
	for i, name := range variantLabels(m, sweep) {
		if variant := sweep.Variants[i]; variant.HitRateGain != nil && variant.KLDCost != nil {
			options = append(options, option{
				label: name, x: 100 * *variant.HitRateGain, kld: *variant.KLDCost, interval: variant.KLDCostCI,
			})
			changes = changes || *variant.HitRateGain != 0 || *variant.KLDCost != 0
		}
	}
	if !changes {
		return nil
	}
	f := scatterOn(scale{axis: around("mean KL divergence added", append(kldsOf(options), 0))}, options,
		"hit rate gained (percentage points)", true)
	f.title = "Cache-prior routing: what it gains and costs (lower right is better)"
	f.about = "The mean KL divergence that cache-prior routing adds to each variant against the hit rate that it " +
		"gains, with paired 95 % intervals"
	return f.partial(m, len(options), len(sweep.Variants))
}
