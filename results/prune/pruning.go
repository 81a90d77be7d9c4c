// Package prune holds the document of a pruning sweep: an array of variants, the unpruned model first.
package prune

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/ordered"
)

// Variant is one row. Its JSON form has the plain keys; nil is "not measured". Speeds are modelled.
type Variant struct {
	Name    string `json:"variant"`
	Experts *int   `json:"k_experts"` // kept in each layer

	// FileBytes is the size of the whole model's files of weights, as it is or would be saved; 0 if it is unknown.
	FileBytes     int64    `json:"model_file_bytes,omitempty"`
	ExpertGB      *float64 `json:"total_expert_gb"`
	NonresidentGB *float64 `json:"nonresident_expert_gb"`

	PrefillTokensPerSecond *float64 `json:"cold_prefill_4096_tok_s_pread4"`
	PrefillFloorSeconds    *float64 `json:"cold_256tok_prefill_floor_sec_pread4"`

	Policy  string   `json:"oos_policy,omitempty"`
	Lambda  *float64 `json:"oos_lambda_moce"`
	Protect *int     `json:"oos_protect_top_j"`
	// Hit rates run from 0 to 1, without and with cache-prior routing.
	HitRate        *float64 `json:"oos_hit_rate_lru0"`
	HitRatePrior   *float64 `json:"oos_hit_rate_moce"`
	MissesPerToken *float64 `json:"oos_misses_per_tok_moce"`
	CacheExperts   *int     `json:"oos_cache_experts"` // in each layer

	// What cache-prior routing adds to the hit rate and to the mean KLD, and takes from top-1; paired by sequence.
	HitRateGain   *float64          `json:"oos_hit_rate_gain_moce"`
	HitRateGainCI *metrics.Interval `json:"oos_hit_rate_gain_moce_ci95"`
	PriorKLD      *float64          `json:"oos_mean_kld_moce"` // against the ref under standard routing
	PriorKLDCI    *metrics.Interval `json:"oos_mean_kld_moce_ci95"`
	KLDCost       *float64          `json:"oos_kld_cost_moce"`
	KLDCostCI     *metrics.Interval `json:"oos_kld_cost_moce_ci95"`
	Top1Cost      *float64          `json:"oos_top1_cost_pct_moce"`
	Top1CostCI    *metrics.Interval `json:"oos_top1_cost_pct_moce_ci95"`

	DecodeOneReader       *float64 `json:"decode_tok_s_1th"`
	DecodeTokensPerSecond *float64 `json:"decode_tok_s"` // with four readers
	DecodeSeconds         *float64 `json:"decode_256tok_sec_moce_pread4"`

	MeanKLD   *float64          `json:"tier1_mean_kld"`
	MeanKLDCI *metrics.Interval `json:"tier1_mean_kld_ci95"`
	Top1      *float64          `json:"tier1_mean_top1_pct"`
	// Perplexities have the keys tier1_ppl_DOMAIN.
	Perplexities []Perplexity `json:"-"`

	Rubric    string `json:"tier2_rubric_version,omitempty"`
	Passed    string `json:"tier2_pass_str,omitempty"` // such as "18/20 (90%)"
	Stalls    *int   `json:"tier2_stalls"`
	Truncated *int   `json:"tier2_truncated"`
	Note      string `json:"tier1_kld_routing_note,omitempty"`

	// ExpertFormat and Device are taken from the built keys, such as total_expert_gb_q2_0, if the row has them.
	ExpertFormat string `json:"expert_format,omitempty"`
	Device       string `json:"device,omitempty"`

	// These have an entry for each sequence, by which variants are tested against each other. PriorKLDSums is nil
	// where cache-prior routing changes nothing.
	SequenceTokens []int     `json:"sequence_scored_tokens,omitempty"`
	KLDSums        []float64 `json:"sequence_kld_sums,omitempty"`
	PriorKLDSums   []float64 `json:"sequence_kld_sums_moce,omitempty"`
}

// KLDAtSpeed is the mean KLD that goes with the decode speed, which assumes cache-prior routing. Where that was
// not measured, it is the one under standard routing.
func (v Variant) KLDAtSpeed() (*float64, *metrics.Interval) {
	if v.PriorKLD != nil {
		return v.PriorKLD, v.PriorKLDCI
	}
	return v.MeanKLD, v.MeanKLDCI
}

// Perplexity is a variant's on one domain.
type Perplexity struct {
	Domain string
	Value  float64
}

const perplexityPrefix = "tier1_ppl_"

type plainVariant Variant

// builtKeys match the keys that are built from a sweep's settings, and give their plain names.
var builtKeys = []struct {
	pattern *regexp.Regexp
	plain   string
	setting string // the key for what the pattern captures
}{
	{regexp.MustCompile(`^total_expert_gb_(.+)$`), "total_expert_gb", "expert_format"},
	{regexp.MustCompile(`^nonresident_expert_gb_(.+)$`), "nonresident_expert_gb", "device"},
	{regexp.MustCompile(`^oos_hit_rate_lru_moce\d+$`), "oos_hit_rate_moce", ""},
	{regexp.MustCompile(`^oos_misses_per_tok_lru_moce\d+$`), "oos_misses_per_tok_moce", ""},
	{regexp.MustCompile(`^.+_decode_tok_s_1th_moce$`), "decode_tok_s_1th", ""},
	{regexp.MustCompile(`^.+_decode_tok_s_4th_moce$`), "decode_tok_s", ""},
}

// UnmarshalJSON takes the plain keys, and the built ones where those are absent.
func (v *Variant) UnmarshalJSON(text []byte) error {
	tree, err := ordered.Parse(text)
	if err != nil {
		return err
	}
	object, _ := tree.(ordered.Object)
	*v = Variant{}
	add := func(key string, value any) {
		if key != "" && object.Index(key) < 0 {
			object = append(object, ordered.Member{Key: key, Value: value})
		}
	}
	for _, member := range object {
		if strings.HasSuffix(member.Key, "_ci95") {
			continue
		}
		for _, key := range builtKeys {
			if parts := key.pattern.FindStringSubmatch(member.Key); parts != nil {
				add(key.plain, member.Value)
				add(key.setting, parts[len(parts)-1])
			}
		}
		if domain, found := strings.CutPrefix(member.Key, perplexityPrefix); found && member.Value != nil {
			number, _ := member.Value.(json.Number)
			value, err := number.Float64()
			if err != nil {
				return fmt.Errorf("%s is not a number", member.Key)
			}
			v.Perplexities = append(v.Perplexities, Perplexity{domain, value})
		}
	}
	text, err = ordered.Marshal(object)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, (*plainVariant)(v))
}

// MarshalJSON spreads the perplexities among the other keys.
func (v Variant) MarshalJSON() ([]byte, error) {
	object, err := ordered.Members("", plainVariant(v))
	if err != nil {
		return nil, err
	}
	for _, perplexity := range v.Perplexities {
		value, err := ordered.Tree(perplexity.Value)
		if err != nil {
			return nil, err
		}
		object = append(object, ordered.Member{Key: perplexityPrefix + perplexity.Domain, Value: value})
	}
	return ordered.Marshal(object)
}
