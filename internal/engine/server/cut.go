package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/engine/lineup"
)

// Some servers drop a part of a prompt that is too long for them, and answer as if nothing had happened. Only their
// count of its tokens shows that, and they need not share our tokenizer. So the server is its own witness: a cut
// prompt does not count for more when a few words are added to it, and a whole one does.
const (
	paddingWords = 16
	// The padding is taken to have been counted if it adds from leastGrowth to mostGrowth tokens. More than that
	// shows a server that had cut the prompt to make room for the response.
	leastGrowth, mostGrowth = paddingWords / 4, 5 * paddingWords / 2
	// leastKept is fewer tokens than any server leaves of a prompt.
	leastKept = 32
	// otherTemplate is what a server's template may add to our count of a prompt.
	otherTemplate = 64
)

// promptKey is a digest of a prompt, with what the server counted.
type promptKey struct {
	digest  [sha256.Size]byte
	counted int
}

// checkWhole returns an error if the server has not given the model all of a prompt.
func (c *Client) checkWhole(ctx context.Context, r lineup.Request, response lineup.Response) error {
	counted := response.PromptTokens
	if c.dialect == Ollama && c.context > 0 && counted+response.CompletionTokens > c.context+1 {
		return fmt.Errorf("the server cut the prompt, to let the response outgrow its context of %d tokens: "+
			"give it a longer context", c.context)
	}
	agrees := r.Tokens != nil && counted >= len(r.Tokens) && counted <= len(r.Tokens)+otherTemplate
	if counted < leastKept || agrees {
		return nil
	}
	key := promptKey{sha256.Sum256(fmt.Appendf(nil, "%q %q", r.Messages, r.Text)), counted}
	cut, known := c.verdicts.Load(key)
	if !known {
		var err error
		if cut, err = c.wasCut(ctx, r, counted); err != nil {
			return fmt.Errorf("the server may have cut the prompt, and cannot be asked: %w", err)
		}
		c.verdicts.Store(key, cut)
	}
	if cut == true {
		return fmt.Errorf("the server cut the prompt to %d tokens: give it a longer context, or give a shorter --ctx", counted)
	}
	return nil
}

func (c *Client) wasCut(ctx context.Context, r lineup.Request, counted int) (bool, error) {
	count := func(prompt lineup.Prompt) (int, error) {
		response, err := c.complete(ctx, lineup.Request{Prompt: prompt, Sampling: r.Sampling, MaxTokens: 1})
		return response.PromptTokens, err
	}
	padded, padding := r.Prompt, strings.Repeat(" a", paddingWords)
	padded.Messages = slices.Clone(padded.Messages)
	if last := len(padded.Messages) - 1; last >= 0 {
		padded.Messages[last].Content += padding
	} else {
		padded.Text += padding
	}
	longer, err := count(padded)
	if fault, failed := errors.AsType[*failure](err); failed && (fault.transient || fault.timedOut) {
		return false, err
	}
	// A server that refuses the longer prompt cuts none. One that halves it had still taken ours whole.
	growth := longer - counted
	if longer < counted*3/4 || growth >= leastGrowth && growth <= mostGrowth {
		return false, nil
	}
	// Some servers give the same count whatever the prompt.
	short, _ := count(greeting)
	return short > 0 && short < counted, nil
}
