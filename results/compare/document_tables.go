package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/prune"
	"github.com/moeval/moeval/results/wording"
)

func (p Pruning) tables() []page.Table {
	type row = prune.Variant
	name := naming(textCell("variant", "variant", func(v row) string { return v.Name }))
	quality := []page.Field[row]{
		name, integer("experts", "k_experts", func(v row) *int { return v.Experts }),
		numberCell("GB", "total_expert_gb", four, func(v row) *float64 { return v.ExpertGB }),
		numberCell("mean KLD", "tier1_mean_kld", ShowKLD, func(v row) *float64 { return v.MeanKLD }),
		interval("tier1_mean_kld", wording.Three, func(v row) *metrics.Interval { return v.MeanKLDCI }),
		numberCell("top-1 %", "tier1_mean_top1_pct", percent, func(v row) *float64 { return v.Top1 }),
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
		quality = append(quality, numberCell("ppl "+domain, "tier1_ppl_"+domain, five, func(v row) *float64 {
			if at := slices.IndexFunc(v.Perplexities, func(own prune.Perplexity) bool { return own.Domain == domain }); at >= 0 {
				return &v.Perplexities[at].Value
			}
			return nil
		}))
	}
	quality = append(quality,
		textCell("rubric", "tier2_pass_str", func(v row) string { return v.Passed }),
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
	return []page.Table{
		page.Of("pruning", p.Name+": pruning, size and quality", strings.Join(notes, " "), p.Variants, quality...),
		page.Of("pruning-speed", p.Name+": pruning, cache and speed", speedNote, p.Variants, name,
			numberCell("decode tok/s", "decode_tok_s", four, func(v row) *float64 { return v.DecodeTokensPerSecond }),
			numberCell("one reader", "decode_tok_s_1th", four, func(v row) *float64 { return v.DecodeOneReader }),
			numberCell("prefill tok/s", "cold_prefill_4096_tok_s_pread4", four, func(v row) *float64 { return v.PrefillTokensPerSecond }),
			numberCell("hit rate", "oos_hit_rate_lru0", four, func(v row) *float64 { return v.HitRate }),
			numberCell("with MoCE", "oos_hit_rate_moce", four, func(v row) *float64 { return v.HitRatePrior }),
			answer("Pareto", "pareto", func(v row) *bool {
				return map[bool]*bool{true: new(slices.Contains(p.Front, v.Name))}[v.MeanKLD != nil && v.DecodeTokensPerSecond != nil]
			}),
			numberCell("misses per token", "oos_misses_per_tok_moce", four, func(v row) *float64 { return v.MissesPerToken }),
			numberCell("non-resident GB", "nonresident_expert_gb", four, func(v row) *float64 { return v.NonresidentGB }),
			numberCell("prefill 256, s", "cold_256tok_prefill_floor_sec_pread4", three, func(v row) *float64 { return v.PrefillFloorSeconds }),
			numberCell("decode 256, s", "decode_256tok_sec_moce_pread4", three, func(v row) *float64 { return v.DecodeSeconds })),
		page.Of("pruning-routing", p.Name+": pruning, what cache-prior routing gains and costs",
			"Differences from the same variant under standard routing, paired by sequence.", p.Variants, name,
			integer("cache", "oos_cache_experts", func(v row) *int { return v.CacheExperts }),
			numberCell("hit rate gained", "oos_hit_rate_gain_moce", signed, func(v row) *float64 { return v.HitRateGain }),
			numberCell("KLD added", "oos_kld_cost_moce", signed, func(v row) *float64 { return v.KLDCost }),
			interval("oos_kld_cost_moce", wording.Signed, func(v row) *metrics.Interval { return v.KLDCostCI }),
			numberCell("top-1 lost", "oos_top1_cost_pct_moce", signed, func(v row) *float64 { return v.Top1Cost })),
	}
}

func (c Campaign) tables() []page.Table {
	places := func(count int) (all []int) {
		for i := range count {
			all = append(all, i)
		}
		return all
	}
	coverage := []page.Field[int]{naming(textCell("model", "model", func(model int) string { return c.Models[model] }))}
	for column, backends := range c.Backends {
		coverage = append(coverage, integer(backends, backends, func(model int) *int { return &c.Coverage[model][column] }))
	}
	planning := func(check string) *int {
		return new(len(slices.DeleteFunc(slices.Clone(c.Cells), func(cell Cell) bool { return !slices.Contains(cell.Checks, check) })))
	}
	return []page.Table{
		page.Of("coverage", c.Name+": cells by model and back ends",
			"A plan with no results, of revision "+cmp.Or(c.Revision, "unknown")+".", places(len(c.Models)), coverage...),
		page.Of("checks", c.Name+": planned checks", "", Checks,
			naming(textCell("check", "check", func(check string) string { return check })), integer("cells", "cells", planning)),
		detail(page.Of("cells", c.Name+": cells", "", places(len(c.Cells)),
			naming(integer("cell", "cell", func(i int) *int { return new(i + 1) })),
			textCell("model", "model", func(i int) string { return c.Cells[i].Model }),
			textCell("back ends", "backends", func(i int) string { return c.Cells[i].Backends }),
			textCell("strategy", "strategy", func(i int) string { return c.Cells[i].Strategy }),
			textCell("devices", "devices", func(i int) string { return c.Cells[i].Devices }),
			integer("ranks", "mpi_ranks", func(i int) *int { return c.Cells[i].Ranks }),
			numberCell("context", "context_length", wording.Whole, func(i int) *float64 { return float(c.Cells[i].Context) }),
			textCell("checks", "checks", func(i int) string { return strings.Join(c.Cells[i].Checks, " ") }),
			textCell("id", "id", func(i int) string { return c.Cells[i].ID }))),
	}
}
