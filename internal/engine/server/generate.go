package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"sync/atomic"

	"github.com/moeval/moeval/internal/engine/lineup"
)

// Generate implements lineup.Generator. The server renders and tokenises each prompt itself.
func (c *Client) Generate(ctx context.Context, requests []lineup.Request, progress func(tokens int), done func(index int, response lineup.Response) error) error {
	if err := c.tokenizer.failed(); err != nil {
		return err // a prompt may have been made from a text that never came
	}
	tokens := 0
	return each(ctx, len(requests), c.concurrency, func(ctx context.Context, index int) func() error {
		response, err := c.respond(ctx, requests[index])
		if err != nil {
			response = lineup.Response{Err: err}
		}
		return func() error {
			if tokens += response.CompletionTokens; progress != nil {
				progress(tokens)
			}
			return done(index, response)
		}
	})
}

// each does some pieces of work at a time. The functions that they return are called one at a time, and
// none after the first error or a cancellation.
func each(ctx context.Context, count, concurrency int, work func(ctx context.Context, index int) (finish func() error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var turn sync.Mutex
	var group sync.WaitGroup
	for range min(count, concurrency) {
		group.Go(func() {
			for index := int(next.Add(1)) - 1; index < count && ctx.Err() == nil; index = int(next.Add(1)) - 1 {
				finish := work(ctx, index)
				turn.Lock()
				if ctx.Err() == nil {
					if err := finish(); err != nil {
						cancel(err)
					}
				}
				turn.Unlock()
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

func messages(turns []lineup.Message) []object {
	list := make([]object, len(turns))
	for index, turn := range turns {
		if list[index] = (object{"role": turn.Role, "content": turn.Content}); turn.Reasoning != "" {
			list[index]["reasoning_content"], list[index]["reasoning"] = turn.Reasoning, turn.Reasoning
		}
	}
	return list
}

// conversation is the part of a request that decides how a chat is rendered.
func (c *Client) conversation(prompt lineup.Prompt) object {
	body := object{"model": c.model, "messages": messages(prompt.Messages)}
	if prompt.Thinking != nil {
		// Templates disagree on the name.
		body["chat_template_kwargs"] = object{"enable_thinking": *prompt.Thinking, "thinking": *prompt.Thinking}
	}
	return body
}

// settings leaves no sampler to the server, whose defaults are seldom neutral.
func (c *Client) settings(r lineup.Request) object {
	body := object{
		"max_tokens": r.MaxTokens, "temperature": r.Temperature, "top_p": cmp.Or(r.TopP, 1),
		"presence_penalty": 0, "frequency_penalty": 0,
		"seed": (r.Seed ^ r.Seed>>31 ^ r.Seed>>62) & math.MaxInt32, // the range that every server takes
	}
	if len(r.Stop) > 0 {
		body["stop"] = r.Stop
	}
	switch c.dialect {
	case LlamaServer:
		maps.Copy(body, object{
			"top_k": r.TopK, "min_p": 0, "repeat_penalty": 1, "mirostat": 0, "dynatemp_range": 0,
			"samplers": []string{"temperature", "top_k", "top_p"}, // its own order has the temperature last
			// With a cached prefix, the logits depend on which request came before.
			"cache_prompt": false,
			// Its OpenAI routes give ids only with probabilities, and those after sampling cost least.
			"n_probs": 1, "post_sampling_probs": true,
		})
	case VLLM, SGLang:
		maps.Copy(body, object{"top_k": cmp.Or(r.TopK, -1), "min_p": 0, "repetition_penalty": 1, "return_token_ids": true})
		// They refuse a limit beyond the context, where the others cut the response short.
		room := c.context - len(r.Tokens)
		if c.dialect == SGLang {
			room--
		}
		if r.Tokens != nil && room > 0 {
			body["max_tokens"] = min(r.MaxTokens, room)
		}
	default:
		if r.TopK > 0 {
			body["top_k"] = r.TopK // not in OpenAI's own API, which would refuse even a neutral one
		}
	}
	return body
}

// content is a message's text, which some servers give in parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		if part.Type == "text" {
			*c += content(part.Text)
		}
	}
	return nil
}

type completion struct {
	Choices []struct {
		Text    *string
		Message *struct {
			Content          content
			Reasoning        string
			ReasoningContent string `json:"reasoning_content"`
		}
		FinishReason     string  `json:"finish_reason"`
		TokenIDs         []int32 `json:"token_ids"`
		ResponseTokenIDs []int32 `json:"response_token_ids"`
		Logprobs         struct{ Content []struct{ ID *int32 } }
	}
	Usage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
	}
}

// complete makes one request, in which Stop means whatever the server takes it to.
func (c *Client) complete(ctx context.Context, r lineup.Request) (lineup.Response, error) {
	route, body := completionsRoute, object{"model": c.model, "prompt": r.Text}
	if len(r.Messages) > 0 {
		route, body = chatRoute, c.conversation(r.Prompt)
	}
	maps.Copy(body, c.settings(r))
	var reply completion
	if err := c.call(ctx, request{url: c.base + route, body: body}, &reply); err != nil {
		return lineup.Response{}, err
	}
	if len(reply.Choices) == 0 || reply.Choices[0].Text == nil && reply.Choices[0].Message == nil {
		return lineup.Response{}, errors.New("the reply holds no response")
	}
	choice := reply.Choices[0]
	response := lineup.Response{PromptTokens: reply.Usage.Prompt, CompletionTokens: reply.Usage.Completion}
	switch choice.FinishReason {
	case "length":
		response.Truncated = true
	case "abort", "error", "content_filter":
		return lineup.Response{}, fmt.Errorf("the server broke the response off (%s)", choice.FinishReason)
	}
	if message := choice.Message; message != nil {
		response.Text, response.Reasoning = string(message.Content), cmp.Or(message.ReasoningContent, message.Reasoning)
	} else {
		response.Text = *choice.Text
	}
	for _, ids := range [][]int32{choice.TokenIDs, choice.ResponseTokenIDs} {
		if len(ids) > 0 {
			response.Tokens, response.CompletionTokens = ids, cmp.Or(response.CompletionTokens, len(ids))
		}
	}
	// llama-server leaves out the tokens of a stop text, and those that end within a character.
	var listed []int32
	for _, entry := range choice.Logprobs.Content {
		if entry.ID != nil {
			listed = append(listed, *entry.ID)
		}
	}
	if response.Tokens == nil && len(listed) == response.CompletionTokens {
		response.Tokens = listed
	}
	return response, nil
}
