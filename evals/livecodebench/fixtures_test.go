package livecodebench

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
)

var _ task.Task = (*Set)(nil)

type fields map[string]any

// row is a problem in the official layout, with the given fields changed.
func row(changes fields) string {
	all := fields{
		"question_id": "abc1_a", "question_content": "Print the square.", "platform": "atcoder", "difficulty": "easy",
		"contest_date": "2024-10-05T00:00:00", "starter_code": "", "metadata": "{}",
		"public_test_cases": tests("3\n", "9\n"), "private_test_cases": "[]",
	}
	maps.Copy(all, changes)
	line, _ := json.Marshal(all)
	return string(line) + "\n"
}

// tests takes inputs and outputs in turn.
func tests(texts ...string) string {
	list := []fields{}
	for i := 0; i < len(texts); i += 2 {
		list = append(list, fields{"input": texts[i], "output": texts[i+1]})
	}
	encoded, _ := json.Marshal(list)
	return string(encoded)
}

func write(t *testing.T, content string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

func load(t *testing.T, options Options) *Set {
	t.Helper()
	set, err := Load(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// prepare skips where there is no Python or no Landlock. A sandbox that fails its self-test is a failure.
func prepare(t *testing.T, set *Set, execution Execution) *Set {
	t.Helper()
	testenv.Python(t)
	if !execution.Unsandboxed {
		testenv.Landlock(t)
	}
	if err := set.Prepare(t.Context(), execution); err != nil {
		t.Fatal(err)
	}
	return set
}
