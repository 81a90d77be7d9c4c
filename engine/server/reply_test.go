package server

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/moeval/moeval/engine/llm"
)

func TestWhatIsReadOfAMessage(t *testing.T) {
	const failed = "a failed request"
	counts := func(prompt, completion int) string {
		return fmt.Sprintf(`{"prompt_tokens": %d, "completion_tokens": %d}`, prompt, completion)
	}
	for _, c := range []struct{ message, usage, want string }{
		{`{}`, counts(5, 5), failed},
		{`{}`, counts(5, 0), failed},
		{`{"role": "assistant", "content": null}`, counts(5, 5), failed},
		{`{"role": "assistant", "content": null}`, "null", failed},
		{`{"role": "assistant", "content": []}`, counts(5, 5), failed},
		{`{"content": ""}`, counts(0, 0), failed},
		{`{"content": ""}`, counts(5, 500), failed},
		{`{"content": [{"type": "text"}]}`, counts(5, 5), failed},
		{`{"content": [{"type": "text", "text": "7"}, {"type": "new", "text": "0"}]}`, counts(5, 5), failed},
		{`{"content": [{"type": "new", "value": "70"}]}`, counts(5, 5), failed},

		{`{"content": [{"type": "output_text", "text": "70"}]}`, counts(5, 5), "70"},
		{`{"content": [{"text": "7"}, "0", {"type": "reference"}]}`, counts(5, 5), "70"},
		{`{"content": [{"type": "reasoning", "text": "3"}, {"type": "text", "text": "70"}]}`, counts(5, 5), "70"},
		{`{"content": "70"}`, counts(0, 0), "70"},

		// The model wrote no answer.
		{`{"content": ""}`, counts(5, 1), ""},
		{`{"content": ""}`, counts(5, 0), ""},
		{`{"content": ""}`, "null", ""},
		{`{"content": null}`, counts(5, 1), ""},
		{`{"role": "assistant"}`, counts(5, 1), ""},
		{`{"content": null, "reasoning": "Hm"}`, counts(5, 500), ""},
		{`{"content": null, "reasoning_content": ""}`, counts(5, 3), ""},
		{`{"content": [{"type": "thinking", "thinking": [{"text": "Hm"}]}]}`, counts(5, 500), ""},
		{`{"content": null}`, `{"completion_tokens": 500, "completion_tokens_details": {"reasoning_tokens": 499}}`, ""},
		{`{"content": null, "refusal": "No."}`, counts(5, 5), ""},
		{`{"content": null, "tool_calls": [{}]}`, counts(5, 50), ""},
	} {
		body := fmt.Sprintf(`{"choices": [{"message": %s, "finish_reason": "stop"}], "usage": %s}`, c.message, c.usage)
		server := simulated(func(*http.Request) (int, string) { return 200, body })
		response := generate(t, server.client(llm.Options{Concurrency: 1}), chat("x"))[0]
		got := response.Text
		if response.Err != nil {
			got = failed
		}
		if got != c.want {
			t.Errorf("%s with %s: got %+v, want %q", c.message, c.usage, response, c.want)
		}
	}
}
