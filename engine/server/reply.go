package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
)

// completion is the reply to a request for a response.
type completion struct {
	native bool // it has the shape of Ollama's own routes

	llm.Response
	unexplained  bool // it does not say why the response ended
	hollow       bool // it has no text, and does not show that the model wrote none
	hiddenTokens int  // of thinking that the server counts, and may not show
}

type usage struct {
	Prompt     *int `json:"prompt_tokens"`
	Completion int  `json:"completion_tokens"`
	Details    struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

type choice struct {
	Text             *string
	Message          *message
	FinishReason     string  `json:"finish_reason"`
	TokenIDs         []int32 `json:"token_ids"`
	ResponseTokenIDs []int32 `json:"response_token_ids"`
	Logprobs         struct{ Content []struct{ ID *int32 } }
}

func (c *completion) read(t *transport, body []byte) *failure {
	*c = completion{native: c.native}
	if c.native {
		return c.readOllama(t, body)
	}
	var reply struct {
		Choices []json.RawMessage
		Usage   usage
	}
	if fault := t.decode(body, &reply); fault != nil {
		return fault
	}
	if len(reply.Choices) == 0 {
		return malformed("the reply holds no response")
	}
	// A gateway reports there that the server behind it failed.
	if problem, found := ReadProblem(reply.Choices[0]); found {
		message, status := problem.Message, problem.status()
		if status == 0 && !brokenText.MatchString(message) {
			status = http.StatusBadGateway
		}
		return t.newFailure(cmp.Or(status, http.StatusOK), cmp.Or(message, "the reply's choice holds an error"))
	}
	var first choice
	if fault := t.decode(reply.Choices[0], &first); fault != nil {
		return fault
	}
	if first.Message == nil && first.Text == nil {
		return malformed("the reply holds no response")
	}
	if first.Message != nil {
		c.Text, c.Reasoning = first.Message.Content.text, first.Message.reasoning()
	}
	if first.Text != nil && (first.Message == nil || !first.Message.Content.given) {
		c.Text = *first.Text
	}
	if reply.Usage.Prompt != nil {
		c.PromptTokens = *reply.Usage.Prompt
	}
	c.CompletionTokens, c.hiddenTokens = reply.Usage.Completion, reply.Usage.Details.Reasoning
	c.readTokens(first)
	c.hollow = c.lacksItsText(first, reply.Usage.Prompt != nil)
	return c.readEnding(t, first.FinishReason)
}

// lacksItsText tells a reply that has lost its response from that of a model which wrote none. counted says that the
// reply has counts of tokens, even if they are 0.
func (c *completion) lacksItsText(first choice, counted bool) bool {
	// mostUnseen is more tokens than an empty thinking, white space and the marks around them take.
	const mostUnseen = 32
	m := first.Message
	switch {
	case c.Text != "" || c.Reasoning != "" || c.hiddenTokens > 0 || m != nil && m.declines():
		return false
	case counted && c.PromptTokens == 0 && c.CompletionTokens == 0: // no model has run
		return true
	case m == nil:
		return false
	case m.Content.given || m.hasThinking():
		return c.CompletionTokens > mostUnseen
	case m.Role == "" && !m.Content.null:
		return true
	}
	// Without a text, only the counts can show that the model's first token ended its turn.
	return !counted || c.CompletionTokens > 1
}

func (c *completion) readTokens(first choice) {
	for _, ids := range [][]int32{first.TokenIDs, first.ResponseTokenIDs} {
		if len(ids) > 0 {
			c.Tokens, c.CompletionTokens = ids, cmp.Or(c.CompletionTokens, len(ids))
		}
	}
	// llama-server leaves out the tokens of a stop text, and those that end within a character.
	var listed []int32
	for _, entry := range first.Logprobs.Content {
		if entry.ID != nil {
			listed = append(listed, *entry.ID)
		}
	}
	if c.Tokens == nil && len(listed) == c.CompletionTokens {
		c.Tokens = listed
	}
}

// The reasons that servers give for a response's end.
var (
	finishedReasons = []string{
		"stop", "eos", "eos_token", "end", "end_turn", "stop_sequence", "stop_token", "complete",
		"tool_calls", "function_call",
	}
	brokenReasons = []string{"abort", "error", "cancelled", "timeout", "insufficient_system_resource", "unload"}
)

// readEnding takes no reason that it does not know for a finished response.
func (c *completion) readEnding(t *transport, reason string) *failure {
	reason = strings.ToLower(reason)
	switch {
	case slices.Contains(finishedReasons, reason):
	case llm.CutsOff(reason):
		c.Truncated = true
	case slices.Contains(brokenReasons, reason):
		return &failure{
			status: http.StatusOK, message: "the server broke the response off (" + reason + ")", transient: true,
		}
	case reason == "content_filter":
		return &failure{
			status: http.StatusOK, message: "the server's content filter withheld the response", unreadable: true,
		}
	case reason != "":
		return malformed("the response ends for an unknown reason: " + t.quote(reason))
	case c.Text == "" && c.Reasoning == "":
		return malformed("the reply holds no response, and no reason for that")
	default:
		c.unexplained = true
	}
	return nil
}
