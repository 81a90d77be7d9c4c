package server

import (
	"errors"
	"maps"
	"slices"

	"github.com/moeval/moeval/engine/llm"
)

// render has the server apply its chat template. header adds that of the assistant's next turn, which
// llama-server does in any case.
func (t *Tokenizer) render(prompt llm.Prompt, header bool) ([]int32, error) {
	if llm.HasTools(prompt.Messages) { // each server rewrites them in its own way before its template sees them
		return nil, errors.New("a server cannot be relied on to render tools or tool calls: " +
			"make one of the models a local one")
	}
	c, body := t.client, t.client.conversation(prompt)
	if c.dialect != LlamaServer {
		maps.Copy(body, object{"add_generation_prompt": header, "add_special_tokens": false})
		return c.tokens(t.ctx, body)
	}
	var reply struct{ Prompt string }
	if err := c.call(t.ctx, request{url: c.root + "/apply-template", body: body}, &reply); err != nil {
		return nil, err
	}
	ids, err := c.tokenize(t.ctx, reply.Prompt, nil)
	return t.withBOS(ids), err
}

func (t *Tokenizer) withBOS(ids []int32) []int32 {
	if t.bos >= 0 && (len(ids) == 0 || ids[0] != t.bos) {
		return slices.Insert(ids, 0, t.bos)
	}
	return ids
}

// HasChatTemplate is true unless the server says otherwise, which only vLLM does.
func (t *Tokenizer) HasChatTemplate() bool { return t.hasTemplate() }

func (t *Tokenizer) findTemplate() bool {
	if t.client.dialect != VLLM {
		return true
	}
	_, err := t.render(greeting, true)
	if !absent(err) {
		t.keep(err)
	}
	return err == nil
}

// EncodePrompt leaves out the template's own tokens if the server cannot render a chat on its own. The ids then
// still serve to measure a prompt, and no server is ever sent them.
func (t *Tokenizer) EncodePrompt(prompt llm.Prompt) ([]int32, error) {
	text := prompt.Text
	if len(prompt.Messages) > 0 {
		ids, err := t.render(prompt, true)
		if err != nil && !absent(err) || len(ids) > 0 {
			return t.checked(ids, err)
		}
		text = ""
		for _, message := range prompt.Messages {
			text += message.Content + "\n"
		}
	}
	ids, err := t.Encode(text)
	return t.withBOS(ids), err
}

// OpensThinking implements llm.Tokenizer.
func (t *Tokenizer) OpensThinking(prompt llm.Prompt) bool {
	if len(prompt.Messages) == 0 {
		return llm.ThinkingOpen(prompt.Text)
	}
	ids, err := t.render(prompt, true)
	if !absent(err) {
		t.keep(err)
	}
	const ending = 16 // tokens, more than any mark has
	return llm.ThinkingOpen(t.Decode(ids[max(len(ids)-ending, 0):]))
}
