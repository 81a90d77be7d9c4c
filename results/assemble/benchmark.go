package assemble

import "github.com/moeval/moeval/results"

// Benchmark is what belongs to one block of the document. It has exactly one of Problems (AIME's probe),
// CodeProblems (LiveCodeBench's probe) and Generation.
type Benchmark struct {
	Name       string `json:"Name"`       // results.AIME2025, results.LiveCodeBench or results.LongBench
	DataSource string `json:"DataSource"` // "" for the Input's
	Window     string `json:"Window"`     // LiveCodeBench's, as it should read

	Problems     []Problem     `json:"Problems"`
	CodeProblems []CodeProblem `json:"CodeProblems"`
	Generation   *Generation   `json:"Generation"`
	// Replies, in place of all three, is for results.KLD in generate mode.
	Replies *Replies `json:"Replies,omitempty"`
}

// CodeProblem is one probed LiveCodeBench problem. Its sequence's domain is its difficulty, in lower case.
type CodeProblem struct {
	ID         string `json:"ID"`
	Difficulty string `json:"Difficulty"` // "easy", "medium" or "hard", in any case
	Platform   string `json:"Platform"`   // as it should read, such as "LeetCode-3300"
	Gold       string `json:"Gold"`       // the text of the output's first token
	Ref        Guess  `json:"Ref"`
	Coder      Guess  `json:"Coder"`
	Truncated  bool   `json:"Truncated"` // the prompt lost its middle
}

// Guess is a model's most probable next token.
type Guess struct {
	Text string `json:"Text"`
	Pass bool   `json:"Pass"`
}

// Generation is a benchmark in generate mode. The Input's sequences are then the prompts, each followed by
// a response of the ref, and only the response's tokens are scored. Their intervals take sequences as
// independent, so give one for each problem. Where divergence cannot be measured, the Input has no sequences,
// tokens or layers.
type Generation struct {
	Sampling results.Sampling `json:"Sampling"`
	Sandbox  []string         `json:"Sandbox"` // the layers that confined solutions; empty if none did
	Attempts []Attempt        `json:"Attempts"`
	Samples  int              `json:"Samples"` // for Outline alone, where the Attempts have no responses yet

	// Tasks, Categories and Headlines are LongBench's own summary. Without Tasks, there is one for each group.
	// The block's own score is the headline called "overall" or results.MeanOfEditions, or the only one; else it
	// is the tasks' mean.
	Tasks      []Reported `json:"Tasks"`
	Categories []Reported `json:"Categories"`
	Headlines  []Reported `json:"Headlines"`
	Edition    string     `json:"Edition"`    // LongBench's, such as "v1" or "v1+v2"
	Incomplete bool       `json:"Incomplete"` // some of the edition's tasks have no score
}

// Attempt is one problem with both models' responses.
type Attempt struct {
	ID        string            `json:"ID"`
	Group     string            `json:"Group"`    // a difficulty or a LongBench task; may be empty for AIME
	Gold      string            `json:"Gold"`     // for AIME, an integer
	Platform  string            `json:"Platform"` // LiveCodeBench's, as in CodeProblem
	Labels    map[string]string `json:"Labels"`
	Truncated bool              `json:"Truncated"` // the prompt lost its middle
	// Ref and Coder are by sample number. Every problem has the same number, failed requests included.
	Ref   []Response `json:"Ref"`
	Coder []Response `json:"Coder"`
}

// Scores returns each model's mean over the samples that both answered, from 0 to 1; nil if there are none.
func (a Attempt) Scores() (ref, coder *float64) {
	refs, coders := a.paired()
	return average(refs), average(coders)
}

// Response is what a model wrote, graded.
type Response struct {
	Text      string  `json:"Text"`
	Reasoning string  `json:"Reasoning"`
	Tokens    []int32 `json:"Tokens"` // nil if unknown
	// PromptTokens and CompletionTokens are 0 if unknown.
	PromptTokens     int  `json:"PromptTokens"`
	CompletionTokens int  `json:"CompletionTokens"`
	Truncated        bool `json:"Truncated"`
	// Unreadable is what a server said when it would not hand the text over. Such a response has no answer.
	Unreadable string `json:"Unreadable,omitempty"`

	Extracted string  `json:"Extracted"` // "" if there is no answer
	Score     float64 `json:"Score"`     // from 0 to 1
	Reason    string  `json:"Reason"`

	Error string `json:"Error"` // why the request failed; all else is then ignored
}

// Reported is a score that the benchmark's own rules gave, with what it is the mean of, from which its
// intervals come. Without Groups, Parts or Attempts, it is the mean over the group called Name.
type Reported struct {
	Name string `json:"Name"`
	// Ref and Coder run from 0 to 100, and may be rounded. One that is not the mean described is an error,
	// and one that is nil, as in an outline, is computed.
	Ref   *float64 `json:"Ref"`
	Coder *float64 `json:"Coder"`
	// Groups make it a mean of means of groups' scores: a category is {{task, task}}, and a headline
	// {{task, task}, {task}, ...}. Groups without an answered problem are passed over.
	Groups [][]string `json:"Groups"`
	// Parts make it the mean of other scores, such as those of LongBench's editions.
	Parts []Reported `json:"Parts,omitempty"`
	// Attempts make it the plain mean over those indices, such as the long questions of LongBench v2.
	Attempts []int `json:"Attempts"`
}
