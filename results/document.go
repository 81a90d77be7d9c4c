// Package results holds the files of a run's folder as types, and reads them back.
//
// The ref is the reference model and the coder the model compared with it. Percentages run from 0 to
// 100, divergences are in nats, and a nil pointer means "not measured". docs/reference/results.md defines every key.
// The package computes and draws nothing: see the packages metrics and plots.
package results

import (
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/metrics/moe"
)

// FormatVersion is the version of the files that this package describes. Keys may be added within a version.
const FormatVersion = 1

// The names of the benchmarks.
const (
	KLD           = "kld"
	AIME2025      = "aime2025"
	LiveCodeBench = "livecodebench"
	LongBench     = "longbench"
)

// Document is result.json: the comparison of one coder with its ref.
type Document struct {
	FormatVersion   int    `json:"format_version"`
	Model           string `json:"model"`      // the coder
	BaseModel       string `json:"base_model"` // the ref
	Hardware        string `json:"hardware"`
	LayersEvaluated int    `json:"layers_evaluated"`
	ShardsEvaluated string `json:"shards_evaluated"`
	Protocol        string `json:"protocol,omitempty"`
	Precision       string `json:"precision,omitempty"`
	// SixteenBits says that both models were multiplied in 16-bit integers, or on a GPU in float16, where they would
	// have been in float32.
	SixteenBits bool `json:"sixteen_bits,omitempty"`

	// The sizes are zero, and absent from the file, where they are unknown.
	ModelBytes             int64   `json:"model_size_bytes,omitempty"`
	ModelBitsPerWeight     float64 `json:"model_bits_per_weight,omitempty"`
	BaseModelBytes         int64   `json:"base_model_size_bytes,omitempty"`
	BaseModelBitsPerWeight float64 `json:"base_model_bits_per_weight,omitempty"`

	// The sizes of the weights' files, headers and unused tensors included. They are absent for a view or a server.
	ModelFileBytes     int64 `json:"model_file_bytes,omitempty"`
	BaseModelFileBytes int64 `json:"base_model_file_bytes,omitempty"`
	// ModelName is the name that the user gave the coder, if any.
	ModelName string `json:"model_name,omitempty"`

	// KeptExperts are the ref's that a view keeps, if it prunes.
	KeptExperts []moe.Selection `json:"model_kept_experts,omitempty"`

	// BaseModelIsLogits says that the ref is llama.cpp's logits file, which has no size, layers or settings.
	BaseModelIsLogits bool `json:"base_model_is_logits,omitempty"`

	// These are absent for a model that declares no quantised activations.
	ModelActivations     *Activations `json:"model_activations,omitempty"`
	BaseModelActivations *Activations `json:"base_model_activations,omitempty"`

	// Caveats are the warnings that bear on the figures. Read takes them from the Run where a file lacks the key.
	Caveats []string `json:"caveats"`
	// DifferingSettings are those of the coder that are not the ref's. Each block measures their effect.
	DifferingSettings []Setting `json:"differing_settings,omitempty"`

	KLD       *Block `json:"kld_benchmark,omitempty"`
	AIME      *Block `json:"aime2025_benchmark,omitempty"`
	LCB       *Block `json:"livecodebench_rolling_window,omitempty"`
	LongBench *Block `json:"longbench_benchmark,omitempty"`

	AIMEProblems      []AIMEProblem      `json:"aime2025_problems,omitempty"`
	LCBProblems       []LCBProblem       `json:"lcb_problems,omitempty"`
	LongBenchProblems []LongBenchProblem `json:"longbench_problems,omitempty"`
}

// Activations says what became of the activations that a checkpoint quantises.
type Activations struct {
	Rounded bool     `json:"rounded"` // false under --weights-only
	Formats []string `json:"formats"` // such as "NVFP4" or "FP8 by token"
}

// Words names the formats, and says if they were not applied. It is empty for nil.
func (a *Activations) Words() string {
	if a == nil {
		return ""
	}
	formats := strings.Join(a.Formats, " and ")
	if a.Rounded {
		return "activations rounded to " + formats
	}
	return "weights only: activations not rounded to " + formats
}

// Blocks returns the benchmarks that the document holds, in the file's order.
func (d Document) Blocks() []*Block {
	var blocks []*Block
	for _, block := range []*Block{d.KLD, d.AIME, d.LCB, d.LongBench} {
		if block != nil {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// Benchmark returns the name of one of the document's blocks, such as AIME2025, or "" for any other.
func (d Document) Benchmark(block *Block) string {
	switch block {
	case nil:
	case d.KLD:
		return KLD
	case d.AIME:
		return AIME2025
	case d.LCB:
		return LiveCodeBench
	case d.LongBench:
		return LongBench
	}
	return ""
}

// Block is what one benchmark measured. Its JSON form is flat: the fields tagged "-" are spread among
// the other keys, as their types describe.
type Block struct {
	Mode       string `json:"mode"`        // "probe": one teacher-forced pass; or "generate"
	DataSource string `json:"data_source"` // "sample" for the built-in data

	TotalSequences int `json:"total_sequences"`
	TotalTokens    int `json:"total_tokens"`
	ScoredTokens   int `json:"scored_tokens"`

	WallSeconds             float64  `json:"wall_time_sec"`
	MoESeconds              *float64 `json:"moe_gpu_sec"`
	MoELayerTokensPerSecond *float64 `json:"moe_layer_tokens_per_sec"`
	TokensPerSecond         *float64 `json:"end_to_end_tokens_per_sec"`
	// TimeShare is set where benchmarks shared a pass: the times are the pass's, multiplied by this
	// benchmark's share of its tokens.
	TimeShare *float64 `json:"time_share_by_tokens,omitempty"`

	// Divergence is nil if it was not measured, as with a server that gives no log-probabilities. Its keys
	// are then null.
	*Divergence `json:"-"`

	AIME       *AIMEScore  `json:"-"`
	LCB        *LCBScore   `json:"-"`
	Task       *Task       `json:"-"` // nil for kld
	Generation *Generation `json:"-"` // nil in probe mode
	Domains    []Domain    `json:"-"`
	Tiers      *Tiers      `json:"-"`

	// Replies is set where kld scored what the ref wrote.
	Replies *Replies `json:"replies,omitempty"`
	// Headline is set where the block has tokens that its divergence leaves out.
	Headline *Headline `json:"headline,omitempty"`
	// SettingsEffect is nil if no setting differs, or the ref's weights cannot run under the coder's.
	SettingsEffect *SettingsEffect `json:"settings_effect,omitempty"`

	// These break the divergence down by a token's position in its sequence, and by the probability of the ref's top
	// token. Earlier releases have neither, and the second is absent unless every token has that probability.
	ByPosition   []Bin `json:"kld_by_position,omitempty"`
	ByConfidence []Bin `json:"kld_by_confidence,omitempty"`

	Flips       *Flips       `json:"flips,omitempty"`
	LlamaCpp    *LlamaCpp    `json:"llama_cpp,omitempty"`
	Attribution *Attribution `json:"attribution,omitempty"`
	Layers      []Layer      `json:"checkpoint_layers"`
	WorstTokens []WorstToken `json:"worst_tokens"`
}

// Divergence compares the models' next-token distributions over the scored tokens.
type Divergence struct {
	// LowerBound says that a server gave only its TopK most probable tokens, so that every KLD of the block
	// is a lower bound, and not comparable with a KLD over the whole vocabulary.
	LowerBound bool `json:"kld_is_lower_bound"`
	TopK       int  `json:"kld_top_k,omitempty"`

	Top1      float64           `json:"top1_agreement_pct"`
	Top1CI    *metrics.Interval `json:"top1_agreement_pct_ci95"`
	Top5      float64           `json:"top5_agreement_pct"`
	Top5CI    *metrics.Interval `json:"top5_agreement_pct_ci95"`
	MeanKLD   float64           `json:"mean_kld"`
	MeanKLDCI *metrics.Interval `json:"mean_kld_ci95"`

	MedianKLD   float64           `json:"median_kld"`
	MedianKLDCI *metrics.Interval `json:"median_kld_ci95"`
	P90KLD      float64           `json:"p90_kld"`
	P90KLDCI    *metrics.Interval `json:"p90_kld_ci95"`
	P99KLD      float64           `json:"p99_kld"`
	P99KLDCI    *metrics.Interval `json:"p99_kld_ci95"`
	P999KLD     float64           `json:"p999_kld"`
	P999KLDCI   *metrics.Interval `json:"p999_kld_ci95"`
	MaxKLD      float64           `json:"max_kld"`

	// RMSDeltaP is the root mean square change in the true token's probability, in percentage points.
	RMSDeltaP   float64           `json:"rms_delta_p_pct"`
	RMSDeltaPCI *metrics.Interval `json:"rms_delta_p_pct_ci95"`

	// The mean probability, from 0 to 1, that each model gives to ids outside the shared vocabulary.
	ExcludedMassCoder *float64 `json:"excluded_mass_coder"`
	ExcludedMassRef   *float64 `json:"excluded_mass_ref"`

	Overall Perplexity `json:"-"`
}

// Perplexity compares exp(mean loss). Its keys are prefixed with "overall_" or a domain's name.
type Perplexity struct {
	Coder   float64           `json:"ppl_coder"`
	CoderCI *metrics.Interval `json:"ppl_coder_ci95"`
	Ref     float64           `json:"ppl_ref"`
	RefCI   *metrics.Interval `json:"ppl_ref_ci95"`
	Delta   float64           `json:"delta_ppl"` // coder minus ref
	DeltaCI *metrics.Interval `json:"delta_ppl_ci95"`
}

// Headline is the block's first sequences, which are the problems of aime2025's probe. All figures are of those
// alone, apart from the block's counts and times, its Domains, its excluded masses and its Overall perplexity, which
// take in the built-in code passages too.
type Headline struct {
	Sequences    int `json:"total_sequences"`
	ScoredTokens int `json:"scored_tokens"`
	Perplexity
}

// Measured returns the sequences and tokens that the block's divergence is of, and their perplexity.
func (b *Block) Measured() Headline {
	if b.Headline != nil {
		return *b.Headline
	}
	whole := Headline{Sequences: b.TotalSequences, ScoredTokens: b.ScoredTokens}
	if b.Divergence != nil {
		whole.Perplexity = b.Overall
	}
	return whole
}

// Domain is a named part of the data. Its keys are prefixed with its name and "_".
type Domain struct {
	Name         string            `json:"-"`
	Sequences    int               `json:"total_sequences"`
	ScoredTokens int               `json:"scored_tokens"`
	MeanKLD      float64           `json:"mean_kld"`
	MeanKLDCI    *metrics.Interval `json:"mean_kld_ci95"`
	Top1         float64           `json:"top1_agreement_pct"`
	Top1CI       *metrics.Interval `json:"top1_agreement_pct_ci95"`
	Perplexity
}

// Bin is the scored tokens for which some quantity is at least From and below To. A probability of 1 is in the last
// bin. A list of bins ascends, and leaves out those without tokens.
type Bin struct {
	From         float64           `json:"from"`
	To           float64           `json:"to"`
	Sequences    int               `json:"total_sequences"` // that have a token in it
	ScoredTokens int               `json:"scored_tokens"`
	MeanKLD      float64           `json:"mean_kld"`
	MeanKLDCI    *metrics.Interval `json:"mean_kld_ci95"` // nil with few sequences or tokens
}

// Tiers says where the coder's routing selections land. Without tiers, every one of its keys is null.
type Tiers struct {
	Source string `json:"strata_tier_source"` // "expert_tiers", "profile" or "cross-fitted"
	TierShares

	// Deep is the hot and warm share over the last four MoE layers, whose numbers are part of its key.
	Deep                float64 `json:"-"`
	DeepFirst, DeepLast int     `json:"-"`
}

// TierShares are percentages of routing selections, in one layer or in all. The chance shares are
// percentages of experts: what random routing would score.
type TierShares struct {
	Hot           float64  `json:"strata_tier1_hot_vram_pct"`
	Warm          float64  `json:"strata_tier2_warm_ram_pct"`
	Cold          float64  `json:"strata_tier3_cold_disk_pct"`
	HotWarm       float64  `json:"strata_hot_warm_static_pct"`
	ChanceHot     float64  `json:"strata_chance_hot_pct"`
	ChanceHotWarm float64  `json:"strata_chance_hot_warm_pct"`
	LookAhead     *float64 `json:"strata_router_lookahead_effective_hit_pct"`
}

// Layer compares what the two models' layer computes, each on its own states.
type Layer struct {
	Layer      int               `json:"layer"` // from 0
	Kind       string            `json:"kind"`  // the token mixer
	MoE        bool              `json:"moe"`
	Seconds    float64           `json:"sec"`
	MoESeconds float64           `json:"moe_sec"`
	MoECos     *float64          `json:"moe_cos"` // of the feed-forward block's output, dense or not; nil without one
	MoECosCI   *metrics.Interval `json:"moe_cos_ci95"`
	StateCos   float64           `json:"state_cos"`
	StateCosCI *metrics.Interval `json:"state_cos_ci95"`
	Tiers      *TierShares       `json:"tiers,omitempty"`
	*LayerDetail
}

// WorstToken is a position at which the models differ most, as text.
type WorstToken struct {
	Sequence     int     `json:"sequence"`
	Position     int     `json:"position"`
	Domain       string  `json:"domain"`
	KLD          float64 `json:"kld"`
	Context      string  `json:"context"` // the text just before the token
	Token        string  `json:"token"`   // what the data has there
	RefTop1      string  `json:"top1_ref"`
	CoderTop1    string  `json:"top1_coder"`
	RefLogProb   float64 `json:"logprob_ref"` // of Token
	CoderLogProb float64 `json:"logprob_coder"`
}

// Setting is one in which the coder's network differs from the ref's, such as its rotary frequencies.
type Setting struct {
	Name   string `json:"name"`
	Ref    string `json:"ref"`
	Coder  string `json:"coder"`
	Layers []int  `json:"layers"` // the ref's that have it; empty if it is outside the layers
}

// SettingsEffect is the divergence from the ref of its own weights under the coder's settings, on the same tokens as
// the coder's.
type SettingsEffect struct {
	MeanKLD   float64           `json:"mean_kld"`
	MeanKLDCI *metrics.Interval `json:"mean_kld_ci95"`
	// Share is MeanKLD in per cent of the coder's. Errors do not add up exactly, so it can pass 100. It is 0 if
	// the coder has no KLD.
	Share float64 `json:"share_pct"`
}

// LlamaCpp holds the statistics that llama-perplexity prints, computed as that tool computes them.
type LlamaCpp struct {
	PPLCoder      StandardError `json:"ppl_coder"`
	PPLRef        StandardError `json:"ppl_ref"`
	Correlation   *float64      `json:"log_ppl_correlation_pct"` // nil if either loss does not vary
	LogPPLRatio   StandardError `json:"log_ppl_ratio"`
	PPLRatio      StandardError `json:"ppl_ratio"`
	PPLDifference StandardError `json:"ppl_difference"`
	MeanKLD       StandardError `json:"mean_kld"`
	MeanDeltaP    StandardError `json:"mean_delta_p_pct"`
	RMSDeltaP     StandardError `json:"rms_delta_p_pct"`
	SameTop       StandardError `json:"same_top_p_pct"`

	// The points run from the maximum down to the minimum.
	KLDPoints    []Point `json:"kld_points"`
	DeltaPPoints []Point `json:"delta_p_pct_points"`
}

// StandardError is a value with one standard error, tokens being taken as independent. That error is too
// small for real text, and is nil for ten tokens or fewer.
type StandardError struct {
	Value float64  `json:"value"`
	Error *float64 `json:"stderr"`
}

// Point is the value below which the given percentage of tokens lies.
type Point struct {
	Percent float64 `json:"pct"`
	Value   float64 `json:"value"`
}
