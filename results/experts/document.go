// Package experts holds the result of the command experts, and its profile.
package experts

import (
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/metrics/moe"
)

// FormatVersion is the version that this package writes, and Kind the mark by which the document is known.
const (
	FormatVersion = 1
	Kind          = "expert_routing"
)

// Options are the command's own settings.
type Options struct {
	// Budgets, if set, is the bytes of VRAM and of RAM for routed experts, and takes the place of the tiers' shares.
	Budgets *[2]int64 `json:"Budgets"`
	Global  bool      `json:"Global"` // rank all layers' experts together
	// Format, unless it is "", sizes every expert at BitsPerWeight, scales included.
	Format        string  `json:"Format"`
	BitsPerWeight float64 `json:"BitsPerWeight"`
	// CacheExperts is the size of each layer's cache for the headline figures; 0 for as many as are hot or warm.
	CacheExperts int `json:"CacheExperts"`
}

// Plan joins the options to the tiers' shares.
func (o Options) Plan(percents [2]float64) moe.TierPlan {
	return moe.TierPlan{Percents: percents, Bytes: o.Budgets, Global: o.Global}
}

// Document is result.json.
type Document struct {
	FormatVersion int     `json:"format_version"`
	Kind          string  `json:"kind"`
	Model         string  `json:"model"`
	ModelBytes    int64   `json:"model_size_bytes"`
	Hardware      string  `json:"hardware"`
	Precision     string  `json:"precision"`
	DataSource    string  `json:"data_source"`
	WallSeconds   float64 `json:"wall_time_sec"`
	Sequences     int     `json:"total_sequences"`
	Tokens        int     `json:"total_tokens"`
	Experts       int     `json:"total_experts"` // of all layers
	CacheExperts  int     `json:"cache_experts"` // in each layer, for the hit rates of all Figures
	// Caveats are the warnings that bear on the figures.
	Caveats []string `json:"caveats"`
	Figures
	Tiers    Tiers     `json:"tiers"`
	Curve    []Point   `json:"cache_curve"` // empty if there is only one sequence
	Domains  []Domain  `json:"domains"`
	Overlaps []Overlap `json:"domain_overlaps"`
	Layers   []Layer   `json:"layers"` // those with experts
}

// Figures describe some selections: all, a domain's or a layer's. Those that need a ranking are out of sample, and
// nil if there is only one sequence.
type Figures struct {
	Dead int `json:"dead_experts"` // never chosen

	Hot           *float64          `json:"hot_pct"`
	HotCI         *metrics.Interval `json:"hot_pct_ci95"`
	Warm          *float64          `json:"warm_pct"`
	WarmCI        *metrics.Interval `json:"warm_pct_ci95"`
	Cold          *float64          `json:"cold_pct"`
	ColdCI        *metrics.Interval `json:"cold_pct_ci95"`
	HotWarm       *float64          `json:"hot_warm_pct"`
	HotWarmCI     *metrics.Interval `json:"hot_warm_pct_ci95"`
	ChanceHot     *float64          `json:"chance_hot_pct"`
	ChanceHotWarm *float64          `json:"chance_hot_warm_pct"`

	Recall       *float64          `json:"lookahead_recall_pct"`
	RecallCI     *metrics.Interval `json:"lookahead_recall_pct_ci95"`
	ChanceRecall *float64          `json:"chance_lookahead_recall_pct"`
	ColdRecall   *float64          `json:"lookahead_cold_recall_pct"`
	ColdRecallCI *metrics.Interval `json:"lookahead_cold_recall_pct_ci95"`
	Wasted       *float64          `json:"lookahead_wasted_pct"` // of the cold experts that are predicted
	WastedCI     *metrics.Interval `json:"lookahead_wasted_pct_ci95"`
	// WastedPerToken counts those experts.
	WastedPerToken *float64          `json:"lookahead_wasted_per_token"`
	Effective      *float64          `json:"lookahead_effective_hit_pct"`
	EffectiveCI    *metrics.Interval `json:"lookahead_effective_hit_pct_ci95"`

	HitRates
}

// HitRates are those of one size of cache.
type HitRates struct {
	LRU       *float64          `json:"lru_hit_pct"`
	LRUCI     *metrics.Interval `json:"lru_hit_pct_ci95"`
	Static    *float64          `json:"static_hit_pct"`
	StaticCI  *metrics.Interval `json:"static_hit_pct_ci95"`
	Optimal   *float64          `json:"optimal_hit_pct"`
	OptimalCI *metrics.Interval `json:"optimal_hit_pct_ci95"`
	ChanceHit *float64          `json:"chance_hit_pct"`
}

// Point is one size of cache.
type Point struct {
	Experts int   `json:"cache_experts"` // in each layer
	Bytes   int64 `json:"cache_bytes"`   // of all layers' caches, at each layer's mean size of an expert
	HitRates
}

// Tiers is the assignment that the profile holds, which is ranked on all the text. Lists are hot, warm, cold.
type Tiers struct {
	Ranking  string      `json:"ranking"` // "layer" or "global"
	Percents *[2]float64 `json:"shares_pct"`
	VRAM     *int64      `json:"vram_bytes"`
	RAM      *int64      `json:"ram_bytes"`
	Format   *string     `json:"expert_format"` // nil for the checkpoint's own
	Experts  [3]int      `json:"experts"`
	Bytes    [3]int64    `json:"bytes"`
	// OtherBytes is the stored size of all weights but the routed experts'. No budget covers them.
	OtherBytes int64 `json:"other_bytes"`
}

// Domain is the figures of one named part of the data, under the tiers and warm starts of all of it.
type Domain struct {
	Name      string `json:"name"`
	Sequences int    `json:"total_sequences"`
	Tokens    int    `json:"total_tokens"`
	Figures
	Curve []Point `json:"cache_curve"`
}

// Overlap says how far two domains have the same favourite experts.
type Overlap struct {
	Domains [2]string `json:"domains"`
	Shared  float64   `json:"overlap_pct"`
	Chance  float64   `json:"chance_overlap_pct"`
}

// Layer is the figures of one layer.
type Layer struct {
	Layer       int    `json:"layer"`
	Experts     int    `json:"experts"`
	TopK        int    `json:"top_k"`
	TierExperts [3]int `json:"tier_experts"`
	Figures
	DeadIDs []int `json:"dead_expert_ids"`
}
