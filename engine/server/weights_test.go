package server

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
)

func TestFingerprintFollowsTheWeightsAlone(t *testing.T) {
	// In each reply, WEIGHTS tells the weights apart, and START changes whenever the server starts.
	listing := func(owner, more string) string {
		return `{"data": [{"id": "mock", "owned_by": "` + owner + `", "created": START` + more + `}]}`
	}
	for _, c := range []struct{ dialect, route, reply string }{
		{VLLM, "/v1/models", listing("vllm", `, "root": "/models/WEIGHTS", "permission": [{"id": "START"}]`)},
		{VLLM, "/v1/models", `{"data": [{"id": "mock", "root": "/lora", "parent": "base"},
			{"id": "base", "root": "WEIGHTS"}]}`},
		{SGLang, "/model_info", `{"model_path": "/m", "weight_version": "WEIGHTS"}`},
		{SGLang, "/get_model_info", `{"model_path": "/WEIGHTS"}`},
		{SGLang, "/get_server_info", `{"quantization": "fpWEIGHTS", "random_seed": START}`},
		{LlamaServer, "/v1/models", listing("llamacpp", `, "meta": {"size": WEIGHTS, "n_ctx": START}`)},
		{LlamaServer, "/props", `{"default_generation_settings": {}, "model_path": "WEIGHTS.gguf",
			"media_marker": "START"}`},
		{LlamaServer, "/lora-adapters", `[{"id": 0, "path": "a.gguf", "scale": WEIGHTS}]`},
		{OpenAI, "/api/tags", `{"models": [{"name": "mock", "digest": "WEIGHTS", "modified_at": "START"}]}`},
	} {
		var weights, start atomic.Int64
		mock := servertest.Start(t, config{Dialect: c.dialect, Intercept: func(w http.ResponseWriter, asked call) bool {
			filled := strings.NewReplacer("WEIGHTS", fmt.Sprint(weights.Load()), "START", fmt.Sprint(start.Load()))
			return asked.Path == c.route && raw(w, 200, filled.Replace(c.reply))
		}})
		first := open(t, mock.URL+"#mock", llm.Options{})
		start.Add(1)
		if open(t, mock.URL+"#mock", llm.Options{}).Fingerprint() != first.Fingerprint() {
			t.Errorf("%s: a restart changes the fingerprint", c.reply)
		}
		allAnswered(t, generate(t, first, chat("x")))

		weights.Add(1)
		if open(t, mock.URL+"#mock", llm.Options{}).Fingerprint() == first.Fingerprint() {
			t.Errorf("%s: other weights have the same fingerprint", c.reply)
		}
		err := first.Generate(t.Context(), []llm.Request{chat("x")}, nil, func(int, llm.Response) error {
			t.Errorf("%s: a response of the other weights was handed on", c.reply)
			return nil
		})
		if !errors.Is(err, llm.ErrOtherWeights) {
			t.Errorf("%s: got %v", c.reply, err)
		}
	}
}

func TestFingerprintBeginsAsInTheFirstRelease(t *testing.T) {
	// printf 'sglang\nmock' | sha256sum
	const want = "e921b2432387651e261d9b8f7581a38087d93ddf034e367ab49fd20109f698c6-"
	got := open(t, servertest.Start(t, config{Dialect: SGLang}).URL, llm.Options{}).Fingerprint()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %s", got)
	}
}
