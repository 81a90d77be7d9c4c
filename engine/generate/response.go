package generate

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
)

// writer is one response while it is written.
type writer struct {
	index int
	*llm.Request
	random *rand.Rand
	tokens []int32 // generated so far
	// text is that of the tokens, if there are texts to stop at.
	text strings.Builder
	// seen has each token of the prompt and the response, if repetition is penalised.
	seen map[int32]bool
	// cache is nil while the response waits for memory. It then starts again from the prompt, and is
	// fed the tokens that it has already drawn.
	cache *blocks.Cache

	ended, stopped bool // by a token that ends the turn; by one of Request.Stop
}

func newWriter(index int, request *llm.Request) *writer {
	return &writer{index: index, Request: request, random: rand.New(rand.NewPCG(request.Seed, 0x6d6f6576616c))}
}

// draw picks the next token from logits, which it overwrites. candidates is scratch of their length.
func (r *writer) draw(logits []float32, candidates []int32) int32 {
	if r.RepetitionPenalty == 0 {
		return sample(logits, candidates, r.Sampling, r.random.Float64())
	}
	if r.seen == nil {
		r.seen = map[int32]bool{}
		for _, token := range r.Tokens {
			r.seen[token] = true
		}
	}
	penalise(logits, r.seen, float32(r.RepetitionPenalty))
	token := sample(logits, candidates, r.Sampling, r.random.Float64())
	r.seen[token] = true
	return token
}

func (r *writer) length() int { return len(r.Tokens) + len(r.tokens) }

// pending returns the tokens for the next step. A prompt goes in whole.
func (r *writer) pending() []int32 {
	if r.cache.Length() == 0 {
		return r.Tokens
	}
	rest := r.tokens[r.cache.Length()-len(r.Tokens):]
	return rest[:min(len(rest), device.PagePositions)]
}

// accept adds a token, and reports whether the response is finished.
func (r *writer) accept(token int32, e *Engine) bool {
	r.tokens, r.ended = append(r.tokens, token), slices.Contains(e.model.StopTokens, token)
	if len(r.Stop) > 0 && !r.ended {
		piece := e.tokenizer.Piece(token)
		r.text.Write(piece)
		r.stopped = r.reachesStop(len(piece), len(e.tokenizer.Piece(r.tokens[0])))
	}
	return r.ended || r.stopped || len(r.tokens) >= r.MaxTokens
}

// reachesStop takes the lengths in bytes of the newest token and of the first.
func (r *writer) reachesStop(newest, first int) bool {
	text := r.text.String()
	// The whole text is searched only if a stop is new, or so near the end that it may have begun a mark.
	recent := slices.ContainsFunc(r.Stop, func(stop string) bool {
		return strings.Contains(text[max(len(text)-newest-len(stop)-llm.LongestThinkingMark, 0):], stop)
	})
	if !recent {
		return false
	}
	start, _ := llm.FirstStop(text, first, r.OpensThinking, r.Stop)
	return start >= 0
}

func (r *writer) response(tokenizer llm.Tokenizer) llm.Response {
	shown := r.tokens
	if r.ended {
		shown = shown[:len(shown)-1]
	}
	text := tokenizer.DecodePlain(shown)
	if r.stopped {
		first := len(tokenizer.DecodePlain(shown[:1]))
		if start, _ := llm.FirstStop(text, first, r.OpensThinking, r.Stop); start >= 0 {
			text = text[:start]
		}
	}
	return llm.Response{
		Text: text, Tokens: r.tokens, PromptTokens: len(r.Tokens), CompletionTokens: len(r.tokens),
		Truncated: !r.ended && !r.stopped,
	}
}
