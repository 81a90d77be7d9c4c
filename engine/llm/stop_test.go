package llm

import (
	"strings"
	"testing"
)

func TestFirstStop(t *testing.T) {
	const channels = "<|channel|>analysis<|message|>Q: a<|end|><|start|>assistant<|channel|>final<|message|>"
	// ‸ marks where the response is to end.
	for _, c := range []struct {
		text, stop string
		opened     bool
	}{
		{"one ‸Q: two Q:", "Q:", false},
		{"<think>Q: a</think>b ‸Q: c", "Q:", false},
		{"<think>Q: a", "Q:", false},
		{"a Q: b", "Q:", true},
		{"a Q: b</think>c ‸Q: d", "Q:", true},
		{"<think>\na\n</think>\n\nb‸\nc", "\n", false},
		{"<think>a</think>\n\n", "\n", false},
		{"Well. [THINK]Q:[/THINK]a<think>Q:</think>b‸Q:", "Q:", false},
		{"a ‸Q: <think>b</think>", "Q:", false},
		{`print("<think>") ‸Q:`, "Q:", false},
		{"a <th", "<", false},
		{"a ‸<b", "<", false},
		{"<think>a</think>I ‸think", "think", false},
		{channels + "b ‸Q:", "Q:", false},
		{channels + "the ‸assistant", "assistant", false},
		{" to=self<|message|>Q: a<|eom|><|start|>assistant to=user<|message|>b ‸Q:", "Q:", false},
		{"analysisQ: a.assistantfinalb ‸Q:", "Q:", false},
	} {
		want, text := strings.Index(c.text, "‸"), strings.Replace(c.text, "‸", "", 1)
		if got, _ := FirstStop(text, 0, c.opened, []string{"", "never", c.stop}); got != want {
			t.Errorf("%q: stops at %d, want %d", c.text, got, want)
		}
	}
	if start, end := FirstStop("Q: a Q:", 1, false, []string{"Q:"}); start != 5 || end != 7 {
		t.Errorf("from the second byte: got %d to %d", start, end)
	}
}
