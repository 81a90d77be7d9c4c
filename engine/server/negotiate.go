package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/llm"
)

// trialTokens is enough to show that a model has begun to think.
const trialTokens = 8

// Negotiate implements llm.Server. Servers pass over what they do not know in silence, so a setting beyond
// OpenAI's API counts as heeded only if the dialect is known to have it, or a trial shows that it is read.
func (c *Client) Negotiate(ctx context.Context, r llm.Request) (ignored []llm.Setting, err error) {
	chat := len(r.Messages) > 0
	trial := llm.Request{Prompt: llm.Prompt{Text: "Hello"}, Sampling: r.Sampling, MaxTokens: 1}
	if chat {
		trial.Messages, trial.Thinking, trial.Effort = greeting.Messages, r.Thinking, r.Effort
	} else {
		trial.Stop = r.Stop[:min(len(r.Stop), mostStops)]
	}
	for _, check := range []struct {
		setting llm.Setting
		needed  bool
		heeds   func(context.Context, llm.Prompt) (bool, error)
	}{
		{llm.Thinking, chat && r.Thinking != nil, c.heedsThinking},
		{llm.Effort, chat && r.Effort != "", c.heedsEffort},
		{llm.PlainText, !chat, c.takesPlainText},
	} {
		if !check.needed {
			continue
		}
		heeded, err := check.heeds(ctx, trial.Prompt)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be asked about %s: %w", c.name, check.setting, err)
		}
		if !heeded {
			return []llm.Setting{check.setting}, nil
		}
	}
	switch {
	case c.dialect == OpenAI:
		ignored = c.negotiateSampling(ctx, trial)
	case c.dialect == Ollama && !c.native:
		for _, extra := range extras(r.Sampling) {
			ignored = append(ignored, extra.setting)
		}
	}
	return ignored, ctx.Err()
}

// bare is a short request for a prompt, with no sampling that a server could object to.
func (c *Client) bare(prompt llm.Prompt, tokens int) request {
	sent := c.request(llm.Request{Prompt: prompt, Sampling: llm.Sampling{Temperature: 1}, MaxTokens: tokens})
	if c.dialect == OpenAI {
		for name := range c.settings(llm.Request{}) {
			delete(sent.body, name)
		}
	}
	return sent
}

// objects reports whether a server refuses a request with some more members. No other outcome is waited for.
func (c *Client) objects(ctx context.Context, sent request, more object) bool {
	sent.body = maps.Clone(sent.body)
	maps.Copy(sent.body, more)
	sent.tokens, sent.probe = 0, true
	_, err := c.exchange(ctx, sent)
	return refuses(err)
}

// negotiateSampling is for a server of no known dialect. OpenAI's reasoning models, for one, take no sampler.
func (c *Client) negotiateSampling(ctx context.Context, trial llm.Request) (ignored []llm.Setting) {
	base := c.bare(trial.Prompt, 1)
	for _, extra := range extras(trial.Sampling) {
		// A server that reads the member objects to a word in place of its number.
		reads := c.objects(ctx, base, object{extra.member: "none"})
		if !reads || c.objects(ctx, base, object{extra.member: extra.value}) {
			ignored = append(ignored, extra.setting)
		}
	}
	trial.Sampling = llm.Sampling{Temperature: trial.Temperature, TopP: trial.TopP}
	whole := c.request(trial)
	whole.once = true
	if c.objects(ctx, whole, nil) && !c.objects(ctx, base, nil) {
		for name, value := range c.settings(trial) {
			c.unsent[name] = c.unsent[name] || c.objects(ctx, base, object{name: value})
		}
	}
	if c.unsent["temperature"] && trial.Temperature != 1 {
		ignored = append(ignored, llm.Temperature)
	}
	if c.unsent["top_p"] && trial.TopP != 0 && trial.TopP != 1 {
		ignored = append(ignored, llm.TopP)
	}
	return ignored
}

// takesPlainText reports whether a text reaches the model as it is. A gateway may make a chat of it, as Ollama does.
func (c *Client) takesPlainText(ctx context.Context, prompt llm.Prompt) (bool, error) {
	if c.dialect != OpenAI {
		return c.dialect != Ollama || c.native, nil
	}
	plain, err := c.exchange(ctx, c.bare(prompt, 1))
	if absent(err) && !limitReached.MatchString(err.Error()) {
		return false, nil
	}
	const untemplated = 8 // more tokens than the trial's one word can have
	if plain.PromptTokens < untemplated {
		return true, nil
	}
	// Some servers give the same count whatever the prompt.
	prompt.Text = strings.Repeat(prompt.Text+" ", untemplated)
	longer, _ := c.exchange(ctx, c.bare(prompt, 1))
	return longer.PromptTokens <= plain.PromptTokens, nil
}

// outcome is what a server shows of its way with a chat.
type outcome struct {
	refused  bool
	rendered string // the prompt, in any spelling; "" if the server cannot show it
	tokens   int    // of the prompt
	thinks   bool
}

// rendering returns "" if the server cannot show a chat as its template has it, or its template refuses to.
func (c *Client) rendering(ctx context.Context, prompt llm.Prompt) (string, error) {
	var text string
	var err error
	if c.dialect == Ollama {
		text, err = c.renderOllama(ctx, prompt)
	} else if c.tokenizer != nil {
		var ids []int32
		ids, err = c.tokenizer.render(prompt, true)
		if len(ids) > 0 {
			// The ids tell renderings apart, whatever the server leaves out of their text.
			text, err = c.detokenize(ctx, ids)
			text += fmt.Sprint(ids)
			if hidden(err) {
				err = nil
			}
		}
	}
	if absent(err) || templateRefuses(err) {
		return "", nil
	}
	return text, err
}

// templateRefuses recognises an exception in llama-server's template, which it gives as a fault of its own.
func templateRefuses(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Jinja Exception")
}

func (c *Client) observe(ctx context.Context, prompt llm.Prompt) (outcome, error) {
	reply, err := c.exchange(ctx, c.bare(prompt, trialTokens))
	switch {
	case refuses(err) || templateRefuses(err):
		return outcome{refused: true}, nil
	case err != nil && limitReached.MatchString(err.Error()):
		return outcome{thinks: true}, nil
	case err != nil && !unreadable(err):
		return outcome{}, err
	}
	seen := outcome{tokens: reply.PromptTokens}
	seen.thinks = strings.TrimSpace(reply.Reasoning) != "" || reply.hiddenTokens > 0 || llm.BeginsThinking(reply.Text)
	seen.rendered, err = c.rendering(ctx, prompt)
	return seen, err
}

// heedsThinking tries the usual arguments of templates, then MiniMax's, and on a server of no known dialect, OpenAI's
// switch too.
func (c *Client) heedsThinking(ctx context.Context, prompt llm.Prompt) (bool, error) {
	heeded, err := c.switchesThinking(ctx, prompt)
	if !heeded && err == nil && !c.thinksByEffort && !c.thinksByMode {
		c.thinksByMode = true
		heeded, err = c.switchesThinking(ctx, prompt)
		c.thinksByMode = heeded
	}
	if heeded || err != nil || c.dialect != OpenAI {
		return heeded, err
	}
	c.thinksByEffort = true
	return c.switchesThinking(ctx, prompt)
}

func (c *Client) switchesThinking(ctx context.Context, prompt llm.Prompt) (bool, error) {
	wanted := *prompt.Thinking
	prompt.Thinking = new(true)
	on, err := c.observe(ctx, prompt)
	if err != nil {
		return false, err
	}
	prompt.Thinking = new(false)
	off, err := c.observe(ctx, prompt)
	switch {
	case err != nil || on.refused || off.refused || !wanted && off.thinks:
		return false, err
	case on.rendered != "":
		return on.rendered != off.rendered, nil
	}
	// Ollama refuses to have a model think that cannot.
	return on != off || c.dialect == Ollama, nil
}

// heedsEffort goes by the rendered prompt, if the server can show that.
func (c *Client) heedsEffort(ctx context.Context, prompt llm.Prompt) (bool, error) {
	own, err := c.observe(ctx, prompt)
	if err != nil || own.refused {
		return false, err
	}
	if own.rendered == "" {
		return c.tellsEffortFromNonsense(ctx, prompt, own)
	}
	return llm.AppliesEffort(prompt.Effort, func(level string) (string, error) {
		other := prompt
		other.Effort = level
		text, err := c.rendering(ctx, other)
		if failsOnEffort(err) {
			return "", nil
		}
		return text, err
	})
}

// tellsEffortFromNonsense reports whether a server objects to a level that does not exist, or treats it otherwise
// than the prompt's own. Two real levels need not differ in their counts.
func (c *Client) tellsEffortFromNonsense(ctx context.Context, prompt llm.Prompt, own outcome) (bool, error) {
	prompt.Effort = llm.NonsenseEffort
	nonsense, err := c.observe(ctx, prompt)
	if nonsense.refused || failsOnEffort(err) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	counted := own.tokens > 0 && nonsense.tokens > 0
	return own.thinks != nonsense.thinks || counted && own.tokens != nonsense.tokens, nil
}

var aboutEffort = regexp.MustCompile(`(?i)effort|` + llm.NonsenseEffort)

// failsOnEffort recognises an objection to a level that a server gives as a fault of its own.
func failsOnEffort(err error) bool {
	return hasStatus(err, http.StatusInternalServerError) && aboutEffort.MatchString(err.Error())
}

var (
	aboutLength = regexp.MustCompile(`(?i)token|length|context`)
	number      = regexp.MustCompile(`\d+`)
)

// LongestResponse implements llm.Server. A refusal comes at once, and usually names the limit.
func (c *Client) LongestResponse(ctx context.Context, wanted int) int {
	const (
		least       = 1024
		promptShare = 256 // of a limit that turns out to be the context
	)
	if c.context > 0 || c.dialect == Ollama {
		return wanted
	}
	for limit := wanted; limit >= least; {
		sent := c.bare(greeting, limit)
		sent.tokens, sent.probe = 0, true
		_, err := c.exchange(ctx, sent)
		if !refuses(err) {
			return limit
		}
		if !aboutLength.MatchString(err.Error()) {
			break
		}
		// The message may repeat the limit that was asked for, which is no help unless it is the context too.
		named := []int{limit}
		for _, digits := range number.FindAllString(err.Error(), -1) {
			if value, err := strconv.Atoi(digits); err == nil && value >= least {
				named = append(named, value)
			}
		}
		if lowest := slices.Min(named); lowest < limit || limit == wanted {
			limit = lowest - promptShare
		} else {
			limit /= 2
		}
	}
	return wanted
}
