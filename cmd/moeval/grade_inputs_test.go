package main

import (
	"encoding/csv"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

func csvFile(t *testing.T, name string, records ...[]string) string {
	t.Helper()
	var text strings.Builder
	evalstest.Must(t, csv.NewWriter(&text).WriteAll(records))
	return evalstest.File(t, name, text.String())
}

// questions are rows of LongBench.
func questions(t *testing.T) string {
	return evalstest.File(t, "qasper.jsonl",
		`{"_id": "a", "context": "c", "input": "Which animal?", "answers": ["fox", "vixen"]}
{"_id": "b", "context": "c", "input": "Which bird?", "answers": ["hen"]}`)
}

func TestAListInATablesCellIsSeveralResponses(t *testing.T) {
	isolate(t)
	aime, longBench := []string{"aime2025", "--data", sums(t)}, []string{"longbench", "--data", questions(t)}
	for _, c := range []struct {
		task    []string
		file    string
		samples int
		score   float64
	}{
		{aime, csvFile(t, "r.csv", []string{"id", "output"}, []string{"1", `['\\boxed{1}', '\\boxed{9}', None]`},
			[]string{"2", `["2", "2", "8"]`}), 6, 60},
		{aime, csvFile(t, "r.csv", []string{"id", "response"}, []string{"1", "[1, 9]"}, []string{"2", "[2, 9]"}), 4,
			50},
		// Among texts, a list of numbers is a text, and so is any string of JSON.
		{aime, csvFile(t, "r.csv", []string{"id", "response"}, []string{"1", "[0, 1]"}, []string{"2", "It is 2."}), 2,
			100},
		{aime, evalstest.File(t, "r.jsonl", `{"id": "1", "response": "['9', '1']"}`), 1, 100},
		// The second response was cut off within its thinking.
		{aime, csvFile(t, "r.csv", []string{"id", "response", "finish_reason"},
			[]string{"1", `['a</think>1', '1', 'b</think>1', 'c</think>1']`, `['stop', 'length', 'stop', 'stop']`}), 4,
			75},
		{longBench, csvFile(t, "r.csv", []string{"id", "response"}, []string{"a", `['fox', 'owl']`}, []string{
			"b", "hen",
		},
			[]string{"b", "hen"}), 4, 75},
		{longBench[:1], csvFile(t, "qasper.csv", []string{"pred", "answers"},
			[]string{`['fox', 'owl']`, `['fox']`}), 2, 50},
		{longBench[:1], evalstest.File(t, "qasper.jsonl", `{"pred": ["fox", "owl"], "answers": ["fox"]}`), 2, 50},
	} {
		got := graded(t, append([]string{"--responses", c.file}, c.task...)...)
		if len(got.Samples) != c.samples || got.Score != c.score {
			t.Errorf("%s\ngives %s", readText(t, c.file), asJSON(t, got))
		}
	}
}

func TestSeveralFilesOfResponsesAreAllGraded(t *testing.T) {
	isolate(t)
	first := evalstest.File(t, "a.jsonl",
		`{"id": 1, "response": "1"} {"id": 2, "response": "2"} {"id": 3, "response": "3"}`)
	second := csvFile(t, "b.csv", []string{"id", "response"}, []string{"1", "7"})
	if got := graded(t, "aime2025", "--data", sums(t), "--responses", first, "--responses", second); got.Score != 75 {
		t.Errorf("got %s", asJSON(t, got))
	}
	evalstest.Contains(t,
		moeval(t, statusUsage, "grade", "aime2025", "--responses", first, "--responses", first).stderr,
		"same file")

	// Single-document QA is 50, over two files, and multi-document QA 100.
	right, wrong := `{"pred": "fox", "answers": ["fox"]}`, `{"pred": "owl", "answers": ["fox"]}`
	got := graded(t, "longbench", "--responses", evalstest.File(t, "qasper.jsonl", right),
		"--responses", evalstest.File(t, "hotpotqa.jsonl", right), "--responses",
		evalstest.File(t, "qasper.jsonl", wrong))
	if got.Score != 75 || !maps.Equal(got.Parts, map[string]float64{"qasper": 50, "hotpotqa": 100}) ||
		got.Samples[1].ID != "hotpotqa/1" {
		t.Errorf("got %s", asJSON(t, got))
	}
	v2 := evalstest.File(t, "v2.jsonl",
		`{"_id": "a", "response": "The correct answer is (B)", "answer": "B", "judge": true}`)
	got = graded(t, "longbench", "--responses", evalstest.File(t, "qasper.jsonl", wrong), "--responses", v2)
	if v1, found := got.Parts["v1"]; !found || v1 != 0 || got.Parts["v2"] != 100 {
		t.Errorf("got %s", asJSON(t, got))
	}
	mixed := moeval(t, statusError, "grade", "longbench",
		"--responses", evalstest.File(t, "qasper.jsonl", right), "--responses", first)
	evalstest.Contains(t, mixed.stderr, "grade them apart")
}

func TestRowsThatContradictTheDataAreRefused(t *testing.T) {
	isolate(t)
	const long = `A ferry makes $%d$ crossings on each day of the week, ` +
		`and carries the same number of cars on every crossing. ` +
		`Find the number of crossings in %s.`
	problems := evalstest.File(t, "data.jsonl", fmt.Sprintf(`{"id": 1, "problem": "Find 6+7.", "answer": 13}
		{"id": 2, "problem": "`+long+`", "answer": 70}`, 10, "a week"))
	for benchmark, cases := range map[string]map[string]string{
		"aime2025": {
			`"id": 1, "answer": "013"`:                                     "",
			`"id": 1, "answer": ["\\boxed{13}"], "problem": 1`:             "",
			`"id": 1, "ground_truth": 13.0, "answer": 5`:                   "",
			`"id": 1, "answer": null, "prompt": "cot"`:                     "",
			`"id": 1, "question": "Solve this. Find $6 + 7$. Box it."`:     "",
			fmt.Sprintf(`"id": 2, "problem": "`+long+`"`, 10, "one week"):  "",
			`"id": 1, "answer": 14`:                                        "its answer is 14",
			`"id": 1, "answer": -13`:                                       "its answer is",
			`"id": 1, "reward": {"ground_truth": "130"}`:                   "ground_truth is 130",
			`"id": 1, "answer": 13, "problem": "Find 6*7."`:                `its problem is "Find 6*7."`,
			`"id": 1, "prompt": "Please find 6+70."`:                       "its prompt is",
			fmt.Sprintf(`"id": 2, "question": "`+long+`"`, 12, "one week"): "its question is",
		},
		"longbench": {
			`"id": "a", "answers": ["vixen", "fox"], "input": "Which animal?"`: "",
			`"id": "a", "answer": "fox"`:                                       "",
			`"id": "a", "answers": ["hen"]`:                                    `its answers is ["hen"]`,
			`"id": "a", "input": "Who?"`:                                       "its input is",
			`"pred": "x", "answers": ["hen"], "dataset": "qasper"`:             "",
			`"pred": "x", "answers": ["owl"], "dataset": "qasper"`:             "no row of qasper",
			`"pred": "x", "answers": ["hen"], "dataset": "qasper", "_id": "a"`: `problem "a" of the data has`,
		},
	} {
		data := problems
		if benchmark == "longbench" {
			data = questions(t)
		}
		for members, phrase := range cases {
			file := evalstest.File(t, "rows.jsonl", `{"response": "13", `+members+`}`)
			if phrase == "" {
				graded(t, benchmark, "--data", data, "--responses", file)
				continue
			}
			evalstest.Contains(t,
				moeval(t, statusError, "grade", benchmark, "--data", data, "--responses", file).stderr,
				"rows.jsonl: line 1", phrase)
		}
	}
	nothingWritten(t)
}

func TestProgramsInSeveralFilesAndForOtherProblems(t *testing.T) {
	testenv.Python(t)
	testenv.Landlock(t)
	isolate(t)
	data := evalstest.File(t, "code.jsonl", `{"question_id": "p", "question_content": "Print one.", `+
		`"platform": "atcoder", `+
		`"difficulty": "easy", "contest_date": "2025-01-01T00:00:00", "starter_code": "", "metadata": "{}", `+
		`"public_test_cases": [{"input": "", "output": "1", "testtype": "stdin"}], "private_test_cases": []}`)
	usual := []string{"livecodebench", "--data", data, "--responses"}
	own := evalstest.File(t, "own.json",
		`[{"question_id": "p", "question_content": "Print one.", "code_list": ["print(1)", "print(1)"]}]`)
	table := csvFile(t, "r.csv", []string{"id", "response"},
		[]string{"p", "['```python\\nprint(1)\\n```', '```python\\nprint(2)\\n```']"})
	if got := graded(t, append(usual, own, "--responses", table)...); got.Score != 75 || len(got.Samples) != 4 {
		t.Errorf("got %s", asJSON(t, got))
	}
	other := evalstest.File(t, "other.json",
		`[{"question_id": "p", "question_content": "Print two.", "code_list": ["print(1)"]}]`)
	evalstest.Contains(t, moeval(t, statusError, append([]string{"grade"}, append(usual, other)...)...).stderr,
		`its question_content is "Print two."`)
}
