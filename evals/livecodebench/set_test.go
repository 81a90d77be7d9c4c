package livecodebench

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func ids(set *Set) (list []string) {
	for _, item := range set.Items() {
		list = append(list, item.ID)
	}
	return list
}

func TestWindowIsWholeMonths(t *testing.T) {
	paths := write(t, row(fields{"question_id": "d", "contest_date": "2025-06-01T00:00:00"})+
		row(fields{"question_id": "c", "contest_date": "2025-05-31T19:30:00", "platform": "leetcode",
			"difficulty": "hard"})+
		row(fields{"question_id": "b", "contest_date": "2024-10-01T00:00:00"})+
		row(fields{"question_id": "a", "contest_date": "2024-09-30T23:59:59", "platform": "codeforces"}))
	for window, want := range map[string]string{
		"2024.10-2025.05":   "[b c] 2024.10 - 2025.05 (LeetCode / AtCoder)",
		"2024.10 - 2025.04": "[b] 2024.10 - 2025.04 (AtCoder)",
		"2025-06":           "[d] 2025.06 - 2025.06 (AtCoder)",
		"":                  "[a b c d] 2024.09 - 2025.06 (LeetCode / AtCoder / Codeforces)",
	} {
		set := load(t, Options{Paths: paths, Window: window})
		if got := fmt.Sprintf("%s %s", ids(set), set.Window()); got != want {
			t.Errorf("%q: %s", window, got)
		}
	}
	if _, err := Load(t.Context(), Options{Paths: paths, Window: "2020.01"}); err == nil ||
		!strings.Contains(err.Error(), "no problems in 2020.01") {
		t.Error(err)
	}
	for _, bad := range []string{"2024", "2024.13-2025.01", "2025.05-2024.10", "2024.1-2025.05", "recent"} {
		if CheckWindow(bad) == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestChoiceIgnoresFileOrder(t *testing.T) {
	var rows []string
	for i := range 20 {
		rows = append(rows, row(fields{"question_id": i, "difficulty": []string{"easy", "medium"}[i%2]}))
	}
	paths := write(t, strings.Join(rows, ""))
	set := load(t, Options{Paths: paths, PerDifficulty: 2})
	if want := []string{"10", "13", "8", "9"}; !slices.Equal(ids(set), want) { // by Python's hashlib
		t.Error(ids(set))
	}
	if warnings := set.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "2 hard problems") {
		t.Error(warnings)
	}
	slices.Reverse(rows)
	split := slices.Concat(write(t, strings.Join(rows[:12], "")), write(t, strings.Join(rows[9:], "")))
	if load(t, Options{Paths: split, PerDifficulty: 2}).Fingerprint() != set.Fingerprint() {
		t.Error("the order of the rows changes the choice")
	}
	if limited := load(t, Options{Paths: paths, Limit: 3}); !slices.Equal(ids(limited), []string{"0", "1", "10"}) {
		t.Error(ids(limited))
	}
}

func TestOtherTestsMakeAnotherProblem(t *testing.T) {
	first, second := write(t, row(nil)), write(t, row(fields{"private_test_cases": tests("2", "4")}))
	if load(t, Options{Paths: first}).Fingerprint() == load(t, Options{Paths: second}).Fingerprint() {
		t.Error("the fingerprint ignores the hidden tests")
	}
	if _, err := Load(t.Context(), Options{Paths: slices.Concat(first, second)}); err == nil ||
		!strings.Contains(err.Error(), "another problem") {
		t.Error(err)
	}
}

func TestOnlyNeededFilesAreDownloaded(t *testing.T) {
	for window, want := range map[string]string{
		"":                "[test4.jsonl test5.jsonl test6.jsonl] [test5.jsonl test6.jsonl]",
		"2025.02-2025.05": "[test6.jsonl] [test6.jsonl]",
		"2023.08":         "[test.jsonl test4.jsonl] [test4.jsonl]",
	} {
		files := map[string][]byte{}
		for name, date := range map[string]string{
			"test.jsonl": "2023-05-07", "test2.jsonl": "2024-03-09", "test3.jsonl": "2024-06-01",
			"test4.jsonl": "2023-08-26", "test5.jsonl": "2025-01-04", "test6.jsonl": "2025-04-06",
		} {
			files[name] = []byte(row(fields{"question_id": name, "contest_date": date}))
		}
		testenv.NewHub(t).AddDatasetAt("livecodebench/code_generation_lite", "0fe84c3912ea0c4d4a78037083943e8f0c4dd505",
			files)
		var fetched []string
		set := load(t, Options{Window: window, Download: func(file string, _, _ int64) {
			fetched = append(fetched, path.Base(file))
		}})
		if got := fmt.Sprint(slices.Compact(fetched), ids(set)); got != want ||
			set.Source() != "livecodebench/code_generation_lite" {
			t.Errorf("%q: %s from %s", window, got, set.Source())
		}
	}
	if _, err := Load(t.Context(), Options{Window: "2025.05"}); err == nil ||
		!strings.Contains(err.Error(), "2023.05-2025.04") {
		t.Error(err)
	}
}

func TestPrompts(t *testing.T) {
	set := load(t, Options{Paths: write(t,
		row(nil)+row(fields{"question_id": "f", "starter_code": "def f(x):\n    "}))})
	for i, want := range []string{
		"Print the square.\n\nInput:\n3\n\nOutput:\n",
		"Print the square.\n\n```python\ndef f(x):\n```\n\nInput:\n3\n\nOutput:\n",
	} {
		if prompt, expected := set.Probe(i); prompt != want || expected != "9" {
			t.Errorf("%q, %q", prompt, expected)
		}
	}
	for i, want := range []string{"standard input", "```python\ndef f(x):\n    \n```"} {
		user := set.Items()[i].Prompt.Messages[1].Content
		if !strings.HasPrefix(user, "### Question:\nPrint the square.\n\n### Format: ") ||
			!strings.Contains(user, want) || !strings.Contains(user, "```\n\n### Answer:") {
			t.Errorf("%q", user)
		}
	}
	if item := set.Items()[0]; item.Labels["platform"] != "AtCoder-abc1_a" || item.Group != "easy" {
		t.Errorf("%+v", item)
	}
}
