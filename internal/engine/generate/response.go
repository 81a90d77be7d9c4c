package generate

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/engine/blocks"
	"github.com/moeval/moeval/internal/engine/lineup"
)

// writer is one response while it is written.
type writer struct {
	index int
	*lineup.Request
	random *rand.Rand
	tokens []int32 // generated so far
	text   []byte  // of those, if there are texts to stop at
	// cache is nil while the response waits for memory. It then starts again from the prompt, and is
	// fed the tokens that it has already drawn.
	cache *blocks.Cache

	ended, stopped bool // by a token that ends the turn; by one of Request.Stop
}

func newWriter(index int, request *lineup.Request) *writer {
	return &writer{index: index, Request: request, random: rand.New(rand.NewPCG(request.Seed, 0x6d6f6576616c))}
}

func (r *writer) length() int { return len(r.Tokens) + len(r.tokens) }

// pending returns the tokens for the next step. A prompt goes in whole.
func (r *writer) pending() []int32 {
	if r.cache.Length() == 0 {
		return r.Tokens
	}
	rest := r.tokens[r.cache.Length()-len(r.Tokens):]
	return rest[:min(len(rest), blocks.PagePositions)]
}

// accept adds a token, and reports whether the response is finished.
func (r *writer) accept(token int32, e *Engine) bool {
	r.tokens, r.ended = append(r.tokens, token), slices.Contains(e.model.StopTokens, token)
	if len(r.Stop) > 0 && !r.ended {
		before, first := len(r.text), len(e.tokenizer.Piece(r.tokens[0]))
		r.text = append(r.text, e.tokenizer.Piece(token)...)
		r.stopped = slices.ContainsFunc(r.Stop, func(stop string) bool {
			return stop != "" && bytes.Contains(r.text[max(before-len(stop)+1, first):], []byte(stop))
		})
	}
	return r.ended || r.stopped || len(r.tokens) >= r.MaxTokens
}

func (r *writer) response(tokenizer lineup.Tokenizer) lineup.Response {
	shown := r.tokens
	if r.ended {
		shown = shown[:len(shown)-1]
	}
	text := tokenizer.DecodePlain(shown)
	if r.stopped {
		first := min(len(tokenizer.DecodePlain(shown[:1])), len(text))
		for _, stop := range r.Stop {
			if at := strings.Index(text[first:], stop); at >= 0 && stop != "" {
				text = text[:first+at]
			}
		}
	}
	return lineup.Response{
		Text: text, Tokens: r.tokens, PromptTokens: len(r.Tokens), CompletionTokens: len(r.tokens), Truncated: !r.ended && !r.stopped,
	}
}
