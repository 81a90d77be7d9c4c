package main

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
)

func onSums(t *testing.T, ref, coder string, more ...string) []string {
	return append([]string{"aime2025", "--ref", ref, "--coder", coder, "--data", sums(t), "--samples", "1"}, more...)
}

// failing is a solver that answers some of the sums with an error.
func failing(t *testing.T, wrong, failed string, status int, message string) string {
	config := solver("vllm", wrong)
	config.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		return asksSum(call) && strings.Contains(failed, call.Prompt[len(call.Prompt)-1:]) &&
			servertest.Fail(w, status, message)
	}
	return servertest.Start(t, config).URL
}

func TestWhatTheServerCannotReadIsWrong(t *testing.T) {
	isolate(t)
	coder := failing(t, "", "23", http.StatusInternalServerError, "Failed to parse input at pos 0: ?")
	content, printed := saved(t, onSums(t, failing(t, "", "", 0, ""), coder)...)
	if block := content.Document.AIME; *block.Task.Coder != 50 || *block.Task.Delta != -50 ||
		block.Generation.FailedCoder != 0 {
		t.Errorf("got %s", asJSON(t, block.Task))
	}
	evalstest.Contains(t, printed.stderr, "2 of the 4 responses", "count as wrong")
}

func TestModelsAreComparedOnCommonProblems(t *testing.T) {
	isolate(t)
	// The first coder's request fails on the one sum that the ref and the second coder get wrong.
	ref, first, second := failing(t, "4", "", 0, ""), failing(t, "1", "4", 400, "no"), failing(t, "4", "", 0, "")
	printed := moeval(t, 0, onSums(t, ref, first, "--coder", second, "--out", "both")...)
	evalstest.Contains(t, printed.stdout, "The ref's accuracy is 100.0", "the 3 problems, of 4")
	group := decode[compare.Comparison](t, readText(t, "both", "result.json")).Groups[0]
	for index, want := range []string{"100.0 100.0 100.0 3", "66.7 100.0 66.7 3"} {
		entry := group.Entries[index]
		score := entry.Scores[0]
		got := fmt.Sprintf("%.1f %.1f %.1f %d", *score.Coder, *score.Ref, *entry.Agreement, score.AnsweredCoder)
		if got != want {
			t.Errorf("%s: the scores, agreement and problems are %s, want %s", entry.Name, got, want)
		}
	}

	moeval(t, 0, onSums(t, ref, first, "--out", "first")...)
	grades := decode[results.Grades](
		t, moeval(t, 0, "grade", "aime2025", "--responses", "first/samples.jsonl", "--data", sums(t), "--json").stdout)
	if grades.Parts["ref"] != 100 || math.Abs(grades.Parts["coder"]-200.0/3) > 1e-9 {
		t.Errorf("graded again: %v", grades.Parts)
	}

	moeval(t, 0, onSums(t, ref, failing(t, "", "123", 400, "no"), "--out", "last")...)
	apart := moeval(t, 0, "compare", "first", "last", "--json")
	if group := decode[compare.Comparison](t, apart.stdout).Groups[0]; group.RankedBy != "" {
		t.Errorf("runs with no problem in common are ranked by %s", group.RankedBy)
	}
}

func TestOtherWeightsUnderTheSameName(t *testing.T) {
	isolate(t)
	var root, swapAfter atomic.Int64
	config := solver("vllm", "")
	config.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		if asksSum(call) && swapAfter.Add(-1) == 0 {
			root.Add(1)
		}
		if call.Path == "/v1/models" {
			fmt.Fprintf(
				w, `{"data": [{"id": "mock", "owned_by": "vllm", "max_model_len": 4096, "root": "/models/%d"}]}`,
				root.Load())
		}
		return call.Path == "/v1/models"
	}
	changing, steady := servertest.Start(t, config).URL, failing(t, "", "", 0, "")
	arguments := onSums(t, changing, steady, "--concurrency", "1")
	in := func(more ...string) []string { return slices.Concat(arguments, more) }

	swapAfter.Store(3)
	evalstest.Contains(t, moeval(t, 1, in("--out", "run")...).stderr, "other weights", "root")
	evalstest.Contains(t, moeval(t, 1, in("--out", "run")...).stderr, "differs")
	moeval(t, 0, in("--out", "other")...)
	moeval(t, 0, in("--out", "1", "--shard", "1/2")...)

	root.Store(0)
	evalstest.Contains(t, moeval(t, 0, in("--out", "run")...).stderr, "2 of its 8 responses saved")
	moeval(t, 0, in("--out", "0", "--shard", "0/2")...)
	evalstest.Contains(t, moeval(t, 1, "merge", "0", "1").stderr, "another run")
	evalstest.Contains(t, moeval(t, 0, "compare", "run", "other").stderr, "another ref")

	// The first release kept only the start of the fingerprint.
	record := readText(t, "other", "run.json")
	whole := decode[results.Run](t, record).Fingerprints.Ref
	start, _, _ := strings.Cut(whole, "-")
	evalstest.Must(t, os.WriteFile("other/run.json", []byte(strings.ReplaceAll(record, whole, start)), 0o644))
	if told := moeval(t, 0, "compare", "run", "other").stderr; strings.Contains(told, "cannot be ranked") {
		t.Error(told)
	}

	// A change after the ref's last response spoils nothing, and is still told.
	late := solver("vllm", "")
	late.Intercept = func(_ http.ResponseWriter, call servertest.Call) bool {
		if asksSum(call) {
			root.Store(7)
		}
		return false
	}
	evalstest.Contains(t, moeval(t, 0, onSums(t, changing, servertest.Start(t, late).URL)...).stderr, "other weights")
}

func demoServed(t *testing.T, dialect string) servertest.Config {
	models, err := engine.Open(t.Context(), "demo", []string{"quant:Q4_0"}, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, models.Close()) })
	return servertest.Serving(dialect, models, 1)
}

func TestAFailedPassKeepsTheScores(t *testing.T) {
	isolate(t)
	var longest atomic.Int64
	var crashes atomic.Bool
	config := demoServed(t, "vllm")
	config.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		ids, _ := call.JSON["prompt"].([]any)
		longest.Store(max(longest.Load(), int64(len(ids))))
		return crashes.Load() && len(ids) > 10 && servertest.Fail(w, http.StatusInternalServerError, "EngineDeadError")
	}
	url := servertest.Start(t, config).URL
	arguments := []string{
		"aime2025", "--ref", "demo", "--coder", url, "--data", sums(t), "--samples", "1", "--max-tokens", "12",
		"--concurrency", "1",
	}
	in := func(more ...string) []string { return slices.Concat(arguments, more) }

	whole, _ := saved(t, arguments...)
	prompt := *whole.Samples[0].PromptTokens
	longest.Store(0)
	bounded, _ := saved(t, in("--logprobs-ctx", fmt.Sprint(prompt+3))...)
	if got := bounded.Document.AIME.ScoredTokens; got != 4*3 || longest.Load() != int64(prompt+3) {
		t.Errorf("scored %d tokens, in sequences of up to %d", got, longest.Load())
	}
	evalstest.Warned(t, bounded, "only the first")
	none, _ := saved(t, in("--logprobs-ctx", fmt.Sprint(prompt))...)
	evalstest.Warned(t, none, "divergence is not measured")

	moeval(t, 0, in("--shard", "0/2", "--out", "0")...)
	crashes.Store(true)
	moeval(t, 0, in("--shard", "1/2", "--out", "1")...)
	merged, _ := saved(t, "merge", "0", "1")
	crashed, _ := saved(t, arguments...)
	for _, content := range []results.Folder{merged, crashed} {
		evalstest.Warned(t, content, "EngineDeadError")
		if block := content.Document.AIME; block.Divergence != nil ||
			asJSON(t, block.Task) != asJSON(t, whole.Document.AIME.Task) {
			t.Errorf("got %s", asJSON(t, block))
		}
	}
}

func TestTheDefaultWindowFitsTheServer(t *testing.T) {
	isolate(t)
	for dialect, want := range map[string]string{"vllm": "63", "sglang": "57"} {
		config := demoServed(t, dialect)
		config.Context = 64
		text := evalstest.File(t, "text.txt", strings.Repeat("The river runs past the mill. ", 30))
		content, _ := saved(
			t, "kld", "--ref", "demo", "--coder", servertest.Start(t, config).URL, "--data", text, "--limit", "2")
		if got := fmt.Sprint(content.Run.Settings["ctx"]); got != want {
			t.Errorf("%s: the window has %s tokens, want %s", dialect, got, want)
		}
	}
}

func TestAServerCutsAPromptBetweenCharacters(t *testing.T) {
	isolate(t)
	evalstest.Must(t, os.WriteFile("dataset2prompt.json", []byte(`{"qasper": "{context}"}`), 0o644))
	rows := evalstest.File(
		t, "qasper.jsonl", `{"context": "Ωραία μέρα `+strings.Repeat("και ", 300)+`τέλος 終", "answers": ["a"]}`)
	mock := servertest.Start(t, servertest.Config{Dialect: "llama-server", Context: 300})
	saved(t, "longbench", "--ref", mock.URL, "--coder", mock.URL, "--data", rows, "--prompts", ".")
	calls := mock.Calls(servertest.Call.Generates)
	evalstest.Contains(t, calls[len(calls)-1].Prompt, "Ωραία μέρα και", "και τέλος 終")
	if requests := len(mock.Calls(nil)); requests > 60 {
		t.Errorf("it took %d requests", requests)
	}
}

func TestSeveralEditionsOfLongBench(t *testing.T) {
	isolate(t)
	evalstest.Must(
		t, os.WriteFile("dataset2prompt.json", []byte(`{"qasper": "{context}", "hotpotqa": "{context}"}`), 0o644))
	evalstest.Must(t, os.WriteFile("0shot.txt", []byte("$DOC$ $Q$ $C_A$ $C_B$ $C_C$ $C_D$"), 0o644))
	v1 := evalstest.File(t, "v1.jsonl", `{"_id": "a", "dataset": "qasper", "context": "red", "answers": ["red"]}
{"_id": "b", "dataset": "hotpotqa", "context": "blue", "answers": ["blue"]}`)
	const question = `{"_id": "%s", "context": "%s", "question": "?", ` +
		`"choice_A": "w", "choice_B": "x", "choice_C": "y", "choice_D": "z", ` +
		`"answer": "%s", "difficulty": "easy", "length": "short"}` + "\n"
	var rows string
	for index, answer := range []string{"A", "B", "B", "B"} {
		rows += fmt.Sprintf(question, fmt.Sprint("q", index), answer, answer)
	}
	data := []string{"--data", v1, "--data", evalstest.File(t, "v2.jsonl", rows), "--task", "qasper,hotpotqa,v2"}
	model := func(letter func(prompt string) string) string {
		return servertest.Start(t, servertest.Config{Reply: func(call servertest.Call) servertest.Reply {
			if !strings.Contains(call.Prompt, "?") {
				return servertest.Reply{Text: call.Prompt}
			}
			return servertest.Reply{Text: "The correct answer is (" + letter(call.Prompt) + ")"}
		}}).URL
	}
	ref, coder := model(func(prompt string) string { return prompt[:1] }), model(func(string) string { return "A" })
	printed := moeval(
		t, 0,
		slices.Concat([]string{"longbench", "--ref", ref, "--coder", coder, "--prompts", ".", "--out", "run"}, data)...)
	content, err := results.Read("run")
	evalstest.Must(t, err)

	// The coder scores 100 on v1 and 25 on v2.
	show := func(scores ...results.Score) (text string) {
		for _, score := range scores {
			text += fmt.Sprintf("%s %v (%d); ", score.Name, *score.Coder, score.Problems)
		}
		return text
	}
	task := content.Document.LongBench.Task
	got := show(task.Score) + show(task.Headlines...)
	if got != " 62.5 (6); v1 100 (2); v1 english 100 (2); v2 25 (4); mean of editions 62.5 (6); " {
		t.Errorf("got %s", got)
	}
	evalstest.Contains(t, printed.stdout, "6 problems", "62.5", "greedy or temperature 0.1")
	for page, coder := range map[string]string{"report.md": "tested model", "report.html": "coder"} {
		evalstest.Contains(t, readText(t, "run", page), "On 6 problems", "edition v2, the "+coder+" scores 25.0",
			"edition v1, the "+coder+" scores 100.0")
	}
	if strings.Contains(readText(t, "run", "report.md"), "--temperature") {
		t.Error("the card's command gives every task the temperature of v2")
	}
	compared := decode[compare.Comparison](t, moeval(t, 0, "compare", "run", "--json").stdout).Groups[0].Entries[0]
	evalstest.Contains(t, show(compared.Scores...), "overall 62.5 (6); v1 100 (2); ", "v2 25 (4)")
	grades := decode[results.Grades](
		t,
		moeval(
			t, 0,
			slices.Concat(
				[]string{"grade", "longbench", "--responses", "run/samples.jsonl", "--json"}, data)...).stdout,
	)
	if grades.Score != 62.5 || grades.Parts["v1"] != 100 || grades.Parts["v2"] != 25 {
		t.Errorf("graded again: %v, %v", grades.Score, grades.Parts)
	}
}

func TestALimitThatEndsWithinTheThinkingGivesNoScore(t *testing.T) {
	isolate(t)
	thinker := servertest.Start(t,
		servertest.Config{Dialect: "vllm", Intercept: func(w http.ResponseWriter, call servertest.Call) bool {
			if !strings.HasSuffix(call.URL.Path, "/chat/completions") {
				return false
			}
			_, err := fmt.Fprint(w, `{"choices": [{"message": {"content": "<think>Well"}, "finish_reason": "length"}]}`)
			return err == nil
		}}).URL
	arguments := []string{"longbench", "--ref", thinker, "--coder", thinker, "--data", "sample", "--task", "hotpotqa"}
	evalstest.Contains(t, moeval(t, statusError, arguments...).stderr, "no room for that", "--thinking off")
	content, _ := saved(t, append(arguments, "--max-tokens", "8")...)
	evalstest.Contains(t, strings.Join(content.Document.Caveats, "\n"), "ended within their thinking")
}
