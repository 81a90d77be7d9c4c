package prune

import (
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/schema"
)

// Schema describes result.json.
var Schema = schema.Of[[]Row]("pruning", "The result of moeval prune", FormatVersion)

// AddedLater implements schema.Extended.
func (Details) AddedLater() []string { return []string{"caveats"} }

// AddedLater implements schema.Extended.
func (Variant) AddedLater() []string {
	return []string{
		"oos_cache_experts", "oos_hit_rate_gain_moce", "oos_hit_rate_gain_moce_ci95", "oos_mean_kld_moce",
		"oos_mean_kld_moce_ci95", "oos_kld_cost_moce", "oos_kld_cost_moce_ci95", "oos_top1_cost_pct_moce",
		"oos_top1_cost_pct_moce_ci95",
	}
}

// DescribeKeys implements schema.Computed.
func (Variant) DescribeKeys(s *schema.Shape) { schema.AddPattern[float64](s, "^tier1_ppl_") }

// DescribeKeys implements schema.Computed.
func (Row) DescribeKeys(s *schema.Shape) {
	const domain = "^tier1_(ppl|kld|top1_pct)_"
	s.Require("tier2_rubric_version")
	s.Require("tier2_pass_str")
	schema.AddPattern[float64](s, "^(total|nonresident)_expert_gb_")
	schema.AddPattern[float64](s, "^oos_(hit_rate|misses_per_tok)_lru_moce[0-9]+$")
	schema.AddPattern[*float64](s, "_decode_tok_s_[14]th_moce$")
	schema.AddPattern[*metrics.Interval](s, domain+".+_ci95$")
	schema.AddPattern[any](s, domain)
	s.NumbersUnless("^([^t]|t[^i]|ti[^e]|tie[^r]|tier[^1])|_ci95$|th_moce$|^tier1_kld_routing_note$",
		"The keys that start with tier1_ are numbers, but for intervals and the note.")
}
