package lineup

import "context"

// Prompt is a conversation that the model's template renders, or without Messages, plain text.
type Prompt struct {
	Messages []Message
	Text     string
	Thinking *bool // nil leaves it to the template
}

// Sampling says how a token is drawn: temperature first, then the TopK best, then the fewest of those that
// hold TopP of their probability. A Temperature of 0 is greedy; a TopK or TopP of 0 is no limit.
type Sampling struct {
	Temperature, TopP float64
	TopK              int
}

// Request asks for one response.
type Request struct {
	Prompt
	// Tokens is the prompt as the lineup's tokenizer encodes it; nil only if there is no tokenizer.
	Tokens []int32
	Sampling
	Seed      uint64
	MaxTokens int
	// Stop ends a response where one of these texts begins, though never within its first token. The
	// text is left out.
	Stop []string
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
	Truncated                      bool // it reached MaxTokens, or the end of the context
	// Err says why a request to a server finally failed. Nothing else is then set.
	Err error
}

// Generator writes responses.
type Generator interface {
	// Generate calls done once for each request, one call at a time, in any order, as soon as it is
	// finished. An error from done stops the rest. progress, which may be nil, is told the tokens
	// generated so far, and is never called at the same time as done.
	Generate(ctx context.Context, requests []Request, progress func(tokens int), done func(index int, response Response) error) error
}
