package results

import "github.com/moeval/moeval/metrics"

// MeanOfEditions names the headline that is the score of a run of several of LongBench's editions. Each of those has
// a headline under its own name too.
const MeanOfEditions = "mean of editions"

// Score compares the models on some problems, from 0 to 100. Both scores are means over the samples that both
// models answered, and nil if there are none; so are the counts of answered problems. Delta is the coder's minus the
// ref's. The intervals take problems, not samples, as independent.
type Score struct {
	Name          string `json:"name,omitempty"`
	Problems      int    `json:"total_problems"`
	AnsweredCoder int    `json:"scored_problems_coder"`
	AnsweredRef   int    `json:"scored_problems_ref"`

	Coder   *float64          `json:"score_coder"`
	CoderCI *metrics.Interval `json:"score_coder_ci95"`
	Ref     *float64          `json:"score_ref"`
	RefCI   *metrics.Interval `json:"score_ref_ci95"`
	Delta   *float64          `json:"delta_score"`
	DeltaCI *metrics.Interval `json:"delta_score_ci95"`
}

// Task is how the models did on a benchmark's problems. In probe mode its scores are not accuracy.
type Task struct {
	Score
	Agreement   float64           `json:"exact_match_agreement_pct"`
	AgreementCI *metrics.Interval `json:"exact_match_agreement_pct_ci95"`
	CutPrompts  int               `json:"truncated_prompts"` // those that lost their middle

	// Groups are the difficulties, or LongBench's tasks. Only LongBench has categories and headlines.
	Groups     []Score `json:"groups,omitempty"`
	Categories []Score `json:"categories,omitempty"`
	Headlines  []Score `json:"headlines,omitempty"`
	Edition    string  `json:"edition,omitempty"` // LongBench's, such as "v1", or "v1+v2" for several
	// Incomplete says that some of LongBench's tasks have no score, so that the headlines are not the published ones'.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Flips counts the problems whose result changes from the ref to the coder. With several samples or partial
// credit, a problem goes from right to wrong if the coder scores lower on it, and McNemar's is the sign test.
type Flips struct {
	RightToWrong int     `json:"right_to_wrong"`
	WrongToRight int     `json:"wrong_to_right"`
	WrongToWrong int     `json:"wrong_to_other_wrong"` // a changed answer, but no flip
	Percent      float64 `json:"pct"`                  // flips in either direction, of the problems that both answered
	McNemarP     float64 `json:"mcnemar_p"`
}

// Generation is what generate mode adds to a Task.
type Generation struct {
	Samples  int      `json:"samples_per_problem"`
	Sampling Sampling `json:"sampling"`
	// Sandbox lists the layers that confined the solutions, or "none". It is empty if no code was run.
	Sandbox []string `json:"sandbox,omitempty"`
	PassAtK []Score  `json:"pass_at_k,omitempty"` // named "pass@1" and so on
	Effort
	Parting *Parting `json:"first_divergence"` // nil unless decoding was greedy
}

// Sampling is how responses were drawn. A Temperature of 0 is greedy, and any other setting of 0 has no effect.
type Sampling struct {
	Temperature float64 `json:"temperature"`
	// PartlyGreedy says that only some of LongBench's tasks have the Temperature, and the others are greedy.
	PartlyGreedy      bool    `json:"partly_greedy,omitempty"`
	TopP              float64 `json:"top_p"`
	TopK              int     `json:"top_k"`
	MinP              float64 `json:"min_p,omitempty"`
	RepetitionPenalty float64 `json:"repetition_penalty,omitempty"`
	// Source is "generation_config.json", "GGUF" or "server" if the ref's changed any of the above.
	Source          string `json:"source,omitempty"`
	MaxTokens       int    `json:"max_tokens,omitempty"`       // 0 if each task has its own limit
	Thinking        *bool  `json:"thinking"`                   // nil if it was left to the chat template
	ReasoningEffort string `json:"reasoning_effort,omitempty"` // likewise, if ""
	Seed            uint64 `json:"seed"`
}

// Effort counts responses and their tokens. A failed request is counted here, and is in no score.
type Effort struct {
	Requests       int `json:"requests_per_model"`
	FailedCoder    int `json:"failed_requests_coder"`
	FailedRef      int `json:"failed_requests_ref"`
	TruncatedCoder int `json:"truncated_responses_coder"`
	TruncatedRef   int `json:"truncated_responses_ref"`
	NoAnswerCoder  int `json:"no_answer_coder"` // responses from which nothing could be extracted
	NoAnswerRef    int `json:"no_answer_ref"`

	// A sum is nil if a server did not give every count.
	PromptTokensCoder     *int `json:"prompt_tokens_coder"`
	PromptTokensRef       *int `json:"prompt_tokens_ref"`
	CompletionTokensCoder *int `json:"completion_tokens_coder"`
	CompletionTokensRef   *int `json:"completion_tokens_ref"`
}

// Parting says where the models' greedy responses part. A place is the number of tokens that they share
// first. The places are nil if no responses part, or their tokens are unknown.
type Parting struct {
	Compared  int      `json:"compared_problems"`
	Identical int      `json:"identical_responses"`
	Earliest  *int     `json:"earliest_token"`
	Median    *float64 `json:"median_token"`
}

// Outcome is what the rows of every benchmark say about a problem. Scores are means over its samples, from
// 0 to 1: those that both models answered, or if there are none, the model's own. A problem without a Delta is in
// no Score.
type Outcome struct {
	ScoreCoder *float64 `json:"score_coder"`
	ScoreRef   *float64 `json:"score_ref"`
	Delta      *float64 `json:"delta_score"`
	Agreement  *float64 `json:"same_answer"` // the share of samples; two without an answer do not agree
	*Responses          // nil in probe mode
}

// Responses is what generate mode adds to an Outcome.
type Responses struct {
	Effort
	// PartsAt is the number of tokens that two greedy responses share before they part. It is nil if they
	// are identical or were sampled, or their tokens are unknown.
	PartsAt *int `json:"first_divergent_token"`
}
