package results

// Sample is a row of samples.jsonl: one response and its verdict. If the request failed, Error says why,
// and Response and Score are nil. A reply of kld has no verdict.
type Sample struct {
	FormatVersion int    `json:"format_version"`
	Benchmark     string `json:"benchmark"`
	ID            string `json:"id"`
	Group         string `json:"group"`
	Sample        int    `json:"sample"` // from 0
	Model         string `json:"model"`  // "ref" or "coder"

	Prompt    string   `json:"prompt,omitempty"` // kld's alone: the last message before the reply
	Response  *string  `json:"response"`
	Reasoning string   `json:"reasoning"` // thinking that a server reported apart from the response
	Extracted *string  `json:"extracted"` // nil if there is no answer
	Score     *float64 `json:"score"`     // from 0 to 1
	Reason    string   `json:"reason"`

	// The counts are nil if a server did not give them.
	PromptTokens     *int    `json:"prompt_tokens"`
	CompletionTokens *int    `json:"completion_tokens"`
	Truncated        bool    `json:"truncated"` // the response reached its limit
	Error            *string `json:"error"`
}

// Grades is the document of the command grade.
type Grades struct {
	FormatVersion int     `json:"format_version"`
	Task          string  `json:"task"`
	Score         float64 `json:"score"` // from 0 to 100
	// Parts are further scores by name, from 0 to 100, such as each model's or each difficulty's.
	Parts map[string]float64 `json:"scores,omitempty"`
	// Caveats are the warnings that bear on the figures.
	Caveats []string `json:"caveats"`
	Samples []Grade  `json:"samples"`
}

// Grade is the verdict on one saved response.
type Grade struct {
	ID        string   `json:"id"`
	Model     string   `json:"model,omitempty"` // "ref" or "coder", for a row of samples.jsonl
	Extracted *string  `json:"extracted"`       // nil if there is no answer
	Score     *float64 `json:"score"`           // from 0 to 1; nil for a failed request, which is in no mean
	Reason    string   `json:"reason"`
}
