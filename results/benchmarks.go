package results

import "github.com/moeval/moeval/metrics"

// AIMEScore counts right answers. In probe mode an answer is the most probable integer at one
// teacher-forced position, which is not the benchmark's accuracy. In generate mode the counts are of
// samples, without the failed requests. The intervals are in per cent.
type AIMEScore struct {
	ProbeContext string `json:"probe_context,omitempty"` // "solution", "problem", or "mixed" if the problems differ
	Problems     int    `json:"aime2025_total_problems"`
	Truncated    int    `json:"aime2025_truncated_problems"`

	AccuracyCoder   string            `json:"aime2025_accuracy_coder"` // such as "29/30 (96.67%)"
	AccuracyCoderCI *metrics.Interval `json:"aime2025_accuracy_coder_ci95"`
	AccuracyRef     string            `json:"aime2025_accuracy_ref"`
	AccuracyRefCI   *metrics.Interval `json:"aime2025_accuracy_ref_ci95"`
	CorrectCoder    int               `json:"aime2025_correct_coder"`
	CorrectRef      int               `json:"aime2025_correct_ref"`
	Agreement       float64           `json:"aime2025_exact_match_agreement_pct"`
	AgreementCI     *metrics.Interval `json:"aime2025_exact_match_agreement_pct_ci95"`
}

// AIMEProblem holds both models' answers to one problem. An answer is nil if the model gave none. In
// generate mode it is the most frequent integer among the samples, and the probabilities are shares of them.
// Where all of a model's requests failed, its score is nil and its verdict is null in the file.
type AIMEProblem struct {
	ID           string    `json:"id"`
	Gold         int       `json:"gold"`
	PredCoder    *int      `json:"pred_coder"`
	PredRef      *int      `json:"pred_ref"`
	Correct      bool      `json:"correct"` // the coder's verdict
	CorrectRef   bool      `json:"correct_ref"`
	Top3         []int     `json:"top3"` // the coder's, most probable first
	Top3Probs    []float64 `json:"top3_probs"`
	Top3Ref      []int     `json:"top3_ref"`
	Top3ProbsRef []float64 `json:"top3_probs_ref"`
	ProbeContext string    `json:"probe_context,omitempty"`
	Truncated    bool      `json:"truncated"` // the prompt lost its middle
	*Outcome
}

// LCBScore holds the keys that are LiveCodeBench's alone. A pass rate reads like "29/30 (96.67%)" and counts
// samples. It is nil, as is a perplexity, for a difficulty without any.
type LCBScore struct {
	Window          string `json:"window"`
	DifficultySplit string `json:"difficulty_split"` // such as "10 Easy / 10 Medium / 10 Hard"

	PassCoder       *string `json:"lcb_pass1_overall_coder"`
	PassRef         *string `json:"lcb_pass1_overall_ref"`
	PassEasyCoder   *string `json:"lcb_pass1_easy_coder"`
	PassEasyRef     *string `json:"lcb_pass1_easy_ref"`
	PassMediumCoder *string `json:"lcb_pass1_medium_coder"`
	PassMediumRef   *string `json:"lcb_pass1_medium_ref"`
	PassHardCoder   *string `json:"lcb_pass1_hard_coder"`
	PassHardRef     *string `json:"lcb_pass1_hard_ref"`
	Agreement       float64 `json:"lcb_exact_match_agreement_pct"`

	PPLCoder       *float64 `json:"lcb_ppl_overall_coder"`
	PPLRef         *float64 `json:"lcb_ppl_overall_ref"`
	PPLEasyCoder   *float64 `json:"lcb_ppl_easy_coder"`
	PPLEasyRef     *float64 `json:"lcb_ppl_easy_ref"`
	PPLMediumCoder *float64 `json:"lcb_ppl_medium_coder"`
	PPLMediumRef   *float64 `json:"lcb_ppl_medium_ref"`
	PPLHardCoder   *float64 `json:"lcb_ppl_hard_coder"`
	PPLHardRef     *float64 `json:"lcb_ppl_hard_ref"`
}

// LCBProblem holds both models' results on one problem. A prediction is the text of the most probable next
// token in probe mode, and the first answered sample's code in generate mode. It and its verdict are nil if
// all of the model's requests failed.
type LCBProblem struct {
	ID         string  `json:"id"`
	Difficulty string  `json:"difficulty"` // "Easy", "Medium" or "Hard"
	Platform   string  `json:"platform"`   // such as "LeetCode-3300"
	Gold       string  `json:"gold,omitempty"`
	PredCoder  *string `json:"pred_coder"`
	PredRef    *string `json:"pred_ref"`
	Pass       *bool   `json:"pass"` // the coder's verdict
	PassRef    *bool   `json:"pass_ref"`
	Truncated  bool    `json:"truncated"` // the prompt lost its middle
	*Outcome
}

// LongBenchProblem holds both models' results on one row. A prediction is what was scored of the first
// answered sample, and nil if all of the model's requests failed.
type LongBenchProblem struct {
	ID        string            `json:"id"`
	Task      string            `json:"task"`
	Category  string            `json:"category,omitempty"` // its task's, if the edition averages tasks by category
	Labels    map[string]string `json:"labels,omitempty"`   // such as its length
	Gold      string            `json:"gold"`
	PredCoder *string           `json:"pred_coder"`
	PredRef   *string           `json:"pred_ref"`
	Truncated bool              `json:"truncated"` // the prompt lost its middle
	*Outcome
}
