package results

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
