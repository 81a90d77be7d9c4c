package servertest

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// This file is a server that passes every check of a campaign in any dialect, or has just one fault.

// CampaignConfig describes a mock.
type CampaignConfig struct {
	Dialect    string
	Fault      string // empty for none
	Speculates bool
	Moves      bool // experts move between devices
	Window     int  // 4096 if 0
	// Encode and Next, if set, make it a real model's server on the routes that give token ids.
	Encode func(text string) []int32
	Next   func(tokens []int32) int32
}

type mock struct {
	CampaignConfig
	lock     sync.Mutex
	cache    map[string][][]int32 // by salt
	requests int                  // that asked for token ids
}

// StartForCampaign serves until the test ends, and returns the URL.
func StartForCampaign(t testing.TB, config CampaignConfig) string {
	return listen(t, newMock(config))
}

func newMock(config CampaignConfig) *mock {
	config.Window = cmp.Or(config.Window, 4096)
	if config.Encode == nil {
		config.Encode = encodeWords
	}
	return &mock{CampaignConfig: config, cache: map[string][][]int32{}}
}

func encodeWords(text string) (tokens []int32) {
	for word := range strings.FieldsSeq(text) {
		sum := fnv.New32a()
		_, _ = io.WriteString(sum, word)
		tokens = append(tokens, int32(sum.Sum32()%50_000))
	}
	return tokens
}

type request struct {
	Messages       []struct{ Role, Content string }
	MaxTokens      int `json:"max_tokens"`
	Stream         bool
	Endless        bool                    `json:"ignore_eos"`
	Thinking       bool                    `json:"enable_thinking"`
	Template       struct{ Thinking bool } `json:"chat_template_kwargs"`
	ToolChoice     any                     `json:"tool_choice"`
	WantsIDs       bool                    `json:"return_token_ids"`
	WantsSummary   bool                    `json:"return_runtime_summary"`
	Salt           string                  `json:"cache_salt"`
	CachePrompt    *bool                   `json:"cache_prompt"`
	Prompt         []int32
	Content, Model string
}

func (r request) text() string {
	var parts []string
	for _, message := range r.Messages {
		parts = append(parts, message.Content)
	}
	return strings.Join(parts, "\n")
}

func refuse(w http.ResponseWriter, status int, message string) {
	write(w, status, object{"error": object{"type": "invalid_request_error", "message": message}})
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		m.describe(w, r.URL.Path)
		return
	}
	var body request
	text, _ := io.ReadAll(r.Body)
	switch broken := json.Unmarshal(text, &body) != nil; {
	case m.Fault == "hang":
		<-r.Context().Done()
		return
	case broken && m.Fault == "broken JSON is its own fault":
		refuse(w, http.StatusInternalServerError, "something went wrong")
		return
	case broken:
		refuse(w, http.StatusBadRequest, "the body is no JSON")
		return
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	switch route := r.URL.Path; {
	case route == "/v1/chat/completions":
		m.chat(w, body)
	case m.Dialect != "llama-server":
		refuse(w, http.StatusNotFound, "no such route")
	case route == "/apply-template":
		write(w, http.StatusOK, object{"prompt": body.text()})
	case route == "/tokenize":
		write(w, http.StatusOK, object{"tokens": m.Encode(body.Content)})
	case route == "/completion":
		write(w, http.StatusOK, m.native(m.generate(body, body.Prompt)))
	default:
		refuse(w, http.StatusNotFound, "no such route")
	}
}

func (m *mock) describe(w http.ResponseWriter, route string) {
	switch {
	case route == "/health" && m.Fault == "never ready":
		write(w, http.StatusServiceUnavailable, object{"error": object{"message": "loading"}})
	case route == "/health":
		write(w, http.StatusOK, object{"status": "ok"})
	case route == "/v1/models" && m.Dialect != "llaminar": // which only its replies give away
		model := object{"id": "mock", "owned_by": strings.Replace(m.Dialect, "llama-server", "llamacpp", 1)}
		if m.Dialect == "vllm" || m.Dialect == "sglang" {
			model["max_model_len"] = m.Window
		}
		write(w, http.StatusOK, object{"data": []object{model}})
	case route == "/props" && m.Dialect == "llama-server":
		write(w, http.StatusOK, object{"default_generation_settings": object{"n_ctx": m.Window}})
	default:
		refuse(w, http.StatusNotFound, "no such route")
	}
}
