package probe

import (
	"context"
	"encoding/json"
	"maps"
)

// Chat is a greedy request.
type Chat struct {
	Messages   []Object
	MaxTokens  int
	Thinking   bool
	Stream     bool
	Endless    bool // the end of the turn is not to stop it
	Summary    bool // Llaminar is to say what it did
	Tools      []Object
	ToolChoice any
}

// Turn is a message of plain text.
func Turn(role, content string) Object { return Object{"role": role, "content": content} }

// Chat sends one.
func (c *Client) Chat(ctx context.Context, chat Chat) (Reply, error) {
	body := Object{
		"messages": chat.Messages, "max_tokens": chat.MaxTokens, "temperature": 0, "seed": 42,
		"enable_thinking": chat.Thinking,
	}
	if chat.Thinking && c.Dialect == Llaminar {
		body["thinking_budget_tokens"] = 16
	}
	if chat.Endless {
		body["ignore_eos"] = true
	}
	if chat.Summary {
		body["return_runtime_summary"] = true
	}
	if chat.Tools != nil {
		body["tools"], body["tool_choice"] = chat.Tools, chat.ToolChoice
	}
	body = c.translate(body)
	if !chat.Stream {
		return c.complete(ctx, body)
	}
	body["stream"] = true
	text, err := json.Marshal(body)
	if err != nil {
		return Reply{}, err
	}
	exchange, err := c.send(ctx, chatRoute, text)
	if err != nil {
		return Reply{}, err
	}
	return readStream(exchange.Reply)
}

func (c *Client) complete(ctx context.Context, body Object) (Reply, error) {
	var answer chatAnswer
	seconds, err := c.call(ctx, chatRoute, body, &answer)
	if err != nil {
		return Reply{}, err
	}
	reply, err := answer.read()
	reply.Seconds = seconds
	if c.Dialect == Unknown && (reply.Summary != nil || reply.Usage != nil && reply.Usage.Window != nil) {
		c.Dialect = Llaminar
	}
	return reply, err
}

// translate turns a body in Llaminar's words, as manifests have them, into the server's. Samplers that it leaves
// out are made neutral, since the servers' defaults differ.
func (c *Client) translate(original Object) Object {
	body := maps.Clone(original)
	if c.Dialect == Llaminar {
		return c.named(body)
	}
	if thinking, said := body["enable_thinking"]; said {
		// Templates disagree on the name.
		arguments := Object{"enable_thinking": thinking, "thinking": thinking}
		own, _ := body["chat_template_kwargs"].(Object)
		maps.Copy(arguments, own)
		body["chat_template_kwargs"] = arguments
	}
	if c.Dialect == Unknown { // it may be Llaminar, which no route gives away, so it gets both
		return c.named(body)
	}
	delete(body, "enable_thinking")
	delete(body, "return_runtime_summary")
	neutral := Object{"temperature": 1, "top_p": 1, "min_p": 0, "presence_penalty": 0, "frequency_penalty": 0}
	if c.Dialect == LlamaServer {
		maps.Copy(neutral, Object{"top_k": 0, "repeat_penalty": 1})
	} else {
		maps.Copy(neutral, Object{"top_k": -1, "repetition_penalty": 1})
		if endsWithAssistant(body) {
			maps.Copy(neutral, Object{"continue_final_message": true, "add_generation_prompt": false})
		}
	}
	maps.Copy(neutral, body)
	return c.named(neutral)
}

func endsWithAssistant(body Object) bool {
	messages, _ := body["messages"].([]any)
	if len(messages) == 0 {
		return false
	}
	last, _ := messages[len(messages)-1].(Object)
	return last["role"] == "assistant"
}
