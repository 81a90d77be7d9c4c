package probe

import (
	"cmp"
	"context"
	"maps"
)

// Isolation keeps a run's requests apart from whatever a server that was already running has cached. The zero
// value does nothing.
type Isolation struct {
	Salt  string // the same for all requests of a run
	Fresh bool   // this one is to reuse nothing
}

// Generate sends a manifest's body, and asks for token ids and for what the cache and the drafts did.
func (c *Client) Generate(ctx context.Context, original Object, isolation Isolation) (Reply, error) {
	body := maps.Clone(original)
	delete(body, "stream")
	body["return_token_ids"], body["return_runtime_summary"] = true, true
	body = c.translate(body)
	switch c.Dialect {
	case LlamaServer:
		return c.generateOnLlamaServer(ctx, body, isolation)
	case SGLang:
		body["return_spec_tokens_details"] = true
		fallthrough
	case VLLM:
		if isolation.Salt != "" {
			body["cache_salt"] = isolation.Salt
		}
	}
	return c.complete(ctx, body)
}

// generateOnLlamaServer prefers the native route, since the chat route's ids omit a token that ends within a
// character.
func (c *Client) generateOnLlamaServer(ctx context.Context, body Object, isolation Isolation) (Reply, error) {
	delete(body, "return_token_ids")
	body["return_tokens"] = true
	if isolation.Salt != "" {
		body["id_slot"], body["cache_prompt"] = 0, !isolation.Fresh
	}
	prompt, err := c.promptIDs(ctx, body)
	if err != nil && !absent(err) {
		return Reply{}, err
	}
	if len(prompt) > 0 {
		if reply, err := c.completeNatively(ctx, body, prompt); !absent(err) {
			return reply, err
		}
	}
	body["logprobs"], body["top_logprobs"], body["verbose"] = true, 1, true
	reply, err := c.complete(ctx, body)
	if reply.Prompt == nil {
		reply.Prompt = prompt
	}
	return reply, err
}

func (c *Client) promptIDs(ctx context.Context, body Object) ([]int32, error) {
	var rendered struct{ Prompt string }
	if _, err := c.call(ctx, "/apply-template", body, &rendered); err != nil || rendered.Prompt == "" {
		return nil, err
	}
	var encoded struct{ Tokens []int32 }
	text := c.named(Object{"content": rendered.Prompt, "add_special": true, "parse_special": true})
	_, err := c.call(ctx, "/tokenize", text, &encoded)
	return encoded.Tokens, err
}

func (c *Client) completeNatively(ctx context.Context, chat Object, prompt []int32) (Reply, error) {
	body := maps.Clone(chat)
	delete(body, "messages")
	delete(body, "chat_template_kwargs")
	body["prompt"], body["n_predict"] = prompt, body["max_tokens"]
	var answer struct {
		Content   string
		Tokens    []int32
		StopType  string `json:"stop_type"`
		Evaluated *int   `json:"tokens_evaluated"`
		Predicted *int   `json:"tokens_predicted"`
		Timings   *timings
	}
	seconds, err := c.call(ctx, "/completion", body, &answer)
	if err != nil {
		return Reply{}, err
	} else if answer.Tokens == nil {
		return Reply{}, errMalformed
	}
	reply := Reply{Content: answer.Content, Prompt: prompt, Completion: answer.Tokens, Seconds: seconds}
	reasons := map[string]string{"limit": "length", "eos": "stop", "word": "stop"}
	reply.Finish = cmp.Or(reasons[answer.StopType], answer.StopType)
	if answer.Evaluated != nil && answer.Predicted != nil {
		evaluated, predicted := *answer.Evaluated, *answer.Predicted
		reply.Usage = &Usage{Prompt: evaluated, Completion: predicted, Total: evaluated + predicted}
	}
	answer.Timings.addTo(&reply)
	return reply, nil
}
