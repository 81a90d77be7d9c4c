// Package servertest starts servers for tests, on loopback: mocks of each dialect, and a real llama-server.
package servertest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/moeval/moeval/engine/llm"
)

// Dialects are those that Start can mock.
var Dialects = []string{"vllm", "sglang", "llama-server", "openai"}

// Config describes a mock. The zero Config is a plain OpenAI server that answers "Hello".
type Config struct {
	Dialect   string
	Models    []string // one named "mock" if empty
	Key       string   // required, if set
	Context   int      // 4096 if 0; a plain server does not tell it
	Anonymous bool     // the list of models does not give the dialect away
	// Tokenizer has one token for each byte if nil. A plain server has no routes for it.
	Tokenizer Tokenizer
	// Reply writes the whole response to a call. The mock then cuts it at max_tokens and stop.
	Reply func(Call) Reply
	// LogProbabilities returns, for each token but the first, the distribution that predicts it. Only vLLM and
	// SGLang give them out, and only if this is set.
	LogProbabilities func(tokens []int32) [][]float64
	// Intercept sees every call first, and reports whether it has answered it. See Fail, Drop and Hang.
	Intercept func(w http.ResponseWriter, call Call) bool
}

// Tokenizer is the part of llm.Tokenizer that a mock uses.
type Tokenizer interface {
	Encode(text string) ([]int32, error)
	EncodePrompt(prompt llm.Prompt) ([]int32, error)
	EncodeChat(messages []llm.Message) (ids []int32, assistant []bool, err error)
	Decode(ids []int32) string
	BOS() (id int32, add bool)
	Size() int
}

// Reply is a model's response.
type Reply struct{ Text, Reasoning string }

// Call is a request that a mock has had.
type Call struct {
	*http.Request
	Path string
	JSON map[string]any
	// Prompt is a completion's text, or the last message of a chat.
	Prompt string

	fields
}

// Generates reports whether a call asks for a response. To a plain server, the client sends one such call when
// it opens it, for one token.
func (c Call) Generates() bool {
	return strings.HasSuffix(c.Path, "/completions") && c.PromptLogprobs == nil
}

// Scores reports whether a call asks for a prompt's log-probabilities.
func (c Call) Scores() bool { return c.PromptLogprobs != nil || c.Path == "/generate" }

type fields struct {
	Model, Content   string
	Messages         []llm.Message
	RawPrompt        json.RawMessage `json:"prompt"`
	Tokens           []int32
	InputIDs         []int32 `json:"input_ids"`
	Stop             []string
	MaxTokens        int   `json:"max_tokens"`
	PromptLogprobs   *int  `json:"prompt_logprobs"`
	TopLogprobsNum   int   `json:"top_logprobs_num"`
	AddSpecial       bool  `json:"add_special"`
	AddSpecialTokens *bool `json:"add_special_tokens"`
	Switches         struct {
		Thinking *bool  `json:"enable_thinking"`
		Effort   string `json:"reasoning_effort"`
	} `json:"chat_template_kwargs"`
}

// Mock is a running mock. The test's end stops it.
type Mock struct {
	URL    string // http://127.0.0.1:port/v1
	config Config

	mutex sync.Mutex
	calls []Call
}

// Start starts a mock on a free port.
func Start(t testing.TB, config Config) *Mock {
	config.Dialect, config.Context = cmp.Or(config.Dialect, "openai"), cmp.Or(config.Context, 4096)
	if config.Models == nil {
		config.Models = []string{"mock"}
	}
	if config.Tokenizer == nil {
		config.Tokenizer = Bytes{}
	}
	if config.Reply == nil {
		config.Reply = func(Call) Reply { return Reply{Text: "Hello"} }
	}
	m := &Mock{config: config}
	m.URL = listen(t, http.HandlerFunc(m.serve)) + "/v1"
	return m
}

// listen serves until the test ends, and returns the URL.
func listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	return server.URL
}

// Calls returns the calls so far that keep accepts, or all if it is nil.
func (m *Mock) Calls(keep func(Call) bool) []Call {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(m.calls), func(call Call) bool { return keep != nil && !keep(call) })
}

func (m *Mock) serve(w http.ResponseWriter, r *http.Request) {
	call := Call{Request: r, Path: r.URL.Path}
	var body json.RawMessage
	if r.Method == http.MethodPost {
		readErr := json.NewDecoder(r.Body).Decode(&body)
		if err := cmp.Or(readErr, json.Unmarshal(body, &call.JSON), json.Unmarshal(body, &call.fields)); err != nil {
			m.refuse(w, http.StatusBadRequest, err.Error())
			return
		}
	}
	if json.Unmarshal(call.RawPrompt, &call.Prompt) != nil && len(call.Messages) > 0 {
		call.Prompt = call.Messages[len(call.Messages)-1].Content
	}
	m.mutex.Lock()
	m.calls = append(m.calls, call)
	m.mutex.Unlock()

	public := call.Path == "/v1/models" && (m.config.Dialect == "llama-server" || m.config.Dialect == "openai")
	switch given := r.Header.Get("Authorization"); {
	case m.config.Intercept != nil && m.config.Intercept(w, call):
	case m.config.Key != "" && !public && given != "Bearer "+m.config.Key:
		m.refuse(w, http.StatusUnauthorized, "invalid key: "+given)
	default:
		m.route(w, call)
	}
}

// Fail answers with an error, and asks for any retry to come at once. Like Drop and Hang, it returns true for
// Intercept to return.
func Fail(w http.ResponseWriter, status int, message string) bool {
	w.Header().Set("Retry-After", "0")
	write(w, status, object{"error": object{"message": message, "code": status}})
	return true
}

// Drop closes the connection without an answer.
func Drop(w http.ResponseWriter) bool {
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = connection.Close() // the client sees the same either way
	}
	return true
}

// Hang waits until the client gives up.
func Hang(call Call) bool {
	<-call.Context().Done()
	return true
}

type object = map[string]any

func write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client may leave
}

func (m *Mock) refuse(w http.ResponseWriter, status int, message string) {
	if m.config.Dialect == "sglang" {
		write(w, status, object{
			"object": "error", "message": message, "type": "BadRequestError", "param": nil, "code": status,
		})
	} else {
		Fail(w, status, message)
	}
}
