package llm

import (
	"context"
	"slices"
	"strings"
)

// Prompt is a conversation that the model's template renders, or without Messages, plain text.
type Prompt struct {
	Messages []Message
	Text     string
	Thinking *bool  // nil leaves it to the template
	Effort   string // of reasoning, one of Efforts; "" leaves it to the template
}

// Sampling says how a token is drawn, in transformers' order. The logit of each token that the prompt or the
// response already holds is divided by RepetitionPenalty, or multiplied if it is negative. Then come the
// temperature, the TopK best, the fewest of those that hold TopP of their probability, and those at least MinP
// times as likely as the best. A Temperature of 0 is greedy; any other setting of 0 has no effect.
type Sampling struct {
	Temperature, TopP       float64
	TopK                    int
	MinP, RepetitionPenalty float64
}

// IsPenalty reports whether a repetition penalty is in the range within which logits stay finite.
func IsPenalty(value float64) bool { return value >= 0.01 && value <= 100 }

// Advice is how a model's files, or its server, say that it should be sampled. What they do not say is nil.
type Advice struct {
	Source                                     string // such as "generation_config.json"
	Temperature, TopP, MinP, RepetitionPenalty *float64
	TopK                                       *int
	// Unused names the settings that it has besides, or with a value out of range, and that would change the draw.
	Unused []string
}

// Setting names a part of a request that a template or a server may ignore. All but the last are named as
// their flags are.
type Setting string

// The settings.
const (
	Temperature       Setting = "temperature"
	TopP              Setting = "top-p"
	TopK              Setting = "top-k"
	MinP              Setting = "min-p"
	RepetitionPenalty Setting = "repetition-penalty"
	Thinking          Setting = "thinking"
	Effort            Setting = "reasoning-effort"
	PlainText         Setting = "plain text" // a prompt that is to go without the chat template
)

// Request asks for one response.
type Request struct {
	Prompt
	// Tokens is the prompt as the group's tokenizer encodes it; nil only if there is no tokenizer.
	Tokens []int32
	Sampling
	Seed      uint64
	MaxTokens int
	// Elastic says that MaxTokens is only what the context allows, and that most responses are far shorter. Memory
	// for that many is then not demanded in advance.
	Elastic bool
	// Stop ends a response where one of these texts begins, though never within its first token, its thinking,
	// or the white space after that. The text is left out.
	Stop          []string
	OpensThinking bool // the rendered prompt ends inside a thinking block
}

// Response is what a model wrote.
type Response struct {
	Text string
	// Reasoning is thinking that a server reported apart. The built-in engine leaves it in Text.
	Reasoning string
	// Tokens are those generated, with the one that ended the turn; nil if a server does not say.
	Tokens []int32
	// The counts are 0 if a server does not say.
	PromptTokens, CompletionTokens int
	Truncated                      bool // it reached MaxTokens or the end of the context, or a server found it looping
	// Unreadable is what a server said when it refused to hand over what the model wrote, such as broken UTF-8.
	// That is the model's doing, and no failed request. Nothing else is then set.
	Unreadable string
	// Err says why a request to a server finally failed. Nothing else is then set.
	Err error
}

// CutsOff reports whether a server's finish_reason says that it ended a response which the model had not.
func CutsOff(reason string) bool {
	return slices.Contains([]string{"length", "max_tokens", "model_length", "repetition"}, strings.ToLower(reason))
}

// Generator writes responses.
type Generator interface {
	// Generate calls done once for each request, one call at a time, in any order, as soon as it is
	// finished. An error from done stops the rest. progress, which may be nil, is told the tokens
	// generated so far, and is never called at the same time as done.
	Generate(ctx context.Context, requests []Request, progress func(tokens int),
		done func(index int, response Response) error) error
}
