package server

import (
	"context"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/moeval/moeval/engine/llm"
)

const (
	mostStops    = 4  // that OpenAI's API takes
	longestToken = 64 // in bytes, generously
)

// respond holds a server to the Stop rule of llm.Request. Servers stop within the thinking and the first token
// too, so a chat's response is always cut here. Plain text might never end without its stops, so the server gets
// them, and a response that may have ended too soon is asked for again without.
func (c *Client) respond(ctx context.Context, r llm.Request) (llm.Response, error) {
	stops := slices.DeleteFunc(slices.Clone(r.Stop), func(stop string) bool { return stop == "" })
	r.Stop = stops
	if len(stops) > mostStops || len(r.Messages) > 0 || r.OpensThinking {
		r.Stop = nil
	}
	response, err := c.complete(ctx, r)
	if err == nil && len(r.Stop) > 0 && mayHaveStoppedEarly(response, stops) {
		r.Stop = nil
		response, err = c.complete(ctx, r)
	}
	if err == nil {
		err = c.checkWhole(ctx, r, response)
	}
	if err != nil {
		return response, err
	}
	return c.cut(ctx, r, response, stops)
}

func mayHaveStoppedEarly(response llm.Response, stops []string) bool {
	if response.Truncated || response.Unreadable != "" {
		return false
	}
	// A text of n bytes that begins in the first token is complete by token n.
	inFirstToken := len(response.Text) < longestToken &&
		slices.ContainsFunc(stops, func(stop string) bool { return len(stop) >= response.CompletionTokens })
	return inFirstToken || response.Reasoning != "" || llm.ThinkingMarked(response.Text)
}

// findStop returns the span of the stop text at which a response ends, or -1.
func (c *Client) findStop(
	ctx context.Context, r llm.Request, response llm.Response, stops []string,
) (start, end int, err error) {
	text := response.Text
	if response.Reasoning != "" { // the server has taken the thinking out
		start, end = llm.FirstStop(text, len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace)), false, stops)
		return start, end, nil
	}
	// A finished response without a closing mark has had its thinking taken out too, though it was empty.
	opened := r.OpensThinking && response.Truncated || llm.ClosesUnopened(text)
	start, end = llm.FirstStop(text, 0, opened, stops)
	if start < 0 || start >= longestToken {
		return start, end, nil
	}
	// The same request for one token shows where that token ends, on any server.
	r.Stop, r.MaxTokens = nil, 1
	first, err := c.complete(ctx, r)
	_, size := utf8.DecodeRuneInString(text)
	if strings.HasPrefix(text, first.Text) {
		size = max(size, len(first.Text))
	}
	start, end = llm.FirstStop(text, size, opened, stops)
	return start, end, err
}

func (c *Client) cut(
	ctx context.Context, r llm.Request, response llm.Response, stops []string,
) (llm.Response, error) {
	start, end, err := c.findStop(ctx, r, response, stops)
	if start < 0 || err != nil {
		return response, err
	}
	text, ids := response.Text, response.Tokens
	// A template that cannot be seen may have opened a thinking that this response never closed. It stays marked as
	// truncated, so that the model's other responses can decide that.
	unseen := len(r.Messages) > 0 && (c.tokenizer == nil || c.dialect == SGLang)
	response.Truncated = response.Truncated && unseen && response.Reasoning == "" && !llm.ThinkingMarked(text)
	// The server's count includes what is cut off here.
	response.Text, response.Tokens, response.CompletionTokens = text[:start], nil, 0
	if c.tokenizer == nil {
		return response, nil
	}
	var failed bool
	last := sort.Search(len(ids), func(index int) bool {
		decoded, err := c.detokenize(ctx, ids[:index+1])
		failed = failed || err != nil
		_, answer, found := strings.Cut(decoded, response.Reasoning)
		return found && strings.Contains(answer, text[:end])
	})
	if last < len(ids) && !failed {
		response.Tokens = ids[:last+1]
		response.CompletionTokens = last + 1
	}
	return response, nil
}
