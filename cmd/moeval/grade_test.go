package main

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

func graded(t *testing.T, arguments ...string) results.Grades {
	t.Helper()
	return decode[results.Grades](t,
		moeval(t, 0, append([]string{"grade", "--json", "--out", t.TempDir()}, arguments...)...).stdout)
}

func TestGradeRows(t *testing.T) {
	isolate(t)
	responses := evalstest.File(t, "responses.jsonl", `{"id": "1", "response": "\\boxed{01}"}
{"id": 2.0, "response": ["It is 2.", "<think>2"]}
{"id": 3, "response": "\\boxed{13}"}
{"id": 4, "response": null}`)
	usual := []string{"grade", "aime2025", "--responses", responses, "--data", sums(t)}
	printed := moeval(t, 0, append(usual, "--json", "--out", "run", "--fail-if", "score < 50", "--fail-if",
		"scores.mean_of_problems!=50")...)
	grades := decode[results.Grades](t, printed.stdout)
	if grades.Task != "aime2025" || grades.Score != 50 || len(grades.Samples) != 5 ||
		*grades.Samples[3].Extracted != "13" ||
		grades.Samples[2].Extracted != nil || grades.Samples[4].Score != nil ||
		printed.stdout != string(evalstest.Read(t, "run/result.json")) {
		t.Errorf("got %s", printed.stdout)
	}
	evalstest.Contains(t, printed.stderr, "1 of the 5 rows")
	evalstest.Contains(t, moeval(t, 1, append(usual, "--out", "run")...).stderr, "--force")
	evalstest.Contains(t, moeval(t, 3, append(usual, "--fail-if", "score<=50")...).stderr, "score is 50")
	evalstest.Contains(t, moeval(t, 2, append(usual, "--fail-if", "mean_kld>0")...).stderr, "mean_kld")
}

func TestGradeRefusesResponsesToOtherData(t *testing.T) {
	isolate(t)
	for rows, phrase := range map[string]string{
		`{"id": 1, "response": "1"}` + "\n" +
			`{"id": 7, "response": "1"}`: `line 2: no problem has the id "7"`,
		`{"problem_idx": 1, "gold": 5, "response": "5"}`:                            "its gold is 5",
		`{"id": 1, "answer": "1"}`:                                                  `"response"`,
		`{"id": 1, "response": null}`:                                               "no response to score",
		`{"id": 1, "response": "1", "format_version": 1, "benchmark": "longbench"}`: "grade longbench",
	} {
		evalstest.Contains(t, moeval(t, 1, "grade", "aime2025", "--data", sums(t), "--responses",
			evalstest.File(t, "rows.jsonl", rows)).stderr, "rows.jsonl", phrase)
	}
	nothingWritten(t)
}

func TestGradeByPlaceOrByTheRowsOwnGold(t *testing.T) {
	isolate(t)
	responses := evalstest.File(t, "rows.jsonl",
		`{"problem_idx": 1, "gold": 5, "response": "5"}`+"\n"+`{"problem_idx": 2, "gold": 6, "response": "5"}`)
	fromZero := evalstest.File(t, "data.jsonl",
		`{"id": 0, "problem": "a", "answer": 5}`+"\n"+`{"id": 1, "problem": "b", "answer": 6}`)
	for _, data := range [][]string{nil, {"--data", fromZero}} {
		if got := graded(t, append(data, "aime2025", "--responses", responses)...); got.Score != 50 ||
			*got.Samples[0].Score != 1 {
			t.Errorf("%v: got %s", data, asJSON(t, got))
		}
	}
}

func TestGradeARunsSamples(t *testing.T) {
	isolate(t)
	data := sums(t)
	moeval(t, 0, "aime2025", "--ref", servertest.Start(t, solver("openai", "")).URL, "--coder",
		servertest.Start(t, solver("openai", "3")).URL, "--data", data, "--out", "run")
	if got := graded(t, "aime2025", "--responses", "run/samples.jsonl", "--data", data); got.Score != 75 ||
		got.Parts["ref"] != 100 || got.Parts["coder"] != 75 || len(got.Samples) != 32 {
		t.Errorf("got %s", asJSON(t, got))
	}
	again := []string{"grade", "aime2025", "--responses", "run/samples.jsonl", "--data"}
	if warnings := moeval(t, 0, append(again, data)...).stderr; strings.Contains(warnings, "warning") {
		t.Errorf("the run's own data gives %s", warnings)
	}
	// One problem's answer changes, which both models gave four times.
	other := evalstest.File(t, "other.jsonl",
		strings.Replace(string(evalstest.Read(t, data)), `"answer": 1`, `"answer": 5`, 1))
	evalstest.Contains(t, moeval(t, 0, append(again, other)...).stderr, "8 of the 32 responses now score otherwise")
}

func TestGradeLongBenchPredictions(t *testing.T) {
	isolate(t)
	// F1 is 2·1/(2+1) for the first row, and 1 for the second.
	rows := `{"pred": "the red fox", "answers": ["fox"], "all_classes": null, "length": 9}` + "\n" +
		`{"pred": "Hen.", "answers": ["hen"], "all_classes": null, "length": 9}`
	for name, more := range map[string][]string{"qasper.jsonl": nil, "mine.jsonl": {"--task", "qasper"}} {
		evalstest.Must(t, os.WriteFile(name, []byte(rows), 0o644))
		if got := graded(t, append(more, "longbench", "--responses", name)...); got.Task != "qasper" ||
			!strings.HasPrefix(asJSON(t, got.Score), "83.3333") {
			t.Errorf("got %s", asJSON(t, got))
		}
	}
}

func TestAGoldAsAPrintedListAndAGarbledProblem(t *testing.T) {
	isolate(t)
	data := evalstest.File(t, "data.jsonl", `{"id": 1, "problem": "What is 6 times 7?", "answer": "['42']"}`)
	responses := evalstest.File(t, "rows.jsonl", `{"id": 1, "response": "\\boxed{42}"}`)
	if got := graded(t, "aime2025", "--data", data, "--responses", responses); got.Score != 100 {
		t.Errorf("got %s", asJSON(t, got))
	}
	url, fingerprints := servertest.Start(t, servertest.Config{}).URL, map[string]bool{}
	for _, problem := range []string{"Find 2+3.", "Find 2+Z.", "Find 2+3."} {
		content, _ := saved(t, "aime2025", "--ref", url, "--coder", url, "--data",
			evalstest.File(t, "data.jsonl", `{"id": 1, "answer": 5, "problem": "`+problem+`"}`))
		fingerprints[content.Run.Fingerprints.Data[0].Fingerprint] = true
	}
	if len(fingerprints) != 2 {
		t.Errorf("two texts have the fingerprints %v", fingerprints)
	}
}

func TestCodeThatBeginsLikeAChannelsName(t *testing.T) {
	isolate(t)
	rows := evalstest.File(t, "lcc.jsonl",
		`{"pred": "analysisResult = run();", "answers": ["analysisResult = run();"]}`)
	if got := graded(t, "longbench", "--responses", rows); got.Score != 100 {
		t.Errorf("got %s", asJSON(t, got))
	}
}

func TestPredictionsOfSeveralTasksAreAveragedByCategory(t *testing.T) {
	isolate(t)
	// Single-document QA is (100 + 0) / 2 and multi-document QA 0. The mean over rows would be 50.
	got := graded(t, "longbench", "--responses",
		evalstest.File(t, "all.jsonl", `{"dataset": "qasper", "pred": "fox", "answers": ["fox"]}
{"dataset": "qasper", "pred": "hen", "answers": ["hen"]}
{"dataset": "narrativeqa", "pred": "hen", "answers": ["fox"]}
{"dataset": "hotpotqa", "pred": "hen", "answers": ["fox"]}`))
	if got.Task != "longbench" || got.Score != 25 ||
		!maps.Equal(got.Parts, map[string]float64{"qasper": 100, "narrativeqa": 0, "hotpotqa": 0}) {
		t.Errorf("got %s", asJSON(t, got))
	}
}

func TestGradeThinkingThatThePromptOpened(t *testing.T) {
	isolate(t)
	rows := evalstest.File(t, "rows.jsonl", `{"id": 1, "response": "Hm.</think>1"}
{"id": 2, "response": "Hm.</think>2"}
{"id": 3, "response": "Perhaps 3, or", "finish_reason": "repetition"}
{"id": 4, "response": "4"}`)
	printed := moeval(t, 0, "grade", "aime2025", "--responses", rows, "--data", sums(t), "--json")
	if got := decode[results.Grades](t, printed.stdout); got.Score != 75 || got.Samples[2].Extracted != nil {
		t.Errorf("got %s", printed.stdout)
	}
	evalstest.Contains(t, printed.stderr, "1 of the 4 responses lack the tag")
}
