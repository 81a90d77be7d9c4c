package servertest

import (
	"context"
	"math"
	"sync"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
)

// Bytes is a tokenizer with one token for each byte, and no BOS.
type Bytes struct{}

// Encode implements Tokenizer.
func (Bytes) Encode(text string) ([]int32, error) {
	ids := make([]int32, len(text))
	for index := range ids {
		ids[index] = int32(text[index])
	}
	return ids, nil
}

// EncodeChat writes "role: content" lines, and marks nothing.
func (b Bytes) EncodeChat(messages []llm.Message) (ids []int32, assistant []bool, err error) {
	text := ""
	for _, message := range messages {
		text += message.Role + ": " + message.Content + "\n"
	}
	ids, err = b.Encode(text)
	return ids, make([]bool, len(ids)), err
}

// EncodePrompt opens a thinking block if thinking is switched on, and begins with any effort.
func (b Bytes) EncodePrompt(prompt llm.Prompt) ([]int32, error) {
	if len(prompt.Messages) == 0 {
		return b.Encode(prompt.Text)
	}
	history, _, _ := b.EncodeChat(prompt.Messages)
	text := prompt.Effort + b.Decode(history) + "assistant: "
	if prompt.Thinking != nil && *prompt.Thinking {
		text += "<think>\n"
	}
	return b.Encode(text)
}

// Decode implements Tokenizer.
func (Bytes) Decode(ids []int32) string {
	text := make([]byte, len(ids))
	for index, id := range ids {
		text[index] = byte(id)
	}
	return string(text)
}

// BOS implements Tokenizer.
func (Bytes) BOS() (id int32, add bool) { return -1, false }

// Size implements Tokenizer.
func (Bytes) Size() int { return 256 }

// serving lets one mock at a time run a network, which several may share.
var serving sync.Mutex

// Serving describes a mock with the tokenizer of some open models, and the exact distributions of one of those
// models, which must be small.
func Serving(dialect string, l *llm.Group, model int) Config {
	served := l.Models[model].Model
	logProbabilities := func(tokens []int32) (distributions [][]float64) {
		serving.Lock()
		defer serving.Unlock()
		sequence, ids := stream.Sequence{Tokens: tokens}, make([]int32, served.Network.Head.Rows)
		for position := 1; position < len(tokens); position++ {
			sequence.Scored = append(sequence.Scored, int32(position))
		}
		for id := range ids {
			ids[id] = int32(id)
		}
		job := stream.Job{
			Models: []stream.Model{served}, Sequences: []stream.Sequence{sequence},
			Options: stream.Options{Threads: 1, Exact: true, Memory: math.MaxInt64},
		}
		lookup, err := job.PlanLookup(0, len(ids), stream.Size{})
		if err == nil {
			all := func(int) []int32 { return ids }
			err = lookup.Run(context.Background(), all, func(_ int, finding stream.Prediction) {
				distribution := make([]float64, len(ids))
				for id, choice := range finding.Asked {
					distribution[id] = choice.LogProbability
				}
				distributions = append(distributions, distribution)
			})
		}
		if err != nil {
			panic(err) // net/http logs it and drops the connection, which fails the test's request
		}
		return distributions
	}
	return Config{Dialect: dialect, Tokenizer: l.Tokenizer, LogProbabilities: logProbabilities}
}
