package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/moeval/moeval/engine/llm"
)

// scoredAtOnce keeps a server busy. More would only add the logits of whole windows to its memory.
const scoredAtOnce = 2

// longestPrompt leaves room for the token that a server must generate, or for what SGLang keeps.
func (c *Client) longestPrompt() int {
	if c.dialect == SGLang {
		return c.context - sglangReserve
	}
	return c.context - 1
}

// Window implements llm.Server.
func (c *Client) Window() int {
	switch {
	case c.context == 0:
		return 0
	case c.dialect == SGLang:
		return max(c.longestPrompt()-1, 1) // some versions refuse a prompt of exactly their limit
	}
	return max(c.longestPrompt(), 1)
}

// Score implements llm.Server.
func (c *Client) Score(
	ctx context.Context, sequences [][]int32, topK int, done func(index int, predictions []llm.Prediction) error,
) error {
	for _, tokens := range sequences {
		if c.context > 0 && len(tokens) > c.longestPrompt() {
			return fmt.Errorf("%s: a window of %d tokens leaves no room in its context of %d for the token that it "+
				"must generate: give --ctx %d or less", c.name, len(tokens), c.context, c.Window())
		}
	}
	score := c.scoreCompletion
	if c.dialect == SGLang {
		score = c.scoreNative
	}
	atOnce := min(c.concurrency, scoredAtOnce)
	return each(ctx, len(sequences), atOnce, func(ctx context.Context, index int) func() error {
		predictions, err := score(ctx, sequences[index], topK)
		for position := 0; position < len(predictions) && err == nil; position++ {
			err = settle(&predictions[position], topK)
			if err != nil {
				err = fmt.Errorf("token %d: %w", position+1, err)
			}
		}
		if err == nil {
			err = c.CheckWeights(ctx)
		}
		return func() error {
			switch {
			case errors.Is(err, llm.ErrOtherWeights):
				return err
			case errors.Is(err, llm.ErrNoPromptLogProbabilities):
				return fmt.Errorf("%s %w", c.name, err)
			case err != nil:
				return fmt.Errorf("%s: sequence %d: %w", c.name, index, err)
			}
			return done(index, predictions)
		}
	})
}

// settle sorts a prediction, and checks that it is a part of a distribution.
func settle(p *llm.Prediction, topK int) error {
	slices.SortFunc(p.Top, func(a, b llm.Choice) int {
		return cmp.Or(cmp.Compare(b.LogProbability, a.LogProbability), cmp.Compare(a.ID, b.ID))
	})
	p.Top = p.Top[:min(len(p.Top), topK)] // vLLM lists the true token too, wherever it ranks
	mass := 0.0
	for _, choice := range p.Top {
		mass += math.Exp(choice.LogProbability)
	}
	const rounding = 0.01 // of bfloat16
	switch {
	case len(p.Top) == 0:
		return errors.New("the server lists no likeliest tokens")
	case mass > 1+rounding || p.LogProbability > rounding:
		return fmt.Errorf("the probabilities add up to %.3g: start the server so that it gives raw log-probabilities",
			max(mass, math.Exp(p.LogProbability)))
	}
	return nil
}

func miscounted(entries, tokens int) error {
	return fmt.Errorf("%w (%d entries for %d tokens)", llm.ErrNoPromptLogProbabilities, entries, tokens)
}

// unscored is the error for a true token without a log-probability: null is not 0.
func unscored(position int) error {
	return fmt.Errorf("token %d has no log-probability: the model may have produced a NaN", position)
}

// scoreCompletion asks in vLLM's way, which a gateway in front of it passes on. The standard echo is of no
// use: it names tokens by their text, which does not identify them.
func (c *Client) scoreCompletion(ctx context.Context, tokens []int32, topK int) ([]llm.Prediction, error) {
	var reply struct {
		Choices []struct {
			Positions []map[int32]struct{ Logprob *float64 } `json:"prompt_logprobs"`
		}
	}
	body := object{
		"model": c.model, "prompt": tokens, "prompt_logprobs": topK,
		"max_tokens": 1, "temperature": 0, "add_special_tokens": false,
	}
	err := c.call(ctx, request{url: c.base + completionsRoute, body: body, tokens: 1}, &reply)
	switch {
	case absent(err) && c.dialect != VLLM:
		return nil, fmt.Errorf("%w (%w)", llm.ErrNoPromptLogProbabilities, err)
	case hasStatus(err, http.StatusBadRequest) && topK > 20:
		return nil, fmt.Errorf("%w\nvLLM lists 20 tokens at most, unless it is started with --max-logprobs %d",
			err, topK)
	case err != nil && !refuses(err) && len(tokens) > llm.SafelyScored:
		return nil, fmt.Errorf("%w\nvLLM can run out of memory on the logits of %d tokens: give it fewer",
			err, len(tokens))
	case err != nil:
		return nil, err
	case len(reply.Choices) == 0:
		return nil, miscounted(0, len(tokens))
	case len(reply.Choices[0].Positions) != len(tokens):
		return nil, miscounted(len(reply.Choices[0].Positions), len(tokens))
	}
	var predictions []llm.Prediction
	for position := 1; position < len(tokens); position++ {
		entries := reply.Choices[0].Positions[position]
		own := entries[tokens[position]].Logprob
		if own == nil {
			return nil, unscored(position)
		}
		prediction := llm.Prediction{LogProbability: *own, Top: make([]llm.Choice, 0, len(entries))}
		for id, entry := range entries {
			if entry.Logprob != nil {
				prediction.Top = append(prediction.Top, llm.Choice{ID: id, LogProbability: *entry.Logprob})
			}
		}
		predictions = append(predictions, prediction)
	}
	return predictions, nil
}

// triple is SGLang's [log-probability, id, text].
type triple struct {
	logProbability *float64
	id             int32
}

func (t *triple) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[2]any{&t.logProbability, &t.id})
}

// scoreNative uses SGLang's own route, since its OpenAI one scores prompts unreliably.
func (c *Client) scoreNative(ctx context.Context, tokens []int32, topK int) ([]llm.Prediction, error) {
	var reply struct {
		Meta struct {
			Own []triple   `json:"input_token_logprobs"`
			Top [][]triple `json:"input_top_logprobs"`
		} `json:"meta_info"`
	}
	body := object{
		"input_ids": tokens, "return_logprob": true, "logprob_start_len": 0, "top_logprobs_num": topK,
		"sampling_params": object{"max_new_tokens": 1, "temperature": 0},
	}
	err := c.call(ctx, request{url: c.root + "/generate", body: body, tokens: 1}, &reply)
	if hasStatus(err, http.StatusNotFound) {
		return nil, fmt.Errorf("%w (/generate: %w)", llm.ErrNoPromptLogProbabilities, err)
	} else if err != nil {
		return nil, err
	}
	// The first token has an empty entry, or none.
	own, top := reply.Meta.Own, reply.Meta.Top
	missing := len(tokens) - len(own)
	if missing < 0 || missing > 1 || len(top) != len(own) {
		return nil, miscounted(min(len(own), len(top)), len(tokens))
	}
	var predictions []llm.Prediction
	for position := 1; position < len(tokens); position++ {
		entry, likeliest := own[position-missing], top[position-missing]
		if entry.id != tokens[position] {
			return nil, fmt.Errorf("token %d is id %d, but the server scored id %d",
				position, tokens[position], entry.id)
		} else if entry.logProbability == nil {
			return nil, unscored(position)
		}
		prediction := llm.Prediction{LogProbability: *entry.logProbability, Top: make([]llm.Choice, 0, len(likeliest))}
		for _, choice := range likeliest {
			if choice.logProbability != nil {
				listed := llm.Choice{ID: choice.id, LogProbability: *choice.logProbability}
				prediction.Top = append(prediction.Top, listed)
			}
		}
		predictions = append(predictions, prediction)
	}
	return predictions, nil
}
