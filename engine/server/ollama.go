package server

import (
	"cmp"
	"context"
	"maps"

	"github.com/moeval/moeval/engine/llm"
)

// Ollama's OpenAI routes apply the model's own top-k, put plain text into the chat template, and cut a long prompt
// in silence. Its own routes can be told not to, so they are used unless a proxy hides them.

func (c *Client) listsAsOllama(ctx context.Context) bool {
	var reply any
	err := c.call(ctx, request{url: c.root + "/api/tags", probe: true, once: true}, &reply)
	return err == nil && findEntry(reply, "models", "name", c.model)["digest"] != nil
}

// openOllama has the model loaded, which may take minutes: only then does Ollama tell its context.
func (c *Client) openOllama(ctx context.Context) {
	sent := c.ollamaRequest(llm.Request{Prompt: greeting, MaxTokens: 1})
	var reply struct{ Done bool }
	c.native = c.call(ctx, sent, &reply) == nil && reply.Done
	c.thinksByEffort = true

	var loaded any
	if c.call(ctx, request{url: c.root + "/api/ps", probe: true}, &loaded) == nil {
		length, _ := findEntry(loaded, "models", "name", c.model)["context_length"].(float64)
		c.context = max(int(length), 0)
	}
}

func (c *Client) ollamaRequest(r llm.Request) request {
	options := object{
		"num_predict": c.limit(r), "temperature": r.Temperature, "top_p": cmp.Or(r.TopP, 1), "seed": foldSeed(r.Seed),
		"presence_penalty": 0, "frequency_penalty": 0,
	}
	maps.Copy(options, c.llamaSamplers(r))
	if len(r.Stop) > 0 {
		options["stop"] = r.Stop
	}
	body := object{"model": c.model, "options": options, "stream": false, "truncate": false, "shift": false}
	sent := request{url: c.root + "/api/chat", body: body, tokens: max(r.MaxTokens, 1)}
	if len(r.Messages) == 0 {
		sent.url, body["prompt"], body["raw"] = c.root+"/api/generate", r.Text, true
		return sent
	}
	body["messages"] = messages(r.Messages)
	switch {
	case r.Thinking != nil && !*r.Thinking, r.Effort == "none":
		body["think"] = false
	case r.Effort != "":
		body["think"] = r.Effort
	case r.Thinking != nil:
		body["think"] = true
	}
	return sent
}

func (c *completion) readOllama(t *transport, body []byte) *failure {
	var reply struct {
		Message            struct{ Content, Thinking string }
		Response, Thinking string
		Reason             string `json:"done_reason"`
		Prompt             int    `json:"prompt_eval_count"`
		Completion         int    `json:"eval_count"`
	}
	if fault := t.decode(body, &reply); fault != nil {
		return fault
	}
	c.Text, c.Reasoning = reply.Message.Content+reply.Response, reply.Message.Thinking+reply.Thinking
	c.PromptTokens, c.CompletionTokens = reply.Prompt, reply.Completion
	c.hollow = c.Text == "" && c.Reasoning == "" && reply.Prompt == 0 && reply.Completion == 0
	return c.readEnding(t, reply.Reason)
}

// renderOllama returns a chat as Ollama's template has it, or "" from a version that cannot show that.
func (c *Client) renderOllama(ctx context.Context, prompt llm.Prompt) (string, error) {
	sent := c.request(llm.Request{Prompt: prompt, MaxTokens: 1})
	sent.body["_debug_render_only"] = true
	var reply struct {
		Debug struct {
			Rendered string `json:"rendered_template"`
		} `json:"_debug_info"`
	}
	err := c.call(ctx, sent, &reply)
	return reply.Debug.Rendered, err
}
