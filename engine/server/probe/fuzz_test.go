package probe

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server"
	"github.com/moeval/moeval/internal/testenv"
)

// FuzzReplies gives one reply to a campaign's readers, and has a mock answer every request of a client with it.
func FuzzReplies(f *testing.F) {
	const listing = `"data": [{"id": "m", "owned_by": %q, "max_model_len": 64}], "tokens": [1, 2], ` +
		`"prompt": "<s>a", "content": "a"`
	for _, owner := range []string{"vllm", "sglang", "llamacpp", "other"} {
		f.Add(fmt.Sprintf(`{`+listing+`, "default_generation_settings": {"n_ctx": 64}, `+
			`"usage": {"prompt_tokens": 2, "completion_tokens": 1},
			"choices": [{"text": "a", "message": {"content": "b"}, "finish_reason": "stop", "token_ids": [3], `+
			`"logprobs": {"content": [{"id": 3}]},
			"prompt_logprobs": [null, {"2": {"logprob": -1}}]}], "timings": {"cache_n": 1, "draft_n": 2},
			"meta_info": {"input_token_logprobs": [[null, 1, null], [-1, 2, null]], `+
			`"input_top_logprobs": [null, [[-1, 2, null]]]}}`, owner))
	}
	f.Add(`{"error": {"message": "no", "code": 400}, "detail": [1]}`)
	f.Add(`{"choices": [{"message": {"content": "a", "tool_calls": [{"id": "1"}]}}], "runtime_summary": {}, ` +
		`"token_ids": {"prompt": [1]}}`)
	f.Add(`data: {"id": "1", "choices": [{"delta": {"content": "a", "tool_calls": [{"index": 0, ` +
		`"function": {"name": "f", "arguments": "{"}}]}}]}` +
		"\r\n\r\n: alive\n\n" + `data: {"choices": [{"finish_reason": "stop"}]}` + "\n\ndata: [DONE]\n\n")

	var current atomic.Pointer[string]
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, *current.Load())
	}))
	f.Cleanup(mock.Close)
	f.Fuzz(func(t *testing.T, text string) {
		testenv.Bound(t)
		if reply, err := readStream(text); err == nil && reply.Finish == "" {
			t.Error("a stream without a finish reason was accepted")
		}
		if answer := (chatAnswer{}); json.Unmarshal([]byte(text), &answer) == nil {
			_, _ = answer.read()
		}
		if !json.Valid([]byte(text)) { // the client would stop at its first request
			_, _ = server.ReadProblem([]byte(text))
			return
		}
		current.Store(&text)
		if client, err := server.Open(t.Context(), mock.URL+"/v1#m", llm.Options{}); err == nil {
			use(t, client)
			_ = client.Close() // which repeats a failure of the tokenizer
		}
	})
}

func use(t *testing.T, client *server.Client) {
	chat := []llm.Message{{Role: "user", Content: "a"}, {Role: "assistant", Content: "b"}}
	_ = client.Score(t.Context(), [][]int32{{1, 2}}, 2, func(_ int, predictions []llm.Prediction) error {
		if len(predictions) != 1 || len(predictions[0].Top) == 0 {
			t.Errorf("two tokens got the predictions %v", predictions)
		}
		return nil
	})
	requests := []llm.Request{
		{Prompt: llm.Prompt{Messages: chat[:1]}, MaxTokens: 4},
		{Prompt: llm.Prompt{Text: "a"}, MaxTokens: 4, Stop: []string{"\n"}},
	}
	_ = client.Generate(t.Context(), requests, nil, func(int, llm.Response) error { return nil })
	if tokenizer := client.Tokenizer(); tokenizer != nil {
		if ids, assistant, err := tokenizer.EncodeChat(chat); err == nil && len(ids) != len(assistant) {
			t.Errorf("%d ids have %d marks", len(ids), len(assistant))
		}
		tokenizer.OpensThinking(requests[0].Prompt)
		tokenizer.DecodePlain([]int32{1, 2})
	}
}

func TestLongStreamIsJoinedInLinearTime(t *testing.T) {
	testenv.Bound(t)
	const events = 5000
	piece := strings.Repeat("a", 200)
	event := fmt.Sprintf(`data: {"choices": [{"delta": {"content": %q, "tool_calls": [{"index": 0, `+
		`"function": {"arguments": %[1]q}}]}}]}`+"\n\n", piece)
	reply, err := readStream(strings.Repeat(event, events) + `data: {"choices": [{"finish_reason": "stop"}]}` +
		"\n\ndata: [DONE]")
	want := strings.Repeat(piece, events)
	if err != nil || reply.Content != want || reply.Calls[0].Function.Arguments != want {
		t.Errorf("got %d bytes, %v", len(reply.Content), err)
	}
}
