package server

import (
	"cmp"
	"maps"
	"math"

	template "github.com/moeval/moeval/engine/chat"
	"github.com/moeval/moeval/engine/llm"
)

// sglangReserve is the end of its context that SGLang keeps from a prompt.
const sglangReserve = 6

// request asks for a response.
func (c *Client) request(r llm.Request) request {
	if c.native {
		return c.ollamaRequest(r)
	}
	route, body := completionsRoute, object{"model": c.model, "prompt": r.Text, "max_tokens": c.limit(r)}
	if len(r.Messages) > 0 {
		route, body = chatRoute, c.conversation(r.Prompt)
		body[c.limitKey] = c.limit(r)
	}
	maps.Copy(body, c.settings(r))
	maps.DeleteFunc(body, func(name string, _ any) bool { return c.unsent[name] })
	return request{url: c.base + route, body: body, tokens: max(r.MaxTokens, 1)}
}

// limit keeps a response within the context where a server would not: vLLM and SGLang refuse a limit beyond it,
// and Ollama makes room by dropping the prompt.
func (c *Client) limit(r llm.Request) int {
	room := c.context - len(r.Tokens)
	if c.dialect == SGLang {
		room -= sglangReserve
	}
	if c.dialect == LlamaServer || c.dialect == OpenAI || r.Tokens == nil || room < 1 {
		return r.MaxTokens
	}
	return min(r.MaxTokens, room)
}

func messages(turns []llm.Message) []object {
	list := make([]object, len(turns))
	for index, turn := range turns {
		list[index] = object{"role": turn.Role, "content": turn.Content}
		if turn.Reasoning != "" {
			list[index]["reasoning_content"], list[index]["reasoning"] = turn.Reasoning, turn.Reasoning
		}
	}
	return list
}

// conversation is the part of a request that decides how a chat is rendered.
func (c *Client) conversation(prompt llm.Prompt) object {
	body, arguments := object{"model": c.model, "messages": messages(prompt.Messages)}, object{}
	effort := prompt.Effort
	switch {
	case prompt.Thinking == nil:
	case !c.thinksByEffort:
		// Templates disagree on the name.
		arguments["enable_thinking"], arguments["thinking"] = *prompt.Thinking, *prompt.Thinking
		if c.thinksByMode {
			arguments["thinking_mode"] = template.ThinkingMode(*prompt.Thinking)
		}
	case *prompt.Thinking:
		effort = cmp.Or(effort, "medium")
	default:
		effort = "none"
	}
	if effort != "" {
		body["reasoning_effort"] = effort
	}
	// Not every version of these hands OpenAI's member on to the template.
	if effort != "" && c.dialect != OpenAI && c.dialect != Ollama {
		arguments["reasoning_effort"], arguments["reasoning_strength"] = effort, effort
	}
	if len(arguments) > 0 {
		body["chat_template_kwargs"] = arguments
	}
	return body
}

// foldSeed brings a seed into the range that every server takes.
func foldSeed(seed uint64) uint64 { return (seed ^ seed>>31 ^ seed>>62) & math.MaxInt32 }

// settings leaves no sampler to the server, whose defaults are seldom neutral.
func (c *Client) settings(r llm.Request) object {
	body := object{
		"temperature": r.Temperature, "top_p": cmp.Or(r.TopP, 1), "presence_penalty": 0, "frequency_penalty": 0,
		"seed": foldSeed(r.Seed),
	}
	if len(r.Stop) > 0 {
		body["stop"] = r.Stop
	}
	switch c.dialect {
	case LlamaServer:
		maps.Copy(body, c.llamaSamplers(r))
		samplers := []string{"temperature", "top_k", "top_p"} // its own order has the temperature last
		if r.RepetitionPenalty != 0 {
			samplers = append([]string{"penalties"}, samplers...)
		}
		if r.MinP != 0 {
			samplers = append(samplers, "min_p")
		}
		maps.Copy(body, object{
			"samplers": samplers, "mirostat": 0, "dynatemp_range": 0,
			// With a cached prefix, the logits depend on which request came before.
			"cache_prompt": false,
			// Its OpenAI routes give ids only with probabilities, and those after sampling cost least.
			"n_probs": 1, "post_sampling_probs": true,
		})
	case VLLM, SGLang:
		maps.Copy(body, object{
			"top_k": cmp.Or(r.TopK, -1), "min_p": r.MinP, "repetition_penalty": cmp.Or(r.RepetitionPenalty, 1),
			"return_token_ids": true,
		})
	case OpenAI:
		for _, extra := range extras(r.Sampling) {
			body[extra.member] = extra.value
		}
	}
	return body
}

// llamaSamplers has llama.cpp's names, which Ollama shares.
func (c *Client) llamaSamplers(r llm.Request) object {
	samplers := object{"top_k": r.TopK, "min_p": r.MinP, "repeat_penalty": cmp.Or(r.RepetitionPenalty, 1)}
	if r.RepetitionPenalty != 0 {
		samplers["repeat_last_n"] = cmp.Or(c.context, -1) // the whole text, and not its last 64 tokens
	}
	return samplers
}

// extra is a setting that is not in OpenAI's own API, which would refuse even a neutral value.
type extra struct {
	setting llm.Setting
	member  string
	value   float64
}

// extras lists those that have an effect.
func extras(s llm.Sampling) (all []extra) {
	for _, one := range []extra{
		{llm.TopK, "top_k", float64(s.TopK)},
		{llm.MinP, "min_p", s.MinP},
		{llm.RepetitionPenalty, "repetition_penalty", s.RepetitionPenalty},
	} {
		if one.value != 0 {
			all = append(all, one)
		}
	}
	return all
}
