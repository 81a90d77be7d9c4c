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
