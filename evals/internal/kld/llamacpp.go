package kld

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/engine/lineup"
)

// addChunks cuts a text as llama-perplexity does: whole chunks only, BOS in place of each one's first
// token, and the tokens after the middle one scored.
func addChunks(w *work.Work, tokenizer lineup.Tokenizer, text Text, full func() bool) error {
	tokens, err := tokenizer.EncodePlain(strings.TrimSuffix(text.Documents[0].Text, "\n"))
	if err != nil {
		return err
	}
	prefix := work.Prefix(tokenizer)
	if tokens = slices.Concat(prefix, tokens); len(tokens)/2 < w.Context {
		return fmt.Errorf("it has %d tokens, and --protocol llama.cpp needs two chunks of %d: give more text or a shorter --ctx", len(tokens), w.Context)
	}
	for ; len(tokens) >= w.Context && !full(); tokens = tokens[w.Context:] {
		chunk := slices.Concat(prefix, tokens[len(prefix):w.Context])
		w.Add(text.Domain, chunk, func(position int) bool { return position > w.Context/2 })
	}
	return nil
}
