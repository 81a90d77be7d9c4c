package probe

import (
	"cmp"
	"errors"
)

// Reply is what a server answered, in the same terms for every dialect. What it did not say is nil.
type Reply struct {
	Content, Reasoning string
	Finish             string
	Calls              []Call
	Usage              *Usage
	Prompt, Completion []int32
	Cached             *int // tokens of the prompt
	Drafts             *Drafts
	Summary            *Summary
	Seconds            float64
}

// Call is a call of a tool.
type Call struct {
	Index    *int // in a stream
	ID       string
	Function struct{ Name, Arguments string }
}

// Usage is a reply's counts of tokens.
type Usage struct {
	Prompt     int  `json:"prompt_tokens"`
	Completion int  `json:"completion_tokens"`
	Total      int  `json:"total_tokens"`
	Window     *int `json:"context_window"` // Llaminar's
	Used       *int `json:"context_used"`
	Details    struct {
		Cached *int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// Drafts counts the tokens that speculation proposed, and those that were kept.
type Drafts struct{ Drafted, Accepted int }

type message struct {
	Content, Reasoning string
	ReasoningContent   string `json:"reasoning_content"`
	Calls              []Call `json:"tool_calls"`
}

// timings is llama-server's.
type timings struct {
	Cached   *int `json:"cache_n"`
	Drafted  int  `json:"draft_n"`
	Accepted int  `json:"draft_n_accepted"`
}

// addTo takes missing counts of drafts as 0, since llama-server leaves them out when it drafted nothing.
func (t *timings) addTo(reply *Reply) {
	if t != nil {
		reply.Cached, reply.Drafts = cmp.Or(reply.Cached, t.Cached), &Drafts{t.Drafted, t.Accepted}
	}
}

// chatAnswer has every place in which one of the dialects puts its evidence.
type chatAnswer struct {
	Choices []struct {
		Message  *message
		Finish   string  `json:"finish_reason"`
		Prompt   []int32 `json:"prompt_token_ids"`
		Tokens   []int32 `json:"token_ids"`
		Response []int32 `json:"response_token_ids"`
		Logprobs struct{ Content []struct{ ID *int32 } }
	}
	Usage   *Usage
	IDs     struct{ Prompt, Completion []int32 } `json:"token_ids"`
	Prompt  []int32                              `json:"prompt_token_ids"`
	Verbose struct{ Tokens []int32 }             `json:"__verbose"`
	Timings *timings
	Summary *Summary `json:"runtime_summary"`
	Metrics struct {
		Speculation *struct {
			Drafted  int `json:"num_draft_tokens"`
			Accepted int `json:"num_accepted_draft_tokens"`
		} `json:"speculative_decoding"`
	}
	Extension struct {
		Speculation *struct {
			Drafted  int `json:"spec_num_proposed_drafts"`
			Accepted int `json:"spec_num_correct_drafts"`
		} `json:"spec_tokens_details"`
	} `json:"sglext"`
}

func (a *chatAnswer) read() (Reply, error) {
	if len(a.Choices) == 0 || a.Choices[0].Message == nil {
		return Reply{}, errors.New("the reply holds no message")
	}
	choice := a.Choices[0]
	var listed []int32
	for _, entry := range choice.Logprobs.Content {
		if entry.ID != nil {
			listed = append(listed, *entry.ID)
		}
	}
	reply := Reply{
		Content: choice.Message.Content, Reasoning: cmp.Or(choice.Message.ReasoningContent, choice.Message.Reasoning),
		Finish: choice.Finish, Calls: choice.Message.Calls, Usage: a.Usage, Summary: a.Summary,
		Prompt:     firstOf(a.IDs.Prompt, a.Prompt, choice.Prompt),
		Completion: firstOf(a.IDs.Completion, choice.Response, choice.Tokens, a.Verbose.Tokens, listed),
	}
	if a.Usage != nil {
		reply.Cached = a.Usage.Details.Cached
	}
	a.Timings.addTo(&reply)
	if counts := a.Metrics.Speculation; counts != nil {
		reply.Drafts = &Drafts{counts.Drafted, counts.Accepted}
	}
	if counts := a.Extension.Speculation; counts != nil {
		reply.Drafts = &Drafts{counts.Drafted, counts.Accepted}
	}
	if a.Summary != nil && a.Summary.Prefix != nil {
		reply.Cached = cmp.Or(a.Summary.Prefix.Matched, reply.Cached)
	}
	if a.Summary != nil && a.Summary.Speculation != nil {
		reply.Drafts = &Drafts{a.Summary.Speculation.DraftSteps, a.Summary.Speculation.Accepted}
	}
	return reply, nil
}

func firstOf(lists ...[]int32) []int32 {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}
