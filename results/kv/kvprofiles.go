// Package kv holds the document of KV-cache profiles: measurements by section, model, context and profile.
// The command kv writes it. A published one has only the three sections, and in them only the first keys of each type.
//
// To write one, fill a Setup and Put into each Section the cases that Truth, Tasks and LongBench return. Those work
// out the verdicts, the rates and the published keys from what was measured.
package kv

import (
	"strconv"

	"github.com/moeval/moeval/metrics"
)

// FormatVersion is the version that kv writes, and Kind the mark by which its document is known.
const (
	FormatVersion = 1
	Kind          = "kv_profiles"
)

// The sections' names.
const (
	BackendTruth  = "backend_truth"
	CompactTask   = "compact_task"
	LongBenchMini = "longbench_mini"
)

// Dense is the profile that compresses nothing, and Exact that of 4-bit pages which are all read.
const (
	Dense = "dense"
	Exact = "exact"
)

// The tasks' names.
const (
	Instruction = "instruction_constraints"
	Arithmetic  = "reasoning_arithmetic"
	Passkey     = "retrieval_passkey"
)

// The verdicts: on a profile, the first two, and on a task.
const (
	NotExercised  = "not exercised" // it sealed no page, or may skip pages and read every one
	NoSaving      = "no saving"     // its bytes reach those of dense fp16
	Uninformative = "uninformative" // Dense itself solved nothing
)

// Document is the whole file.
type Document struct {
	Setup
	BackendTruth  Section `json:"backend_truth"`
	CompactTask   Section `json:"compact_task"`
	LongBenchMini Section `json:"longbench_mini"`
}

// Setup says how the document was made.
type Setup struct {
	FormatVersion int     `json:"format_version"`
	Kind          string  `json:"kind"`
	Model         string  `json:"model"` // its key in each section
	Hardware      string  `json:"hardware"`
	Precision     string  `json:"precision"`
	WallSeconds   float64 `json:"wall_time_sec"`
	// DataSource is where the text of backend_truth came from, and LongBenchSource the rows; "sample" is built in.
	DataSource      string `json:"data_source"`
	LongBenchSource string `json:"longbench_source,omitempty"`
	// Applies is "decode" if the context is prefilled densely and then packed, and "always" if it too is read from
	// pages.
	Applies    string `json:"compression_applies"`
	PageTokens int    `json:"page_tokens"`
	Paged      []int  `json:"paged_layers"`
	// Unpaged lists the other layers by what they have in place of a cache. Their bytes are not counted.
	Unpaged   map[string][]int `json:"unpaged_layers,omitempty"`
	Profiles  []Definition     `json:"profiles"` // in the order shown, Dense first
	Selectors []Selector       `json:"selectors,omitempty"`
	// Caveats are the warnings that bear on the figures.
	Caveats []string `json:"caveats"`
}

// Definition is what a profile's name stands for.
type Definition struct {
	Name        string `json:"name"`
	Description string `json:"description"`        // a few words, such as "4-bit, all pages"
	Settings    string `json:"settings,omitempty"` // resolved; Dense has none
	SkipsPages  bool   `json:"skips_pages"`        // its read policy may leave pages out
}

// Selector is a classifier of pages, and how it does with no bias on those of held-out prompts. Shares run from 0 to 1.
type Selector struct {
	Profiles []string `json:"profiles"` // that use it; there is one selector for each choice of codecs

	TrainingPrompts int `json:"training_prompts"`
	HeldOutPrompts  int `json:"held_out_prompts"`
	TrainingPages   int `json:"training_pages"`
	HeldOutPages    int `json:"held_out_pages"`

	Accuracy         float64 `json:"held_out_accuracy"`
	MajorityAccuracy float64 `json:"majority_accuracy"` // of always giving the commoner label
	UnsafeRate       float64 `json:"unsafe_rate"`       // pages that it packs and the oracle would not, of all pages
	Escaped          float64 `json:"m3_fraction"`
	OracleEscaped    float64 `json:"oracle_m3_fraction"`
	ExtraBytes       float64 `json:"extra_bytes_share"` // its bytes over the oracle's, less 1

	// The log-odds of escaping are Bias plus the sum of Weight × (feature − Mean) / Scale.
	Bias    float64  `json:"bias"`
	Weights []Weight `json:"weights"`
}

// Weight is that of one standardised feature.
type Weight struct {
	Feature string  `json:"feature"`
	Weight  float64 `json:"weight"`
	Mean    float64 `json:"mean"`
	Scale   float64 `json:"scale"`
}

// Section holds cases by model, then by context length in tokens.
type Section map[string]map[string]Case

// Put adds a case to a section, which may be nil.
func (s *Section) Put(model string, context int, item Case) {
	if *s == nil {
		*s = Section{}
	}
	if (*s)[model] == nil {
		(*s)[model] = map[string]Case{}
	}
	(*s)[model][strconv.Itoa(context)] = item
}

// Case is what several profiles did with one model at one context length.
type Case struct {
	// OutputMatch says by profile whether its text is that of Dense; in a published document, that of Exact.
	OutputMatch map[string]*bool `json:"output_match,omitempty"`
	// Task names the one of Tasks that Profiles describes.
	Task string `json:"task_name,omitempty"`
	// Dataset, PromptID and RowIndex are those of the first of Rows, whose text Profiles has.
	Dataset  string             `json:"dataset,omitempty"`
	PromptID string             `json:"prompt_id,omitempty"`
	RowIndex *int               `json:"row_index,omitempty"`
	Profiles map[string]Profile `json:"profiles"`

	// In backend_truth: the prompts, and the teacher-forced tokens of them all.
	Prompts      int `json:"total_sequences,omitempty"`
	ScoredTokens int `json:"scored_tokens,omitempty"`

	Tasks    []Task     `json:"tasks,omitempty"`    // in compact_task
	Rows     []Instance `json:"rows,omitempty"`     // in longbench_mini
	Verdicts []string   `json:"verdicts,omitempty"` // Uninformative, if Task or Rows is
}

// Profile is what one profile did on a case; nil is "not measured". Shares run from 0 to 1.
type Profile struct {
	LatencyMilliseconds  *float64 `json:"latency_ms,omitempty"` // of a decode step: the median
	ResidentBytes        *int64   `json:"resident_bytes,omitempty"`
	M3Fraction           *float64 `json:"m3_fraction,omitempty"` // of pages, those that escaped to float16
	SelectorMicroseconds *float64 `json:"selector_us,omitempty"` // for one page
	TokenCount           *int     `json:"token_count,omitempty"`
	Success              *bool    `json:"success,omitempty"` // on every instance of the task, leniently
	F1                   *float64 `json:"qa_f1,omitempty"`   // the mean over the rows
	Text                 *string  `json:"text,omitempty"`    // of the first prompt

	// Teacher-forced, against Dense. The change in log-likelihood is in nats a token, and below 0 if it fell.
	MeanKLD         *float64          `json:"mean_kld,omitempty"`
	MeanKLDCI       *metrics.Interval `json:"mean_kld_ci95,omitempty"`
	P99KLD          *float64          `json:"p99_kld,omitempty"`
	MaxKLD          *float64          `json:"max_kld,omitempty"`
	Top1            *float64          `json:"top1_agreement_pct,omitempty"`
	Top1CI          *metrics.Interval `json:"top1_agreement_pct_ci95,omitempty"`
	LogLikelihood   *float64          `json:"delta_log_likelihood,omitempty"`
	LogLikelihoodCI *metrics.Interval `json:"delta_log_likelihood_ci95,omitempty"`
	// ExtraKLD is MeanKLD less that of Exact, paired by token; Dense and Exact have none.
	ExtraKLD   *float64          `json:"delta_kld_vs_exact,omitempty"`
	ExtraKLDCI *metrics.Interval `json:"delta_kld_vs_exact_ci95,omitempty"`
	// FirstDifference is the fewest tokens that a text shares with that of Dense before they part; nil if none does.
	FirstDifference *int `json:"first_divergent_token,omitempty"`

	P95Milliseconds       *float64 `json:"p95_latency_ms,omitempty"`
	AttentionMilliseconds *float64 `json:"attention_ms,omitempty"` // the paged layers' within a step: the median
	PrefillMilliseconds   *float64 `json:"prefill_ms,omitempty"`
	PackingMilliseconds   *float64 `json:"packing_ms,omitempty"`

	Parts        *Parts   `json:"resident_bytes_by_part,omitempty"`
	BitsPerValue *float64 `json:"bits_per_value,omitempty"`
	// HalfBytes is what the same positions take in a dense float16 cache, and HalfRatio is ResidentBytes over that.
	HalfBytes *int64   `json:"dense_fp16_bytes,omitempty"`
	HalfRatio *float64 `json:"ratio_to_dense_fp16,omitempty"`

	BytesRead     *float64 `json:"bytes_read_per_step,omitempty"`
	PagesRead     *float64 `json:"pages_read_share,omitempty"`
	AttentionMass *float64 `json:"attention_mass_read,omitempty"`
	EscapedKeys   *float64 `json:"m3_fraction_keys,omitempty"`
	EscapedValues *float64 `json:"m3_fraction_values,omitempty"`

	F1CI     *metrics.Interval `json:"qa_f1_ci95,omitempty"`
	Verdicts []string          `json:"verdicts,omitempty"` // NotExercised and NoSaving
}

// Parts add up to a paged profile's resident bytes.
type Parts struct {
	Codes  int64 `json:"codes"`
	Scales int64 `json:"scales"`
	Bounds int64 `json:"bounds"`
	Tail   int64 `json:"tail"`
}

// Task is one kind of task at one context length.
type Task struct {
	Name      string          `json:"task_name"`
	Profiles  map[string]Rate `json:"profiles"`
	Verdicts  []string        `json:"verdicts,omitempty"` // Uninformative
	Instances []Instance      `json:"instances"`
}

// Rate is a profile's success over a task's instances, with Wilson's intervals.
type Rate struct {
	Solved       int               `json:"solved"` // leniently
	Success      float64           `json:"success_pct"`
	SuccessCI    *metrics.Interval `json:"success_pct_ci95"`
	StrictSolved int               `json:"strict_solved"`
	Strict       float64           `json:"strict_success_pct"`
	StrictCI     *metrics.Interval `json:"strict_success_pct_ci95"`
	Lost         int               `json:"lost"` // of the instances that Dense solved leniently
	Verdicts     []string          `json:"verdicts,omitempty"`
}

// Instance is one prompt of a task, or one row of LongBench.
type Instance struct {
	Depth     *float64 `json:"depth,omitempty"` // where a task's facts lie in the context, from 0 to 1
	Dataset   string   `json:"dataset,omitempty"`
	PromptID  string   `json:"prompt_id,omitempty"`
	RowIndex  *int     `json:"row_index,omitempty"`
	Tokens    int      `json:"prompt_tokens"`
	Truncated bool     `json:"truncated,omitempty"` // the prompt lost its middle
	Expected  []string `json:"expected"`            // any one of them

	Profiles map[string]Answer `json:"profiles"`
}

// Answer is what a profile generated from its own logits, and its score.
type Answer struct {
	Text    string   `json:"text"`
	Success *bool    `json:"success,omitempty"`        // the text holds the answer
	Strict  *bool    `json:"strict_success,omitempty"` // and nothing else
	F1      *float64 `json:"qa_f1,omitempty"`

	TokenCount          int      `json:"token_count"`
	FirstDifference     *int     `json:"first_divergent_token,omitempty"`
	LatencyMilliseconds *float64 `json:"latency_ms,omitempty"`
	ResidentBytes       *int64   `json:"resident_bytes,omitempty"`
	PagesRead           *float64 `json:"pages_read_share,omitempty"` // nil for Dense, and if no page was sealed
}
