package prune

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/ordered"
)

// FormatVersion is in each row that the command prune writes. Keys may be added within a version.
const FormatVersion = 1

// Row is a Variant as the command prune writes it: with the keys that are built from the settings, and with
// all else that was measured.
type Row struct {
	Variant
	Details
	Domains []Domain `json:"-"` // the last is Overall
	// Checkpoint is a name for the folder in which to save it, or "" if it cannot be saved.
	Checkpoint string `json:"-"`
}

// Details are the keys that a comparison does not need.
type Details struct {
	FormatVersion int     `json:"format_version"`
	Ref           string  `json:"base_model"`
	Coder         *string `json:"coder"` // as --coder takes it; nil for the unpruned model
	Criterion     *string `json:"criterion"`

	DataSource        string `json:"data_source"`
	Sequences         int    `json:"total_sequences"`
	Tokens            int    `json:"total_tokens"`
	ScoredTokens      int    `json:"scored_tokens"`
	CalibrationTokens int    `json:"calibration_tokens"`
	CalibrationSource string `json:"calibration_source,omitempty"`

	Layers      int     `json:"moe_layers"`
	Choices     int     `json:"selections_per_tok"`
	ExpertBytes float64 `json:"bytes_per_expert"`

	SpeedSource     string     `json:"speed_source"` // Modelled
	DeviceMeasured  bool       `json:"device_measured"`
	DeviceConstants moe.Device `json:"device_constants"`

	HitRateCI      *metrics.Interval `json:"oos_hit_rate_lru0_ci95"`
	HitRatePriorCI *metrics.Interval `json:"oos_hit_rate_moce_ci95"`
	StandardMisses float64           `json:"oos_misses_per_tok_lru0"`
	// Under cache-prior routing, against the ref under standard routing.
	PriorTop1         float64           `json:"oos_mean_top1_pct_moce"`
	PriorTop1CI       *metrics.Interval `json:"oos_mean_top1_pct_moce_ci95"`
	PriorPerplexity   float64           `json:"oos_ppl_moce"`
	PriorPerplexityCI *metrics.Interval `json:"oos_ppl_moce_ci95"`

	Top1CI *metrics.Interval `json:"tier1_mean_top1_pct_ci95"`

	PassedPercent   *float64          `json:"tier2_pass_pct"`
	PassedPercentCI *metrics.Interval `json:"tier2_pass_pct_ci95"`

	// Caveats are the warnings that bear on the figures.
	Caveats []string `json:"caveats"`

	// KeptExperts are by their numbers in the ref. A variant that drops none lists none.
	KeptExperts []moe.Selection `json:"kept_experts,omitempty"`
}

// Modelled is every row's speed_source.
const Modelled = "modelled"

// Overall names all the data, as a Domain.
const Overall = "overall"

// Domain is a variant's quality on one part of the data. Its keys end in the name, as the published ones do.
type Domain struct {
	Name                  string
	Perplexity, KLD, Top1 metrics.Estimate
}

// Token is a row of a sweep's tokens.parquet.
type Token struct {
	Variant    string `parquet:"variant,dict"`
	CachePrior bool   `parquet:"cache_prior"`
	results.Token
}

var notInKeys = regexp.MustCompile(`[^a-z0-9]+`)

// KeyPart makes a name fit for a key: lower-case letters and digits, joined by underscores.
func KeyPart(name string) string {
	return strings.Trim(notInKeys.ReplaceAllString(strings.ToLower(name), "_"), "_")
}

// BuiltKeys maps plain keys to their names under some settings.
func BuiltKeys(format, device string, lambda float64) map[string]string {
	digits := strings.Replace(strconv.FormatFloat(max(lambda, 0), 'f', -1, 64), ".", "", 1)
	chip, _, _ := strings.Cut(device, "_")
	return map[string]string{
		"total_expert_gb":         "total_expert_gb_" + format,
		"nonresident_expert_gb":   "nonresident_expert_gb_" + device,
		"oos_hit_rate_moce":       "oos_hit_rate_lru_moce" + digits,
		"oos_misses_per_tok_moce": "oos_misses_per_tok_lru_moce" + digits,
		"decode_tok_s_1th":        chip + "_decode_tok_s_1th_moce",
		"decode_tok_s":            chip + "_decode_tok_s_4th_moce",
	}
}

// MarshalJSON puts each built key before its plain one, and each interval behind its figure.
func (r Row) MarshalJSON() ([]byte, error) {
	plain, err := ordered.Members("", plainVariant(r.Variant))
	if err != nil {
		return nil, err
	}
	details, err := ordered.Members("", r.Details)
	if err != nil {
		return nil, err
	}
	var object ordered.Object
	built := BuiltKeys(r.ExpertFormat, r.Device, *r.Lambda)
	for _, member := range plain {
		if key := built[member.Key]; key != "" {
			object = append(object, ordered.Member{Key: key, Value: member.Value})
		}
		object = append(object, member)
	}
	if r.Rubric == "" {
		object = slices.Insert(object, object.Index("tier2_stalls"), ordered.Member{Key: "tier2_rubric_version"},
			ordered.Member{Key: "tier2_pass_str"})
	}
	domains, err := r.domainMembers()
	if err != nil {
		return nil, err
	}
	object = slices.Insert(object, object.Index("tier2_rubric_version"), domains...)
	for _, member := range details {
		at := len(object)
		if figure, isInterval := strings.CutSuffix(member.Key, "_ci95"); isInterval {
			at = object.Index(figure) + 1
		}
		object = slices.Insert(object, at, member)
	}
	return ordered.Marshal(object)
}

func (r Row) domainMembers() (object ordered.Object, err error) {
	for _, domain := range r.Domains {
		keys := []string{perplexityPrefix, "tier1_kld_", "tier1_top1_pct_"}
		estimates := []metrics.Estimate{domain.Perplexity, domain.KLD, domain.Top1}
		if domain.Name == Overall { // its KLD and top-1 are the tier1_mean keys
			keys = keys[:1]
		}
		for index, prefix := range keys {
			pair, err := ordered.Tree([]any{estimates[index].Value, estimates[index].CI})
			if err != nil {
				return nil, fmt.Errorf("%s%s: %w", prefix, domain.Name, err)
			}
			object = append(object, ordered.Member{Key: prefix + domain.Name, Value: pair.([]any)[0]},
				ordered.Member{Key: prefix + domain.Name + "_ci95", Value: pair.([]any)[1]})
		}
	}
	return object, nil
}

// CheckDomain refuses a name whose keys would pass for others.
func CheckDomain(name string) error {
	if strings.HasSuffix("_"+name, "_ci95") || name == "routing_note" {
		return fmt.Errorf("the domain name %q is taken in a sweep's keys: choose another with --data NAME=FILE", name)
	}
	return nil
}
