package comparison

import (
	"cmp"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/pruning"
	"github.com/moeval/moeval/results/table"
	"github.com/moeval/moeval/results/wording"
)

func (p Pruning) tables() []table.Table {
	type row = pruning.Variant
	name := naming(text("variant", "variant", func(v row) string { return v.Name }))
	quality := []table.Field[row]{
		name, integer("experts", "k_experts", func(v row) *int { return v.Experts }),
		number("GB", "total_expert_gb", four, func(v row) *float64 { return v.ExpertGB }),
		number("mean KLD", "tier1_mean_kld", ShowKLD, func(v row) *float64 { return v.MeanKLD }),
		interval("tier1_mean_kld", wording.Three, func(v row) *metrics.Interval { return v.MeanKLDCI }),
		number("top-1 %", "tier1_mean_top1_pct", percent, func(v row) *float64 { return v.Top1 }),
	}
	var domains, notes []string
	for _, variant := range p.Variants {
		for _, perplexity := range variant.Perplexities {
			if !slices.Contains(domains, perplexity.Domain) {
				domains = append(domains, perplexity.Domain)
			}
		}
		if variant.Note != "" && !slices.Contains(notes, variant.Note) {
			notes = append(notes, variant.Note)
		}
	}
	for _, domain := range domains {
		quality = append(quality, number("ppl "+domain, "tier1_ppl_"+domain, five, func(v row) *float64 {
			if at := slices.IndexFunc(v.Perplexities, func(own pruning.Perplexity) bool { return own.Domain == domain }); at >= 0 {
				return &v.Perplexities[at].Value
			}
			return nil
		}))
	}
	quality = append(quality,
		text("rubric", "tier2_pass_str", func(v row) string { return v.Passed }),
		integer("stalls", "tier2_stalls", func(v row) *int { return v.Stalls }),
		integer("truncated", "tier2_truncated", func(v row) *int { return v.Truncated }))

	speedNote := "Speeds are modelled, not measured"
	if device := p.Variants[0].Device; device != "" {
		speedNote += ", for the device " + device
	}
	speedNote += "; decoding has cache-prior routing (MoCE), and four readers unless it says one. The Pareto front is of KLD, under that routing if it was measured, against decode speed."
	if format := p.Variants[0].ExpertFormat; format != "" {
		notes = append([]string{"Sizes are of the experts, in the format " + format + "."}, notes...)
	}
	return []table.Table{
		table.Of("pruning", p.Name+": pruning, size and quality", strings.Join(notes, " "), p.Variants, quality...),
		table.Of("pruning-speed", p.Name+": pruning, cache and speed", speedNote, p.Variants, name,
			number("decode tok/s", "decode_tok_s", four, func(v row) *float64 { return v.DecodeTokensPerSecond }),
			number("one reader", "decode_tok_s_1th", four, func(v row) *float64 { return v.DecodeOneReader }),
			number("prefill tok/s", "cold_prefill_4096_tok_s_pread4", four, func(v row) *float64 { return v.PrefillTokensPerSecond }),
			number("hit rate", "oos_hit_rate_lru0", four, func(v row) *float64 { return v.HitRate }),
			number("with MoCE", "oos_hit_rate_moce", four, func(v row) *float64 { return v.HitRatePrior }),
			answer("Pareto", "pareto", func(v row) *bool {
				return map[bool]*bool{true: new(slices.Contains(p.Front, v.Name))}[v.MeanKLD != nil && v.DecodeTokensPerSecond != nil]
			}),
			number("misses per token", "oos_misses_per_tok_moce", four, func(v row) *float64 { return v.MissesPerToken }),
			number("non-resident GB", "nonresident_expert_gb", four, func(v row) *float64 { return v.NonresidentGB }),
			number("prefill 256, s", "cold_256tok_prefill_floor_sec_pread4", three, func(v row) *float64 { return v.PrefillFloorSeconds }),
			number("decode 256, s", "decode_256tok_sec_moce_pread4", three, func(v row) *float64 { return v.DecodeSeconds })),
		table.Of("pruning-routing", p.Name+": pruning, what cache-prior routing gains and costs",
			"Differences from the same variant under standard routing, paired by sequence.", p.Variants, name,
			integer("cache", "oos_cache_experts", func(v row) *int { return v.CacheExperts }),
			number("hit rate gained", "oos_hit_rate_gain_moce", signed, func(v row) *float64 { return v.HitRateGain }),
			number("KLD added", "oos_kld_cost_moce", signed, func(v row) *float64 { return v.KLDCost }),
			interval("oos_kld_cost_moce", wording.Signed, func(v row) *metrics.Interval { return v.KLDCostCI }),
			number("top-1 lost", "oos_top1_cost_pct_moce", signed, func(v row) *float64 { return v.Top1Cost })),
	}
}

func (c Campaign) tables() []table.Table {
	places := func(count int) (all []int) {
		for i := range count {
			all = append(all, i)
		}
		return all
	}
	coverage := []table.Field[int]{naming(text("model", "model", func(model int) string { return c.Models[model] }))}
	for column, backends := range c.Backends {
		coverage = append(coverage, integer(backends, backends, func(model int) *int { return &c.Coverage[model][column] }))
	}
	planning := func(check string) *int {
		return new(len(slices.DeleteFunc(slices.Clone(c.Cells), func(cell Cell) bool { return !slices.Contains(cell.Checks, check) })))
	}
	return []table.Table{
		table.Of("coverage", c.Name+": cells by model and back ends",
			"A plan with no results, of revision "+cmp.Or(c.Revision, "unknown")+".", places(len(c.Models)), coverage...),
		table.Of("checks", c.Name+": planned checks", "", Checks,
			naming(text("check", "check", func(check string) string { return check })), integer("cells", "cells", planning)),
		detail(table.Of("cells", c.Name+": cells", "", places(len(c.Cells)),
			naming(integer("cell", "cell", func(i int) *int { return new(i + 1) })),
			text("model", "model", func(i int) string { return c.Cells[i].Model }),
			text("back ends", "backends", func(i int) string { return c.Cells[i].Backends }),
			text("strategy", "strategy", func(i int) string { return c.Cells[i].Strategy }),
			text("devices", "devices", func(i int) string { return c.Cells[i].Devices }),
			integer("ranks", "mpi_ranks", func(i int) *int { return c.Cells[i].Ranks }),
			number("context", "context_length", wording.Whole, func(i int) *float64 { return float(c.Cells[i].Context) }),
			text("checks", "checks", func(i int) string { return strings.Join(c.Cells[i].Checks, " ") }),
			text("id", "id", func(i int) string { return c.Cells[i].ID }))),
	}
}
