package server

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
)

func ignores(t *testing.T, c *Client, r llm.Request, want ...llm.Setting) {
	t.Helper()
	if got, err := c.Negotiate(t.Context(), r); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s ignores %v, want %v; %v", c.dialect, got, want, err)
	}
}

func lastBody(mock *servertest.Mock) object {
	calls := mock.Calls(func(c call) bool { return c.Method == http.MethodPost })
	return calls[len(calls)-1].JSON
}

func with(r llm.Request, thinking *bool, effort string, sampling llm.Sampling) llm.Request {
	r.Thinking, r.Effort, r.Sampling = thinking, effort, sampling
	return r
}

var allSamplers = llm.Sampling{Temperature: 0.7, TopP: 0.8, TopK: 20, MinP: 0.1, RepetitionPenalty: 1.05}

// deaf has a template without switches.
type deaf struct{ servertest.Bytes }

func (d deaf) EncodePrompt(prompt llm.Prompt) ([]int32, error) {
	prompt.Thinking, prompt.Effort = nil, ""
	return d.Bytes.EncodePrompt(prompt)
}

func TestSwitchesThatATemplateIgnores(t *testing.T) {
	for _, dialect := range servertest.Dialects {
		mock := servertest.Start(t, config{Dialect: dialect})
		heeding := open(t, mock.URL, llm.Options{})
		ignores(t, heeding, with(chat("x"), new(false), "", llm.Sampling{}))
		high := with(chat("x"), nil, "high", llm.Sampling{})
		if dialect != OpenAI { // whose mock reads no level
			ignores(t, heeding, high)
		}
		generate(t, heeding, high)
		if body := lastBody(mock); body["reasoning_effort"] != "high" {
			t.Errorf("%s was sent %v", dialect, body)
		}

		ignoring := open(t, servertest.Start(t, config{Dialect: dialect, Tokenizer: deaf{}}).URL, llm.Options{})
		ignores(t, ignoring, with(chat("x"), new(true), "", llm.Sampling{}), llm.Thinking)
		ignores(t, ignoring, high, llm.Effort)

		stubborn := config{
			Dialect: dialect, Reply: func(call) servertest.Reply { return servertest.Reply{Reasoning: "Hm"} },
		}
		ignores(t, open(t, servertest.Start(t, stubborn).URL, llm.Options{}),
			with(chat("x"), new(false), "", llm.Sampling{}), llm.Thinking)
	}
}

func TestSwitchesUnderOtherNames(t *testing.T) {
	arguments := func(body object) object {
		own, _ := body["chat_template_kwargs"].(object)
		return own
	}
	renderMode := func(w http.ResponseWriter, c call) bool {
		enabled := arguments(c.JSON)["thinking_mode"] == "enabled"
		return enabled && strings.HasSuffix(c.Path, "/tokenize") && raw(w, 200, `{"tokens": [60, 62], "count": 2}`)
	}
	byMode := servertest.Start(t, config{Dialect: VLLM, Tokenizer: deaf{}, Intercept: renderMode})
	usual := servertest.Start(t, config{Dialect: VLLM})
	for mock, want := range map[*servertest.Mock]any{byMode: "disabled", usual: nil} {
		c, request := open(t, mock.URL, llm.Options{}), with(chat("x"), new(false), "", llm.Sampling{})
		ignores(t, c, request)
		request.Effort = "low"
		generate(t, c, request)
		if got := arguments(lastBody(mock)); got["thinking_mode"] != want || got["reasoning_strength"] != "low" {
			t.Errorf("the template got %v, want the mode %v", got, want)
		}
	}
}

// highOrMax has a template that takes every level but one for the highest.
type highOrMax struct{ servertest.Bytes }

func (h highOrMax) EncodePrompt(prompt llm.Prompt) ([]int32, error) {
	if prompt.Effort != "high" {
		prompt.Effort = "Max"
	}
	prompt.Effort += "\n"
	return h.Bytes.EncodePrompt(prompt)
}

func TestALevelThatATemplateTakesForAnother(t *testing.T) {
	for _, dialect := range []string{VLLM, LlamaServer} {
		c := open(t, servertest.Start(t, config{Dialect: dialect, Tokenizer: highOrMax{}}).URL, llm.Options{})
		ignores(t, c, with(chat("x"), nil, "low", llm.Sampling{}), llm.Effort)
		ignores(t, c, with(chat("x"), nil, "high", llm.Sampling{}))
		ignores(t, c, with(chat("x"), nil, "max", llm.Sampling{}))
	}
}

func TestAPlainServerMustShowThatItReadsTheEffort(t *testing.T) {
	high := with(chat("x"), nil, "high", llm.Sampling{})
	ignores(t, open(t, servertest.Start(t, config{}).URL, llm.Options{}), high, llm.Effort)
	for status, body := range map[int]string{
		400: `{"error": {"message": "invalid value"}}`,
		500: `{"error": {"message": "Unmapped reasoning effort"}}`,
		200: `{"choices": [{"text": "Hello", "finish_reason": "stop"}], "usage": {"prompt_tokens": 999}}`,
	} {
		mock := servertest.Start(t, config{Intercept: func(w http.ResponseWriter, c call) bool {
			return c.JSON["reasoning_effort"] == llm.NonsenseEffort && raw(w, status, body)
		}})
		ignores(t, open(t, mock.URL, llm.Options{}), high)
	}
}

func TestSamplersBeyondOpenAIs(t *testing.T) {
	r := with(chat("x"), nil, "", allSamplers)
	for dialect, want := range map[string]object{
		VLLM:   {"top_k": 20.0, "min_p": 0.1, "repetition_penalty": 1.05},
		SGLang: {"top_k": 20.0, "min_p": 0.1, "repetition_penalty": 1.05},
		LlamaServer: {
			"top_k": 20.0, "min_p": 0.1, "repeat_penalty": 1.05, "repeat_last_n": 4096.0,
			"samplers": []any{"penalties", "temperature", "top_k", "top_p", "min_p"},
		},
	} {
		mock := servertest.Start(t, config{Dialect: dialect})
		c := open(t, mock.URL, llm.Options{})
		ignores(t, c, r)
		generate(t, c, r)
		for name, value := range want {
			if got := lastBody(mock)[name]; !reflect.DeepEqual(got, value) {
				t.Errorf("%s was sent %s %v", dialect, name, got)
			}
		}
	}
	// This gateway reads top_k, refuses min_p, and passes over the penalty.
	gateway := servertest.Start(t, config{Intercept: func(w http.ResponseWriter, c call) bool {
		_, isWord := c.JSON["top_k"].(string)
		return (isWord || c.JSON["min_p"] != nil) && servertest.Fail(w, 400, "invalid")
	}})
	ignores(t, open(t, gateway.URL, llm.Options{}), r, llm.MinP, llm.RepetitionPenalty)
}

func TestAReasoningModelOfOpenAI(t *testing.T) {
	mock := servertest.Start(t, config{Intercept: func(w http.ResponseWriter, c call) bool {
		if !c.Generates() {
			return false
		}
		for _, name := range []string{"max_tokens", "top_p", "presence_penalty", "chat_template_kwargs"} {
			if c.JSON[name] != nil {
				return servertest.Fail(w, 400, "Unsupported parameter: '"+name+"'")
			}
		}
		limit, _ := c.JSON["max_completion_tokens"].(float64)
		switch {
		case c.Path == "/v1/completions":
			return servertest.Fail(w, 404, "This is a chat model")
		case c.JSON["temperature"] != nil && c.JSON["temperature"] != 1.0:
			return servertest.Fail(w, 400, "Unsupported value: 'temperature'")
		case limit > 100000:
			return servertest.Fail(
				w, 400, fmt.Sprintf("too large: %.0f. This model supports at most 100000 completion tokens", limit))
		case limit < 10 && c.JSON["reasoning_effort"] != "none":
			return servertest.Fail(w, 400, "max_tokens or model output limit was reached")
		}
		return raw(w, 200, hello)
	}})
	c := open(t, mock.URL, llm.Options{})
	ignores(t, c, with(chat("x"), new(false), "", llm.Sampling{Temperature: 0.6, TopP: 0.95}), llm.Temperature,
		llm.TopP)
	ignores(t, c, texts("x")[0], llm.PlainText)
	r := with(chat("x"), new(false), "", llm.Sampling{Temperature: 1})
	ignores(t, c, r)
	allAnswered(t, generate(t, c, r))
	if body := lastBody(mock); body["max_completion_tokens"] != 200.0 || body["reasoning_effort"] != "none" {
		t.Errorf("sent %v", body)
	}
	if got := c.LongestResponse(t.Context(), 131072); got > 100000 || got < 99000 {
		t.Errorf("the longest response has %d tokens", got)
	}
}

func TestLongestResponseWhereTheLimitIsNotNamed(t *testing.T) {
	for limit, least := range map[int]int{5000: 2500, 200000: 131072} {
		mock := servertest.Start(t, config{Context: 1 << 20, Intercept: func(w http.ResponseWriter, c call) bool {
			return c.MaxTokens > limit && servertest.Fail(w, 400, "too many tokens")
		}})
		if got := open(t, mock.URL, llm.Options{}).LongestResponse(t.Context(), 131072); got > limit || got < least {
			t.Errorf("under a limit of %d, got %d", limit, got)
		}
	}
}

func TestAGatewayThatMakesAChatOfPlainText(t *testing.T) {
	ignores(t, open(t, counting(t, func(words, _ int) int { return words + 20 }).URL, llm.Options{}), texts("x")[0],
		llm.PlainText)
	ignores(t, open(t, counting(t, func(int, int) int { return 20 }).URL, llm.Options{}), texts("x")[0])
	ignores(t, open(t, servertest.Start(t, config{}).URL, llm.Options{}), texts("x")[0])
}

// ollama has the routes that tell of its model, and if native, those that generate.
func ollama(t *testing.T, native bool) *servertest.Mock {
	return servertest.Start(t, config{Intercept: func(w http.ResponseWriter, c call) bool {
		switch {
		case c.Path == "/api/tags" || c.Path == "/api/ps":
			return raw(w, 200, `{"models": [{"name": "mock", "digest": "ab", "context_length": 512}]}`)
		case c.Path == "/api/show":
			return raw(w, 200, `{"parameters": "stop       \"a b\"\ntop_k    20\ntemperature   0.6"}`)
		case !native || !strings.HasPrefix(c.Path, "/api/"):
			return false
		case c.JSON["_debug_render_only"] == true:
			return raw(w, 200, fmt.Sprintf(`{"_debug_info": {"rendered_template": "%v"}}`, c.JSON["think"] != false))
		case c.Prompt == "loop":
			return raw(w, 200, `{"response": "so so so", "done": false}`)
		}
		return raw(w, 200, `{"message": {"content": "Hello"}, "done": true, "done_reason": "stop", "eval_count": 1}`)
	}})
}

func TestOllamaThroughItsOwnRoutes(t *testing.T) {
	mock := ollama(t, true)
	c := open(t, mock.URL, llm.Options{})
	told, err := c.Defaults(t.Context())
	if c.Dialect() != Ollama || c.Context() != 512 || err != nil ||
		!reflect.DeepEqual(told, map[string]float64{"top_k": 20, "temperature": 0.6}) {
		t.Errorf("got %s, a context of %d and %v; %v", c.Dialect(), c.Context(), told, err)
	}
	r := with(chat("x"), new(false), "", allSamplers)
	ignores(t, c, r)
	ignores(t, c, with(chat("x"), nil, "high", allSamplers), llm.Effort)
	allAnswered(t, generate(t, c, r))
	body := lastBody(mock)
	options := body["options"].(object)
	if body["think"] != false || body["truncate"] != false || body["shift"] != false ||
		options["top_k"] != 20.0 || options["min_p"] != 0.1 || options["num_predict"] != 200.0 {
		t.Errorf("sent %v", body)
	}
	ignores(t, c, texts("x")[0])
	if got := generate(t, c, texts("loop")...)[0]; got.Text != "so so so" || !got.Truncated ||
		lastBody(mock)["raw"] != true {
		t.Errorf("sent %v and got %+v", lastBody(mock), got)
	}
}

func TestOllamaThroughOpenAIsRoutes(t *testing.T) {
	mock := ollama(t, false)
	c := open(t, mock.URL, llm.Options{})
	ignores(t, c, with(chat("x"), nil, "", allSamplers), llm.TopK, llm.MinP, llm.RepetitionPenalty)
	ignores(t, c, texts("x")[0], llm.PlainText)
	r := with(chat("x"), new(false), "", llm.Sampling{})
	ignores(t, c, r)
	allAnswered(t, generate(t, c, r))
	if body := lastBody(mock); body["reasoning_effort"] != "none" {
		t.Errorf("sent %v", body)
	}
}

func TestSGLangsWindow(t *testing.T) {
	for info, want := range map[string]int{
		`{}`: 4089, `{"max_req_input_len": 4090}`: 4089, `{"max_req_input_len": 3000}`: 2041,
	} {
		mock := servertest.Start(t, config{Dialect: SGLang, Intercept: func(w http.ResponseWriter, c call) bool {
			return c.Path == "/server_info" && raw(w, 200, info)
		}})
		if got := open(t, mock.URL, llm.Options{}).Window(); got != want {
			t.Errorf("%s: got %d, want %d", info, got, want)
		}
	}
}
