package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

// sums writes four problems, whose answers are 1 to 4.
func sums(t *testing.T) string {
	var rows string
	for number := 1; number <= 4; number++ {
		rows += fmt.Sprintf(`{"id": %d, "problem": "Find 0+%[1]d", "answer": %[1]d}`+"\n", number)
	}
	return evalstest.File(t, "sums.jsonl", rows)
}

func asksSum(call servertest.Call) bool {
	return call.Generates() && strings.Contains(call.Prompt, "Find 0+")
}

// solver answers the sums, but gets one of them wrong.
func solver(dialect, wrong string) servertest.Config {
	return servertest.Config{Dialect: dialect, Reply: func(call servertest.Call) servertest.Reply {
		_, answer, _ := strings.Cut(call.Prompt, "0+")
		if answer == wrong {
			answer = "9"
		}
		return servertest.Reply{Text: `\boxed{` + answer + "}"}
	}}
}

func TestServersOfEveryDialect(t *testing.T) {
	isolate(t)
	const key = "sk-not-to-be-saved"
	t.Setenv("MOEVAL_API_KEY", key)
	for _, dialect := range servertest.Dialects {
		ref, coder := solver(dialect, ""), solver(dialect, "2")
		ref.Key, coder.Key = key, key
		coder.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
			return asksSum(call) && strings.HasSuffix(call.Prompt, "4") &&
				servertest.Fail(w, http.StatusInternalServerError, "no luck with "+key)
		}
		printed := moeval(t, 0, "aime2025", "--ref", servertest.Start(t, ref).URL, "--coder",
			servertest.Start(t, coder).URL,
			"--data", sums(t), "--samples", "1", "--retries", "1", "--out", dialect)
		content, err := results.Read(dialect)
		evalstest.Must(t, err)
		block := content.Document.AIME
		if block.Mode != "generate" || block.Divergence != nil || block.Generation.FailedCoder != 1 ||
			*block.Task.Ref != 100 ||
			block.AIME.AccuracyCoder != "2/3 (66.67%)" || block.Flips.RightToWrong != 1 {
			t.Errorf("%s: got %s", dialect, asJSON(t, block))
		}
		evalstest.Contains(t, printed.stderr, "1 of the 4 requests", "divergence is not measured")
		evalstest.Contains(t, asJSON(t, content.Run.Settings), `"retries":1`, `"concurrency":8`,
			`"request-timeout":3600`)
		evalstest.Must(t, filepath.WalkDir(dialect, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() &&
				strings.Contains(string(evalstest.Read(t, path))+printed.stdout+printed.stderr, key) {
				t.Errorf("the key is in %s, or was printed", path)
			}
			return err
		}))
	}
}

func TestAnInterruptedRunResumes(t *testing.T) {
	isolate(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	config := solver("vllm", "")
	config.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		switch {
		case ctx.Err() != nil || !asksSum(call):
			return false
		case strings.HasSuffix(call.Prompt, "4"):
			interrupt()
			return servertest.Hang(call)
		}
		return strings.HasSuffix(call.Prompt, "1") && servertest.Fail(w, http.StatusBadRequest, "not now")
	}
	ref, coder := servertest.Start(t, solver("vllm", "")), servertest.Start(t, config)
	arguments := []string{
		"aime2025", "--ref", ref.URL, "--coder", coder.URL, "--data", sums(t), "--samples", "1", "--concurrency", "1",
		"--out", "run",
	}
	var stdout, stderr bytes.Buffer
	if status := run(ctx, arguments, &stdout, &stderr); status != 130 {
		t.Fatalf("status %d\n%s", status, &stderr)
	}
	evalstest.Contains(t, stderr.String(), "progress is saved", "resumes the run in run")
	evalstest.Contains(t, moeval(t, 1, append(arguments, "--temperature", "1")...).stderr, "differs", "temperature")

	before := len(coder.Calls(asksSum))
	evalstest.Contains(t, moeval(t, 0, append(arguments, "--request-timeout", "90")...).stderr, "unfinished",
		"resumes with")
	var again string
	for _, call := range coder.Calls(asksSum)[before:] {
		again += call.Prompt[len(call.Prompt)-1:]
	}
	content, err := results.Read("run")
	evalstest.Must(t, err)
	// The third response may have been on its way to the journal when the run was interrupted.
	if again != "14" && again != "134" || len(ref.Calls(asksSum)) != 4 || content.Document.AIME.AIME.CorrectCoder != 4 {
		t.Errorf("asked the coder again for %q and the ref %d times; got %+v",
			again, len(ref.Calls(asksSum)), content.Document.AIME.AIME)
	}
}

func TestTheRefGeneratesOnceWithTheCodersSeeds(t *testing.T) {
	isolate(t)
	var down atomic.Bool
	config := solver("vllm", "1")
	config.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		return down.Load() && asksSum(call) && servertest.Fail(w, http.StatusBadRequest, "out of order")
	}
	ref := servertest.Start(t, solver("vllm", ""))
	first := servertest.Start(t, solver("vllm", ""))
	second := servertest.Start(t, config)
	arguments := []string{
		"aime2025", "--ref", ref.URL, "--coder", first.URL, "--coder", second.URL, "--data", sums(t), "--samples", "2",
		"--out", "run",
	}
	down.Store(true)
	evalstest.Contains(t, moeval(t, 1, arguments...).stderr, "all 8 requests", "out of order")
	down.Store(false)
	evalstest.Contains(t, moeval(t, 3, append(arguments, "--fail-if", "delta_score<0")...).stderr, "16 of its 24",
		second.URL+": ", "-25")

	seeds := func(mock *servertest.Mock) (all []string) {
		for _, call := range mock.Calls(asksSum) {
			all = append(all, fmt.Sprint(call.JSON["seed"], call.Prompt[len(call.Prompt)-3:]))
		}
		slices.Sort(all)
		return all
	}
	if got := seeds(ref); len(got) != 8 || !slices.Equal(got, seeds(first)) || len(slices.Compact(got)) != 8 {
		t.Errorf("the ref had the seeds %v, and a coder %v", seeds(ref), seeds(first))
	}
}

func TestThinkingThatThePromptOpened(t *testing.T) {
	isolate(t)
	replies := map[string]servertest.Reply{
		"1": {Text: `\boxed{9}</think>\boxed{1}`}, "2": {Text: `\boxed{2}, but wait` + strings.Repeat(", wait", 20)},
		"3": {Reasoning: `\boxed{9}`, Text: `\boxed{3}`}, "4": {Text: `\boxed{4}`},
	}
	url := servertest.Start(t, servertest.Config{Dialect: "vllm", Reply: func(call servertest.Call) servertest.Reply {
		return replies[call.Prompt[len(call.Prompt)-1:]]
	}}).URL
	content, _ := saved(t, "aime2025", "--ref", url, "--coder", url, "--data", sums(t), "--samples", "1", "--thinking",
		"on", "--max-tokens", "40")
	for _, sample := range content.Samples {
		if strings.HasPrefix(*sample.Response, "<think>") != (sample.ID <= "2") ||
			(*sample.Score == 1) != (sample.ID != "2") {
			t.Errorf("got %s", asJSON(t, sample))
		}
	}
}

func TestThinkingThatAHiddenTemplateOpened(t *testing.T) {
	isolate(t)
	for _, dialect := range []string{"openai", "sglang"} {
		url := servertest.Start(t,
			servertest.Config{Dialect: dialect, Reply: func(call servertest.Call) servertest.Reply {
				if _, answer, _ := strings.Cut(call.Prompt, "0+"); answer != "2" {
					return servertest.Reply{Text: `Hm.</think>\boxed{` + answer + "}"}
				}
				return servertest.Reply{Text: `\boxed{2}` + strings.Repeat(", wait", 20)}
			}}).URL
		content, _ := saved(t, "aime2025", "--ref", url, "--coder", url, "--data", sums(t), "--samples", "1",
			"--max-tokens", "40")
		for _, sample := range content.Samples {
			if (*sample.Score == 1) != (sample.ID != "2") {
				t.Errorf("%s: got %s", dialect, asJSON(t, sample))
			}
		}
	}
}

func TestALongPromptLosesItsMiddle(t *testing.T) {
	isolate(t)
	mock := servertest.Start(t, servertest.Config{Dialect: "vllm", Context: 400})
	data := evalstest.File(t, "long.jsonl", `{"problem": "First `+strings.Repeat("é ", 500)+`last.", "answer": 1}`)
	content, printed := saved(t, "aime2025", "--ref", mock.URL, "--coder", mock.URL, "--data", data, "--samples", "1",
		"--max-tokens", "100")
	calls := mock.Calls(servertest.Call.Generates)
	sent := calls[len(calls)-1]
	if tokens := *content.Samples[0].PromptTokens; tokens > 400-25-100 || tokens < 260 ||
		!content.Document.AIMEProblems[0].Truncated || fmt.Sprint(sent.JSON["max_tokens"]) != "100" {
		t.Errorf("sent %d tokens: %v", tokens, sent.JSON)
	}
	evalstest.Contains(t, sent.Prompt, "First é", "é last.")
	evalstest.Contains(t, printed.stderr, "lost their middle")
}

func TestDivergenceThroughAServer(t *testing.T) {
	isolate(t)
	models, err := engine.Open(t.Context(), "demo", []string{"quant:Q4_0"}, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, models.Close()) })
	url := servertest.Start(t, servertest.Serving("vllm", models, 1)).URL
	for _, usual := range [][]string{{"kld", "--ctx", "40"},
		{"aime2025", "--mode", "generate", "--samples", "1", "--max-tokens", "12"}} {
		more := slices.Concat(usual[1:], []string{"--limit", "2", "--precision", "exact"})
		local, _ := saved(t, onDemo(usual[0], "quant:Q4_0", more...)...)
		served, printed := saved(t, onDemo(usual[0], url, more...)...)
		got, want := served.Document.Blocks()[0], local.Document.Blocks()[0]
		if !got.LowerBound || got.TopK != 20 || got.MeanKLD > want.MeanKLD || got.MeanKLD < want.MeanKLD/2 ||
			got.Top1 != want.Top1 || got.ScoredTokens != want.ScoredTokens {
			t.Errorf("%s: through the server %+v, locally %+v", usual[0], got.Divergence, want.Divergence)
		}
		evalstest.Contains(t, printed.stdout, "lower bound")
	}
	nothingWritten(t)
	mute := servertest.Start(t, servertest.Config{Dialect: "llama-server"}).URL
	evalstest.Contains(t, moeval(t, 1, onDemo("kld", mute)...).stderr, mute, "no log-probabilities")
	nothingWritten(t)
}
