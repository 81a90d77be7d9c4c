package task

import (
	"regexp"
	"testing"

	"github.com/moeval/moeval/engine/llm"
)

func TestAnswer(t *testing.T) {
	for reply, want := range map[string]string{
		"":                                          "",
		"\n  indented\n":                            "\n  indented\n",
		"<think>\n5?\n</think>\n\n  6":              "  6",
		"5?</think>6":                               "6",
		"<think>a</think>b<think>c</think>d":        "d",
		"<think>a</think>":                          "",
		"<think>a</think>print(\"</think>\", 1)":    `print("</think>", 1)`,
		"Write `<think>` first.":                    "Write `<think>` first.",
		"<think>```\na\n```</think>```python\nb```": "```python\nb```",
		"<think>a</think>6, in no <think> tags":     "6, in no <think> tags",
		"[THINK]5[/THINK]6":                         "6",
		"◁think▷5◁/think▷6":                         "6",
		"analysisWe try 5.assistantfinal6":          "6",
		"analysis of the text":                      "analysis of the text",
		"<|channel|>analysis<|message|>5<|end|><|start|>assistant<|channel|>final<|message|>6<|return|>": "6",

		"<mm:think>5</mm:think>6": "6",
		"5</think:opensource>6":   "6",
		" to=user<|message|>6":    "6",
		" to=self<|message|>5<|eom|><|start|>assistant to=user<|message|>6": "6",
	} {
		if got, ok := Answer(Reply{Text: reply}); got != want || !ok {
			t.Errorf("%q: got %q, %v, want %q", reply, got, ok, want)
		}
	}
}

func TestUnfinishedThinkingIsNoAnswer(t *testing.T) {
	for _, reply := range []string{
		"<think>5", "Well. <think>5", "<think>a</think>5<think>b", "[THINK]5", "analysisWe try 5",
		"<|channel|>analysis<|message|>5<|end|><|start|>assistant<|channel|>fin",
		"<mm:think>5", "<think:opensource>5", " to=self<|message|>5<|eom|><|start|>assistant",
	} {
		if got, ok := Answer(Reply{Text: reply}); got != "" || ok {
			t.Errorf("%q: got %q, %v", reply, got, ok)
		}
	}
}

// A tag that the engine drops as a special token, or overlooks at a prompt's end, leaves thinking to be graded.
func TestTheEngineKnowsEveryTag(t *testing.T) {
	token := regexp.MustCompile(`<[^>]*>`)
	for _, tags := range llm.ThinkingTags {
		if !llm.ThinkingOpen("assistant\n" + tags[0] + "\n") {
			t.Errorf("%s does not open the thinking", tags[0])
		}
		for _, special := range token.FindAllString(tags[0]+tags[1], -1) {
			if !llm.IsThinkingMarker(special, func(string) bool { return true }) {
				t.Errorf("%s is dropped from responses", special)
			}
		}
	}
}
