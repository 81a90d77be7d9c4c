package server

import (
	"context"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/moeval/moeval/internal/engine/lineup"
)

const (
	mostStops    = 4  // that OpenAI's API takes
	longestToken = 64 // in bytes, generously
)

// respond holds a server to the Stop rule of lineup.Request. Servers stop within the first token too, so a
// response that may have ended there is asked for again without Stop, and cut here.
func (c *Client) respond(ctx context.Context, r lineup.Request) (lineup.Response, error) {
	stops := slices.DeleteFunc(slices.Clone(r.Stop), func(stop string) bool { return stop == "" })
	if r.Stop = stops; len(stops) > mostStops {
		r.Stop = nil
	}
	response, err := c.complete(ctx, r)
	if err == nil && len(r.Stop) > 0 && !response.Truncated && len(response.Text) < longestToken {
		// A text of n bytes that begins in the first token is complete by token n.
		if slices.ContainsFunc(stops, func(stop string) bool { return len(stop) >= response.CompletionTokens }) {
			r.Stop = nil
			response, err = c.complete(ctx, r)
		}
	}
	if err != nil {
		return response, err
	}
	return c.cut(ctx, r, response, stops)
}

// firstStop returns the span of the earliest stop text that begins at an offset or later, or -1.
func firstStop(text string, from int, stops []string) (start, end int) {
	start = -1
	for _, stop := range stops {
		if at := strings.Index(text[from:], stop); at >= 0 && (start < 0 || from+at < start) {
			start, end = from+at, from+at+len(stop)
		}
	}
	return start, end
}

func (c *Client) cut(ctx context.Context, r lineup.Request, response lineup.Response, stops []string) (lineup.Response, error) {
	text := response.Text
	start, end := firstStop(text, 0, stops)
	if start >= 0 && start < longestToken {
		// The same request for one token shows where that token ends, on any server.
		r.Stop, r.MaxTokens = nil, 1
		first, err := c.complete(ctx, r)
		if err != nil {
			return response, err
		}
		_, size := utf8.DecodeRuneInString(text)
		if strings.HasPrefix(text, first.Text) {
			size = max(size, len(first.Text))
		}
		start, end = firstStop(text, size, stops)
	}
	if start < 0 {
		return response, nil
	}
	// The server's count includes what is cut off here.
	ids := response.Tokens
	response.Text, response.Truncated, response.Tokens, response.CompletionTokens = text[:start], false, nil, 0
	if c.tokenizer != nil {
		var failed bool
		last := sort.Search(len(ids), func(index int) bool {
			decoded, err := c.detokenize(ctx, ids[:index+1])
			failed = failed || err != nil
			return strings.Contains(decoded, text[:end])
		})
		if last < len(ids) && !failed {
			response.Tokens, response.CompletionTokens = ids[:last+1], last+1
		}
	}
	return response, nil
}
