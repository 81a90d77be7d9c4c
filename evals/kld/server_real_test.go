//go:build real

package kld

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
)

// smolLM2 returns the model's folder and a GGUF file made from it.
func smolLM2(t *testing.T) (folder, gguf string) {
	testenv.Program(t, "llama-server")
	id, _ := hub.ParseName("HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac")
	local, err := hub.New(nil).Model(t.Context(), id)
	testenv.Need(t, "a download of SmolLM2", err, hub.ErrUnreachable)
	return local.Path, testenv.ToGGUF(t, local.Path)
}

func TestRealLlamaServer(t *testing.T) {
	folder, gguf := smolLM2(t)
	url := servertest.StartLlama(t, gguf, "--api-key", "secret", "--ctx-size", "256")
	t.Setenv("MOEVAL_API_KEY", "wrong")
	_, err := engine.Open(t.Context(), url, nil, llm.Options{})
	mentions(t, err, "refuses the API key")
	t.Setenv("MOEVAL_API_KEY", "secret")
	mixed, alone := openPair(t, folder, url, gguf), openPair(t, url, url)
	server, local := mixed.Models[1].Server, mixed.Tokenizer
	if server.Dialect() != "llama-server" || mixed.Context != 256 || alone.Tokenizer.Size() != 49152 {
		t.Errorf("got %s, a context of %d and %d tokens", server.Dialect(), mixed.Context, alone.Tokenizer.Size())
	}
	// generation_config.json has this id alone.
	if want := []int32{2}; !slices.Equal(mixed.Models[0].StopTokens, want) ||
		!slices.Equal(mixed.Models[2].StopTokens, want) {
		t.Errorf("the folder stops at %v and the GGUF at %v", mixed.Models[0].StopTokens, mixed.Models[2].StopTokens)
	}
	chat := llm.Prompt{Messages: []llm.Message{{Role: "user", Content: "What is the capital of France?"}}}

	t.Run("tokenises", func(t *testing.T) {
		const text = "<|im_start|>Señor, 東京 has 14 million people.\n\n<|im_end|>"
		var got [2][]any
		for index, tokenizer := range []llm.Tokenizer{local, alone.Tokenizer} {
			ids, first := tokenizer.Encode(text)
			plain, second := tokenizer.EncodePlain(text)
			prompt, third := tokenizer.EncodePrompt(chat)
			must(t, errors.Join(first, second, third))
			got[index] = []any{
				ids, plain, prompt, tokenizer.Decode(ids), tokenizer.DecodePlain(ids), tokenizer.OpensThinking(chat),
				tokenizer.Piece(1000),
			}
		}
		if !reflect.DeepEqual(got[0], got[1]) {
			t.Errorf("the folder gives %v\nthe server gives %v", got[0], got[1])
		}
		must(t, compareTokenizers(t.Context(), local, mixed.Models[1], probeText(local)))
	})

	t.Run("generates", func(t *testing.T) {
		story, warm := llm.Prompt{Text: "Once upon a time"}, llm.Sampling{Temperature: 1, TopK: 50, TopP: 0.95}
		list := llm.Prompt{Text: "Monday\nTuesday\nWednesday"}
		requests := []llm.Request{
			{Prompt: chat, MaxTokens: 40},
			{Prompt: story, Sampling: warm, Seed: 1 << 40, MaxTokens: 12},
			{Prompt: story, Sampling: warm, Seed: 1 << 40, MaxTokens: 12},
			{Prompt: story, Sampling: warm, Seed: 2, MaxTokens: 12},
			{Prompt: list, MaxTokens: 12, Stop: []string{"\n"}},
			{Prompt: llm.Prompt{Text: strings.Repeat("word ", 300)}, MaxTokens: 1},
			{Prompt: llm.Prompt{Text: strings.Repeat("word ", 250)}, MaxTokens: 100},
		}
		got := make([]llm.Response, len(requests))
		must(t, server.Generate(t.Context(), requests, nil, func(index int, response llm.Response) error {
			got[index] = response
			return nil
		}))
		prompt, err := local.EncodePrompt(chat)
		must(t, err)
		if r := got[0]; !strings.Contains(r.Text, "Paris") || r.Truncated || r.PromptTokens != len(prompt) ||
			r.CompletionTokens != len(r.Tokens) || local.Decode(r.Tokens) != r.Text+"<|im_end|>" {
			t.Errorf("got %+v", r)
		}
		if r := got[1]; !r.Truncated || len(r.Tokens) != 12 || local.Decode(r.Tokens) != r.Text ||
			got[2].Text != r.Text || got[3].Text == r.Text {
			t.Errorf("got %+v", got[1:4])
		}
		if r := got[4]; r.Text != "\nThursday" || r.Truncated || local.Decode(r.Tokens) != "\nThursday\n" {
			t.Errorf("got %+v", r)
		}
		mentions(t, got[5].Err, "HTTP 400")
		if !got[6].Truncated {
			t.Errorf("at the end of the context, got %+v", got[6])
		}
	})

	t.Run("answers requests that overflow its one cache together", func(t *testing.T) {
		shared := servertest.StartLlama(t, gguf, "--parallel", "4", "--kv-unified", "--ctx-size", "256")
		long := llm.Request{Prompt: llm.Prompt{Text: strings.Repeat("word ", 150)}, MaxTokens: 8}
		must(t, openPair(t, shared).Models[0].Server.Generate(t.Context(), slices.Repeat([]llm.Request{long}, 4), nil,
			func(_ int, response llm.Response) error { return response.Err }))
	})

	t.Run("ignores the switches that the template lacks", func(t *testing.T) {
		request := llm.Request{Prompt: chat, Sampling: llm.Sampling{Temperature: 1, TopK: 5}}
		request.Effort = "high"
		ignored, err := server.Negotiate(t.Context(), request)
		if !slices.Equal(ignored, []llm.Setting{llm.Effort}) {
			t.Errorf("got %v, %v", ignored, err)
		}
	})

	t.Run("refuses KLD", func(t *testing.T) {
		for _, l := range []*llm.Group{mixed, alone} {
			if err := CheckServers(t.Context(), l); !errors.Is(err, llm.ErrNoPromptLogProbabilities) {
				t.Errorf("got %v", err)
			}
		}
	})
}
