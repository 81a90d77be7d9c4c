package respond

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
)

// cachedResponse is the value in a ref cache's file of a response.
type cachedResponse struct {
	Key              string  `saved:"Key"`
	Text             string  `saved:"Text"`
	Tokens           []int32 `saved:"Tokens"`
	PromptTokens     int     `saved:"PromptTokens"`
	CompletionTokens int     `saved:"CompletionTokens"`
	Truncated        bool    `saved:"Truncated"`
}

// cacheKey is "" unless a model's responses go through the cache. A server's may change at any time.
func (r *Runner) cacheKey(model, index int) string {
	cache, own, request := r.settings.RefCache, r.models.Models[model], r.requests[index]
	if cache == nil || model > 0 || own.Server != nil {
		return ""
	}
	// The same ids may be other text under another tokenizer, which the stop texts would show.
	text := r.models.Tokenizer.Decode(request.Tokens)
	return saving.Key(cache.Identity, cache.Ref, r.settings.Exact, own.StopTokens, request.Tokens, text,
		samplingKey(request.Sampling), request.Seed, request.MaxTokens, request.Stop)
}

// samplingKey covers every setting. Its text is part of the cache's format.
func samplingKey(s llm.Sampling) saving.Verbatim {
	const format = "lineup.Sampling{Temperature:%#v, TopP:%#v, TopK:%d, MinP:%#v, RepetitionPenalty:%#v}"
	return saving.Verbatim(fmt.Sprintf(format, s.Temperature, s.TopP, s.TopK, s.MinP, s.RepetitionPenalty))
}

func (r *Runner) cachePath(key string) string {
	return filepath.Join(r.settings.RefCache.Dir, key+".response")
}

func (r *Runner) recall(model, index int) (response llm.Response, found bool) {
	var c cachedResponse
	if key := r.cacheKey(model, index); key == "" || saving.Read(r.cachePath(key), &c) != nil || c.Key != key {
		return response, false
	}
	r.settings.Store.Tellf("the ref's responses are read from %s", r.settings.RefCache.Dir)
	return llm.Response{Text: c.Text, Tokens: c.Tokens, PromptTokens: c.PromptTokens,
		CompletionTokens: c.CompletionTokens, Truncated: c.Truncated}, true
}

func (r *Runner) remember(model, index int, response llm.Response) {
	key := r.cacheKey(model, index)
	if key == "" || response.Err != nil {
		return
	}
	dir := r.settings.RefCache.Dir
	c := cachedResponse{
		key, response.Text, response.Tokens, response.PromptTokens, response.CompletionTokens, response.Truncated,
	}
	if os.MkdirAll(dir, 0o777) != nil || saving.Write(r.cachePath(key), false, c) != nil {
		r.settings.Store.Tellf("the ref's responses cannot all be saved in %s", dir)
	}
}
