package results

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
