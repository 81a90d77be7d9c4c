package prune

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/testenv"
)

func load(t *testing.T, name, content string) (*Rubric, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return LoadRubric(path)
}

func TestBuiltInTasksTellRightFromWrong(t *testing.T) {
	answers := map[string][2]string{
		"capital": {"Canberra.", "Sydney or Canberra"}, "element": {"Iron", "Ferrous, ironically"},
		"author": {"Jane Austen", "Brontë"},
		"planet": {"<think>Saturn?</think>\nJupiter", "Saturn"}, "product": {"14 × 12 = **168**.", "1168"},
		"pencils": {"45 - 17 + 9 = 37", "37 - 9 = 28"},
		"sort":    {"4, 9, 18, 31", "4, 18, 9, 31"}, "weekday": {"Tuesday", "Saturday"},
		"python-function": {"```python\ndef square(x: int) -> int:\n    return x ** 2\n```",
			"def square(x):\n    return x * 2"},
		"python-output": {"It prints `6`.", "16"}, "sql": {"SELECT COUNT(*)\nFROM orders;", "SELECT * FROM orders;"},
		"shell":       {"`pwd`", "ls"},
		"json-object": {"```json\n{\"age\": 34.0, \"name\": \"Mara\"}\n```", `{"name": "Mara", "age": "34"}`},
		"tool-call": {`{"tool":"weather","arguments":{"city":"Oslo"}}`,
			`{"tool":"weather","arguments":{"city":“Oslo”}}`},
		"capitals": {`"QUIET HARBOUR"`, "Quiet Harbour"}, "look-up": {"MB-9035", "KT-4471, MB-9035"},
		"french": {"Le chat boit de l'eau.", "Le chien boit de l'eau."}, "german": {"Gelb.", "Yellow"},
		"japanese": {"東京です。", "京都"}, "chinese": {"12个月", "120"},
	}
	r, err := LoadRubric("")
	if err != nil || len(r.Tasks) != 20 {
		t.Fatal(r, err)
	}
	for index, task := range r.Tasks {
		right := r.Grade(index, llm.Response{Text: answers[task.ID][0]})
		wrong := r.Grade(index, llm.Response{Text: answers[task.ID][1]})
		if echo := r.Grade(index, llm.Response{Text: task.Prompt}); !right.Passed || wrong.Passed ||
			wrong.Reason == "" || echo.Passed {
			t.Errorf("%s: the right answer gives %+v, a wrong one %+v, and the prompt itself %+v",
				task.ID, right, wrong, echo)
		}
	}
}

func TestStallsAndTruncations(t *testing.T) {
	r, _ := LoadRubric("")
	var varied []int32
	for token := range int32(60) {
		varied = append(varied, token)
	}
	for _, c := range []struct {
		response llm.Response
		want     Verdict
	}{
		{llm.Response{Text: " \n"}, Verdict{Stalled: true}},
		{llm.Response{Text: "Canberra", Tokens: varied, Truncated: true}, Verdict{Truncated: true}},
		{llm.Response{Text: "Canberra", Tokens: slices.Concat(varied, slices.Repeat(varied[:5], 5), varied[:2]),
			Truncated: true}, Verdict{Stalled: true, Truncated: true}},
		{llm.Response{Text: "Canberra", Tokens: slices.Repeat(varied, 2), Truncated: true}, Verdict{Truncated: true}},
		{llm.Response{Text: "<think>Canberra"}, Verdict{}},
	} {
		got := r.Grade(0, c.response)
		got.Reason = ""
		if got != c.want {
			t.Errorf("%+v gives %+v", c.response, got)
		}
	}
}

func TestFiles(t *testing.T) {
	lines, linesErr := load(t, "a.jsonl",
		`{"prompt": "2+2?", "contains": 4}`+"\n"+`{"prompt": "List one.", "json": [1], "max_tokens": 9}`)
	table, tableErr := load(t, "a.csv", "\uFEFFPrompt;Contains;JSON;Max tokens\r\n2+2?;4;;\r\nList one.;;[1];9\r\n")
	if linesErr != nil || tableErr != nil || lines.Version != table.Version || table.Tasks[1].MaxTokens != 9 {
		t.Fatal(lines, linesErr, table, tableErr)
	}
	if !table.Grade(1, llm.Response{Text: "[ 1 ]"}).Passed || table.Grade(0, llm.Response{Text: "5"}).Passed {
		t.Error("the table's checks are misread")
	}
	for content, want := range map[string]string{
		`{"prompt": "a", "reject": "b"}`: "any answer would pass",
		`{"prompt": "a", "match": "("}`:  "no regular expression",
		`{"prompt": " ", "match": "b"}`:  "is empty", `{"prompt": "a", "match": "b", "max_tokens": 0}`: "above 0",
		`{"question": "a"}`: `"prompt"`,
		strings.Repeat(`{"id": 1, "prompt": "a", "match": "b"}`+"\n", 2): "used twice",
	} {
		if _, err := load(t, "a.jsonl", content); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v", content, err)
		}
	}
	if r, err := LoadRubric(NoRubric); r != nil || err != nil {
		t.Errorf("none gives %v, %v", r, err)
	}
}

func FuzzRubric(f *testing.F) {
	f.Add(`{"prompt": "p", "match": "^a{2}", "reject": "b", "contains": "c", "json": {"a": [1]}, "max_tokens": 3.0}`)
	f.Add("prompt;contains\np;c\n")
	f.Fuzz(func(t *testing.T, content string) {
		testenv.Bound(t)
		// Go's own limit on one regular expression is 128 MiB.
		testenv.AllocatesAtMost(t, 256<<20+4000*len(content), func() {
			rubric, err := load(t, "data", content)
			if err != nil {
				return
			}
			for _, own := range rubric.Tasks {
				if own.ID == "" || own.Prompt == "" || own.MaxTokens < 1 {
					t.Errorf("task %+v", own)
				}
			}
		})
	})
}
