package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moeval/moeval/engine/llm"
)

// Some servers drop a part of a prompt that is too long for them, and answer as if nothing had happened. Only their
// count of its tokens shows that, and they need not share our tokenizer. So the server is its own witness: a cut
// prompt does not count for more when a few words are added to it, or else counts for far less than its parts do.
const (
	paddingWords = 16
	// The padding is taken to have been counted if it adds from leastGrowth to mostGrowth tokens. More than that
	// shows a server that had cut the prompt to make room for the response.
	leastGrowth, mostGrowth = paddingWords / 4, 5 * paddingWords / 2
	// leastKept is fewer tokens than any server leaves of a prompt.
	leastKept = 32
	// otherTemplate is what a server's template may add to our count of a prompt.
	otherTemplate = 64
	// promptParts is the number of pieces in which a prompt is counted. Two can miss a cut in a text whose halves
	// differ much in their tokens.
	promptParts = 3
	// seamTokens is more than dividing a text into those pieces adds to its tokens.
	seamTokens = 32
)

// promptKey is a digest of a prompt, with what the server counted.
type promptKey struct {
	digest  [sha256.Size]byte
	counted int
}

// checkWhole returns an error if the server has not given the model all of a prompt.
func (c *Client) checkWhole(ctx context.Context, r llm.Request, response llm.Response) error {
	counted := response.PromptTokens
	if c.dialect == Ollama && c.outgrewContext(ctx, r, response) {
		return errors.New(
			"the server cut the prompt, to let the response outgrow its context: give it a longer context")
	}
	agrees := r.Tokens != nil && counted >= len(r.Tokens) && counted <= len(r.Tokens)+otherTemplate
	if counted < leastKept || agrees {
		return nil
	}
	key := promptKey{sha256.Sum256(fmt.Appendf(nil, "%q %q", r.Messages, r.Text)), counted}
	cut, known := c.verdicts.Load(key)
	if !known {
		var err error
		cut, err = c.wasCut(ctx, r, counted)
		if err != nil {
			return fmt.Errorf("the server may have cut the prompt, and cannot be asked: %w", err)
		}
		c.verdicts.Store(key, cut)
	}
	if cut == true {
		return fmt.Errorf("the server cut the prompt to %d tokens: give it a longer context, or give a shorter --ctx",
			counted)
	}
	return nil
}

// outgrewContext is for Ollama, which then drops the start of the text and goes on. If it does not tell its context,
// it is asked to count the prompt and a long response as one prompt.
func (c *Client) outgrewContext(ctx context.Context, r llm.Request, response llm.Response) bool {
	const longResponse = 256
	whole := response.PromptTokens + response.CompletionTokens
	if c.context > 0 {
		return whole > c.context+1
	}
	if c.native || response.CompletionTokens < longResponse || response.PromptTokens < leastKept {
		return false
	}
	held, _ := c.count(ctx, r, extended(r.Prompt, response.Reasoning+response.Text))
	// The text may encode to somewhat fewer tokens than were drawn. A short one shows a count that is not its own.
	plausible := len(response.Reasoning)+len(response.Text) >= response.CompletionTokens
	return plausible && held >= leastKept && held != response.PromptTokens && held < whole*9/10
}

// extended adds a text to a prompt's end.
func extended(prompt llm.Prompt, text string) llm.Prompt {
	if len(prompt.Messages) == 0 {
		prompt.Text += text
		return prompt
	}
	prompt.Messages = slices.Clone(prompt.Messages)
	prompt.Messages[len(prompt.Messages)-1].Content += text
	return prompt
}

// count returns the tokens that the server takes of a prompt, sampled as a request is; 0 if it does not say.
func (c *Client) count(ctx context.Context, r llm.Request, prompt llm.Prompt) (int, error) {
	response, err := c.complete(ctx, llm.Request{Prompt: prompt, Sampling: r.Sampling, MaxTokens: 1})
	return response.PromptTokens, err
}

// countIfTaken is count, but gives 0 for a prompt that the server refuses. Its error is one that may pass.
func (c *Client) countIfTaken(ctx context.Context, r llm.Request, prompt llm.Prompt) (int, error) {
	counted, err := c.count(ctx, r, prompt)
	if fault, failed := errors.AsType[*failure](err); failed && !fault.transient && !fault.timedOut {
		return 0, nil
	}
	return counted, err
}

func (c *Client) wasCut(ctx context.Context, r llm.Request, counted int) (bool, error) {
	longer, err := c.countIfTaken(ctx, r, extended(r.Prompt, strings.Repeat(" a", paddingWords)))
	// A server that refuses the longer prompt cuts none. One that counts next to nothing leaves out what it has cached.
	if err != nil || longer < counted/3 {
		return false, err
	}
	// A server that drops whole blocks counts the padding, or drops one more block for it, whether or not it cut ours.
	growth := longer - counted
	if longer < counted*3/4 || growth >= leastGrowth && growth <= mostGrowth {
		return c.lessThanItsParts(ctx, r, counted)
	}
	// Some servers give the same count whatever the prompt.
	short, _ := c.count(ctx, r, greeting)
	return short > 0 && short < counted, nil
}

// lessThanItsParts reports whether a prompt's pieces, sent one by one, count for far more than it did. A dropped block
// is half a context, and so at least half of what is left of the prompt.
func (c *Client) lessThanItsParts(ctx context.Context, r llm.Request, counted int) (bool, error) {
	// The template is in every piece's count.
	template, err := c.countIfTaken(ctx, r, rewritten(r.Prompt, func(string) string { return "a" }))
	if template == 0 {
		return false, err
	}
	sum := template
	for index := range promptParts {
		part, err := c.countIfTaken(ctx, r, rewritten(r.Prompt, func(text string) string { return piece(text, index) }))
		if part == 0 {
			return false, err
		}
		sum += part - template
	}
	return sum > counted+counted/4+seamTokens, nil
}

// rewritten changes each text of a prompt.
func rewritten(prompt llm.Prompt, change func(string) string) llm.Prompt {
	if len(prompt.Messages) == 0 {
		prompt.Text = change(prompt.Text)
		return prompt
	}
	prompt.Messages = slices.Clone(prompt.Messages)
	for index, message := range prompt.Messages {
		prompt.Messages[index].Content = change(message.Content)
	}
	return prompt
}

// piece returns one of a text's promptParts, in whole characters. It is never blank, which a server may refuse.
func piece(text string, index int) string {
	seam := func(index int) int {
		at := len(text) * index / promptParts
		for at < len(text) && !utf8.RuneStart(text[at]) {
			at++
		}
		return at
	}
	if part := text[seam(index):seam(index+1)]; strings.TrimSpace(part) != "" {
		return part
	}
	return "a"
}
