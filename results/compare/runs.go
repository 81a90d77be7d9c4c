package compare

import (
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// The figures by which runs are ranked and paired.
const (
	MeanKLD = "mean_kld"
	Score   = "score"
)

// Group holds runs of one benchmark that may be ranked together: they share ref, data, protocol and precision.
// Figures of different groups must not share a ranking or a Pareto front.
type Group struct {
	Title      string `json:"title"` // unique in the comparison, such as "kld on wiki.txt"
	Benchmark  string `json:"benchmark"`
	Ref        string `json:"base_model"`
	DataSource string `json:"data_source"`
	Mode       string `json:"mode"` // empty where a document does not say, as are the next two
	Protocol   string `json:"protocol"`
	Precision  string `json:"precision"`
	// Apart says why these runs are not ranked with the first group of the same benchmark.
	Apart []string `json:"apart"`
	// RankedBy is MeanKLD or Score, or empty if the runs are not ranked: one alone, or lower bounds.
	RankedBy string  `json:"ranked_by"`
	Entries  []Entry `json:"runs"`  // the best first
	Pairs    []Pair  `json:"pairs"` // of every two runs that can be paired, for each figure

	// The rest is for the card, and is left zero where no run records it.

	RefBytes         int64                `json:"base_model_size_bytes,omitempty"`
	RefFileBytes     int64                `json:"base_model_file_bytes,omitempty"`
	RefBitsPerWeight float64              `json:"base_model_bits_per_weight,omitempty"`
	RefActivations   *results.Activations `json:"base_model_activations,omitempty"`
	Context          int                  `json:"ctx,omitempty"`
	ScoreName        string               `json:"score_name,omitempty"`
	Sampling         string               `json:"sampling,omitempty"` // in words
	Versions         []string             `json:"moeval_versions,omitempty"`
	Commands         []string             `json:"commands,omitempty"` // that repeat the runs, with public names only
}

// Entry is one coder's result on one benchmark.
type Entry struct {
	Name   string `json:"name"` // unique in the group
	Model  string `json:"model"`
	Source string `json:"source"` // the file or folder
	Rank   *int   `json:"rank"`   // from 1
	// Label is the short name that pages and plots show, and is unique in the group. ShortLabel leaves out the
	// Publisher, which is empty unless the group has several. The first release's comparisons lack all three.
	Label      string `json:"label,omitempty"`
	ShortLabel string `json:"short_label,omitempty"`
	Publisher  string `json:"publisher,omitempty"`
	// BeatenBy counts the runs of the group that are really better. It is nil unless all were paired with this one.
	BeatenBy *int `json:"beaten_by"`

	Bytes         *int64   `json:"model_size_bytes"`
	BitsPerWeight *float64 `json:"model_bits_per_weight"`
	FileBytes     int64    `json:"model_file_bytes,omitempty"` // 0 if unknown
	// Activations is nil unless the coder declares quantised ones.
	Activations *results.Activations `json:"model_activations,omitempty"`
	// Pareto says that no other run of the group is as low in both size and mean KLD, and lower in one. It is
	// nil without a size, a ranking, or KLDs that can be compared.
	Pareto *bool `json:"pareto"`

	Sequences    *int `json:"total_sequences"`
	Tokens       *int `json:"total_tokens"`
	ScoredTokens *int `json:"scored_tokens"`
	// Headline is set where the figures, apart from the Domains, are of some sequences only.
	Headline *results.Headline `json:"headline,omitempty"`

	Caveats           []string                `json:"caveats,omitempty"`
	DifferingSettings []results.Setting       `json:"differing_settings,omitempty"`
	SettingsEffect    *results.SettingsEffect `json:"settings_effect,omitempty"`

	LowerBound bool              `json:"kld_is_lower_bound"`
	MeanKLD    *float64          `json:"mean_kld"`
	MeanKLDCI  *metrics.Interval `json:"mean_kld_ci95"`
	Tail       []TailPoint       `json:"kld_tail"` // from the median to the maximum; empty if unknown
	Top1       *float64          `json:"top1_agreement_pct"`
	Top1CI     *metrics.Interval `json:"top1_agreement_pct_ci95"`
	Top5       *float64          `json:"top5_agreement_pct"`
	RMSDeltaP  *float64          `json:"rms_delta_p_pct,omitempty"`
	Domains    []Domain          `json:"domains"` // "overall" first

	// These are as in results.Block.
	ByPosition   []results.Bin `json:"kld_by_position,omitempty"`
	ByConfidence []results.Bin `json:"kld_by_confidence,omitempty"`

	// Scores has the benchmark's own, named "overall", then its groups'. In probe mode they are not accuracy.
	Scores    []results.Score `json:"scores"`
	Agreement *float64        `json:"exact_match_agreement_pct"`
	Flips     *results.Flips  `json:"flips"`
	Flipped   []Flipped       `json:"flipped_problems"`

	Tiers       *Tiers               `json:"tiers"`
	Layers      []Layer              `json:"checkpoint_layers"` // may skip layers
	Attribution *results.Attribution `json:"attribution"`
	// CostliestLayers ranks the layers that have a detail, the worst first: by attributed KLD if LayersRankedBy
	// is "attributed_kld", else by "isolated_state_cos". It leaves out those that add no error of their own.
	CostliestLayers []int                `json:"costliest_layers"`
	LayersRankedBy  string               `json:"layers_ranked_by"`
	WorstTokens     []results.WorstToken `json:"worst_tokens"`
}

// TailPoint is the KLD below which a percentage of tokens lies: 50, 90, 99, 99.9, and 100 for the maximum.
type TailPoint struct {
	Percent float64           `json:"pct"`
	KLD     float64           `json:"kld"`
	CI      *metrics.Interval `json:"kld_ci95"`
}

// Domain is a named part of the data.
type Domain results.DomainFigures

// Flipped is a problem on which the coder and the ref score differently.
type Flipped results.Flipped

// Tiers are percentages of the coder's routing selections.
type Tiers results.TierFigures

// Layer is as results.Layer. Its detail is nil unless the command layers measured it.
type Layer struct {
	Layer      int               `json:"layer"`
	Kind       string            `json:"kind"`
	StateCos   float64           `json:"state_cos"`
	StateCosCI *metrics.Interval `json:"state_cos_ci95"`
	MoECos     *float64          `json:"moe_cos"`
	MoECosCI   *metrics.Interval `json:"moe_cos_ci95"`
	*results.LayerDetail
}

// The verdicts on a difference.
const (
	Real        = "real"
	WithinNoise = "within noise"
	Identical   = "identical"
	Untested    = "untested" // one sequence or problem gives no error
)

// Pair is the paired difference between two runs: Second's figure minus First's. First is ranked higher.
type Pair struct {
	First      string            `json:"first"`
	Second     string            `json:"second"`
	Neighbours bool              `json:"neighbours"` // in the ranking
	Figure     string            `json:"figure"`     // MeanKLD or Score
	Difference float64           `json:"difference"`
	CI         *metrics.Interval `json:"difference_ci95"` // for this pair alone
	Units      int               `json:"units"`           // the sequences or problems
	P          *float64          `json:"p"`
	// AdjustedP allows for all the group's pairs of this figure, by Holm's method. Below 0.05 the Verdict is Real.
	AdjustedP *float64 `json:"p_holm"`
	Verdict   string   `json:"verdict"`
}

// Better names the run with the lower KLD or the higher score, whether or not the difference is real.
func (p Pair) Better() string {
	if p.Figure == Score && p.Difference > 0 || p.Figure == MeanKLD && p.Difference < 0 {
		return p.Second
	}
	return p.First
}
