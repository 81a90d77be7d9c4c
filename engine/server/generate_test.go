package server

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
)

var question = []llm.Message{{Role: "user", Content: "Why?"}}

func says(text string) func(call) servertest.Reply {
	return func(call) servertest.Reply { return servertest.Reply{Text: text} }
}

func chat(text string) llm.Request {
	return llm.Request{
		Prompt: llm.Prompt{Messages: []llm.Message{{Role: "user", Content: text}}}, MaxTokens: 200,
	}
}

func TestChatRequestAndResponse(t *testing.T) {
	const common = `{"model": "mock", "messages": [{"role": "user", "content": "Why?"}], "max_tokens": 3, ` +
		`"temperature": 0, "top_p": 1,
		"chat_template_kwargs": {"enable_thinking": false, "thinking": false}, "presence_penalty": 0, ` +
		`"frequency_penalty": 0, "seed": 7`
	for dialect, rest := range map[string]string{
		OpenAI: `}`,
		VLLM:   `, "top_k": -1, "min_p": 0, "repetition_penalty": 1, "return_token_ids": true}`,
		SGLang: `, "top_k": -1, "min_p": 0, "repetition_penalty": 1, "return_token_ids": true}`,
		LlamaServer: `, "top_k": 0, "min_p": 0, "repeat_penalty": 1, "mirostat": 0, "dynatemp_range": 0, ` +
			`"cache_prompt": false,
			"samplers": ["temperature", "top_k", "top_p"], "n_probs": 1, "post_sampling_probs": true}`,
	} {
		mock := servertest.Start(t, config{Dialect: dialect, Reply: func(call) servertest.Reply {
			return servertest.Reply{Text: "abcd", Reasoning: "hm"}
		}})
		c := open(t, mock.URL, llm.Options{})
		last := func() object { calls := mock.Calls(call.Generates); return calls[len(calls)-1].JSON }
		got := generate(t, c,
			llm.Request{Prompt: llm.Prompt{Messages: question, Thinking: new(false)}, Seed: 7, MaxTokens: 3})[0]
		want := llm.Response{
			Text: "abc", Reasoning: "hm", PromptTokens: len("user: Why?\nassistant: "), CompletionTokens: 3,
			Truncated: true,
		}
		if dialect != OpenAI {
			want.Tokens = []int32{'a', 'b', 'c'}
		}
		var body object
		err := json.Unmarshal([]byte(common+rest), &body)
		if err != nil || !reflect.DeepEqual(last(), body) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: sent %v and got %+v; %v", dialect, last(), got, err)
		}

		got = generate(t, c, llm.Request{
			Prompt: llm.Prompt{Text: "Once"}, Sampling: llm.Sampling{Temperature: 0.6, TopP: 0.95, TopK: 20},
			Seed: math.MaxUint64, MaxTokens: 9,
		})[0]
		body = last()
		if body["prompt"] != "Once" || body["temperature"] != 0.6 || body["top_p"] != 0.95 || body["top_k"] != 20.0 ||
			body["seed"].(float64) > math.MaxInt32 || got.Text != "abcd" || got.Truncated {
			t.Errorf("%s: sent %v and got %+v", dialect, body, got)
		}
	}
}

func TestResponseEndsWithTheContext(t *testing.T) {
	for _, dialect := range servertest.Dialects {
		c := open(t, servertest.Start(t, config{Dialect: dialect, Context: 14, Reply: says("Hello, and more")}).URL,
			llm.Options{})
		got := generate(t, c,
			llm.Request{Prompt: llm.Prompt{Text: "12345"}, Tokens: make([]int32, 5), MaxTokens: 100})[0]
		if !got.Truncated || !strings.HasPrefix(got.Text, "He") {
			t.Errorf("%s: got %+v", dialect, got)
		}
	}
}

// marked has a token of two characters, and some that are special.
type marked struct{ servertest.Bytes }

var pieces = []string{".\n", "<s>", "<|im_end|>", "<|begin_of_thought|>"}

func (marked) Encode(text string) (ids []int32, err error) {
	for text != "" {
		id, size := int32(text[0]), 1
		index := slices.IndexFunc(pieces, func(piece string) bool { return strings.HasPrefix(text, piece) })
		if index >= 0 {
			id, size = int32(256+index), len(pieces[index])
		}
		ids, text = append(ids, id), text[size:]
	}
	return ids, nil
}

func (m marked) Decode(ids []int32) (text string) {
	for _, id := range ids {
		if id < 256 {
			text += m.Bytes.Decode([]int32{id})
		} else {
			text += pieces[id-256]
		}
	}
	return text
}

func (marked) BOS() (int32, bool) { return 257, true }

func TestStop(t *testing.T) {
	for _, dialect := range servertest.Dialects {
		mock := servertest.Start(t, config{Dialect: dialect, Tokenizer: marked{}, Reply: func(c call) servertest.Reply {
			return servertest.Reply{Text: c.Prompt}
		}})
		client := open(t, mock.URL, llm.Options{})
		for _, c := range []struct {
			written, want    string
			stop             []string
			tokens, requests int
		}{
			{"one\ntwo", "one", []string{"\n"}, 4, 1},
			{"\none\ntwo", "\none", []string{"\n"}, 5, 3},
			{".\none\ntwo", ".\none", []string{"\n"}, 5, 3},
			{"\n\none", "\n", []string{"\n"}, 2, 3},
			{"\none", "\none", []string{"\n"}, 4, 3},
			{"ENDxEND", "ENDx", []string{"", "END"}, 7, 3},
			{"abcdef", "abc", []string{"1", "2", "3", "e", "d"}, 4, 2},
		} {
			before := len(mock.Calls(completes))
			got := generate(t, client, llm.Request{Prompt: llm.Prompt{Text: c.written}, MaxTokens: 50, Stop: c.stop})[0]
			requests := len(mock.Calls(completes)) - before
			ids := c.tokens
			if dialect == LlamaServer && c.requests == 1 {
				ids = 0 // its list is incomplete when it stops at a text itself
			}
			if got.Text != c.want || got.Truncated || requests != c.requests ||
				dialect != OpenAI && (len(got.Tokens) != ids || got.CompletionTokens != c.tokens) {
				t.Errorf("%s, %q: %d requests gave %+v", dialect, c.written, requests, got)
			}
		}
	}
}

func TestStopWaitsForTheThinking(t *testing.T) {
	for _, dialect := range servertest.Dialects {
		for _, c := range []struct {
			written       servertest.Reply
			plain, opened bool
			want          string
		}{
			{written: servertest.Reply{Text: "<think>a Q: b</think>c Q: d"}, want: "<think>a Q: b</think>c "},
			{written: servertest.Reply{Text: "<think>a Q: b</think>c Q: d"}, plain: true,
				want: "<think>a Q: b</think>c "},
			{written: servertest.Reply{Text: "a Q: b</think>c Q: d"}, want: "a Q: b</think>c "},
			{written: servertest.Reply{Text: "a Q: b</think>c Q: d"}, plain: true, opened: true,
				want: "a Q: b</think>c "},
			{written: servertest.Reply{Reasoning: "a Q: b", Text: "c Q: d"}, want: "c "},
			{written: servertest.Reply{Text: "a Q: " + strings.Repeat("b", 300)}, opened: true,
				want: "a Q: " + strings.Repeat("b", 195)},
		} {
			mock := servertest.Start(
				t, config{Dialect: dialect, Reply: func(call) servertest.Reply { return c.written }})
			r := chat("Why?")
			if c.plain {
				r.Prompt = llm.Prompt{Text: "Why?"}
			}
			r.Stop, r.OpensThinking = []string{"Q:"}, c.opened
			if got := generate(t, open(t, mock.URL, llm.Options{}), r)[0]; got.Text != c.want {
				t.Errorf("%s, %+v: got %+v", dialect, c, got)
			}
		}
	}
}

func TestTokenizer(t *testing.T) {
	for _, dialect := range []string{VLLM, SGLang, LlamaServer} {
		var broken atomic.Bool
		c := open(t, servertest.Start(t,
			config{Dialect: dialect, Tokenizer: marked{}, Intercept: func(w http.ResponseWriter, c call) bool {
				return broken.Load() && c.Path == "/detokenize" && servertest.Fail(w, 500, "broken")
			}}).URL, llm.Options{})
		tokenizer := c.Tokenizer()
		const text = "a<|begin_of_thought|><|b|><|im_end|>"
		ids, err := tokenizer.Encode(text)
		want := []int32{'a', 259, '<', '|', 'b', '|', '>', 258}
		if err != nil || !slices.Equal(ids, want) || tokenizer.Decode(ids) != text {
			t.Errorf("%s: got %v, %v", dialect, ids, err)
		}
		if got := tokenizer.DecodePlain(ids); got != "a<|begin_of_thought|><|b|>" {
			t.Errorf("%s: got %q", dialect, got)
		}
		if _, err := tokenizer.EncodePlain(text); (err == nil) != (dialect == LlamaServer) {
			t.Errorf("%s: special text as plain text gave %v", dialect, err)
		}
		for _, text := range []string{"x", "<s>x"} {
			ids, err := tokenizer.EncodePrompt(llm.Prompt{Text: text})
			if err != nil || !slices.Equal(ids, []int32{257, 'x'}) {
				t.Errorf("%s: %q gave %v, %v", dialect, text, ids, err)
			}
		}
		prompt := llm.Prompt{Messages: question, Thinking: new(true)}
		ids, err = tokenizer.EncodePrompt(prompt)
		rendered := map[string]string{VLLM: "user: Why?\nassistant: <think>\n",
			LlamaServer: "<s>user: Why?\nassistant: <think>\n", SGLang: "<s>Why?\n"}[dialect]
		if got := tokenizer.Decode(ids); err != nil || got != rendered || !tokenizer.HasChatTemplate() ||
			tokenizer.OpensThinking(prompt) != (dialect != SGLang) ||
			tokenizer.OpensThinking(llm.Prompt{Messages: question}) {
			t.Errorf("%s: got %q, %v", dialect, got, err)
		}

		broken.Store(true)
		tokenizer.Decode(ids)
		_, err = tokenizer.Encode("x")
		for _, err := range []error{err, c.Generate(t.Context(), nil, nil, nil), c.Close()} {
			mentions(t, err, "its tokenizer", "broken")
		}
	}
}

func TestScoreReplies(t *testing.T) {
	vllm := func(positions string) string { return `{"choices": [{"prompt_logprobs": ` + positions + `}]}` }
	sglang := func(own, top string) string {
		return `{"meta_info": {"input_token_logprobs": ` + own + `, "input_top_logprobs": ` + top + `}}`
	}
	certain := []llm.Prediction{{LogProbability: 0, Top: []llm.Choice{{ID: 2, LogProbability: 0}}}}
	for _, c := range []struct {
		dialect, body, fault string
		want                 []llm.Prediction
	}{
		{VLLM, vllm(`[null, {"2": {"logprob": 0.0}, "3": {"logprob": null}}]`), "", certain},
		{VLLM, vllm(`[null, {"2": {"logprob": -9}, "8": {"logprob": -1}, "7": {"logprob": -1}}]`), "",
			[]llm.Prediction{{LogProbability: -9,
				Top: []llm.Choice{{ID: 7, LogProbability: -1}, {ID: 8, LogProbability: -1}}}}},
		{VLLM, vllm(`[null, {"2": {"logprob": null}, "3": {"logprob": -1}}]`), "token 1 has no log-probability", nil},
		{VLLM, vllm(`[null, {"2": {"logprob": 0}, "3": {"logprob": 0}}]`), "add up to 2", nil},
		{VLLM, vllm(`[{"2": {"logprob": -1}}]`), "1 entries for 2 tokens", nil},
		{VLLM, vllm(`null`), "0 entries for 2 tokens", nil},
		{SGLang, sglang(`[[null, 1, null], [0.0, 2, null]]`, `[null, [[0.0, 2, "b"], [null, 3, null]]]`), "", certain},
		{SGLang, sglang(`[[0.0, 2, null]]`, `[[[0.0, 2, null]]]`), "", certain},
		{SGLang, sglang(`[[null, 1, null], [null, 2, null]]`, `[null, [[-1, 3, null]]]`),
			"token 1 has no log-probability", nil},
		{SGLang, sglang(`[[-1, 1, null]]`, `[[[-1, 3, null]]]`), "scored id 1", nil},
		{SGLang, sglang(`[[null, 1, null], [-1, 2, null]]`, `[null, null]`), "no likeliest", nil},
		{SGLang, `{"meta_info": {}}`, "0 entries for 2 tokens", nil},
	} {
		mock := servertest.Start(t, config{Dialect: c.dialect, Intercept: func(w http.ResponseWriter, asked call) bool {
			return asked.Scores() && raw(w, 200, c.body)
		}})
		var got []llm.Prediction
		err := open(t, mock.URL, llm.Options{}).Score(t.Context(), [][]int32{{1, 2}}, 2,
			func(_ int, predictions []llm.Prediction) error {
				got = predictions
				return nil
			})
		if !reflect.DeepEqual(got, c.want) ||
			errors.Is(err, llm.ErrNoPromptLogProbabilities) != strings.Contains(c.fault, "entries") {
			t.Errorf("%s: got %v, %v", c.body, got, err)
		}
		if c.fault != "" {
			mentions(t, err, c.fault)
		}
	}
}
