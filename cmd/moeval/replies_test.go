package main

import (
	"maps"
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

func TestAServedRefRepliesAndResumes(t *testing.T) {
	isolate(t)
	models, err := engine.Open(t.Context(), "demo", nil, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()
	var failing atomic.Bool
	var asked atomic.Int32
	config := servertest.Serving("vllm", models, 0)
	config.Intercept = func(w http.ResponseWriter, call servertest.Call) bool {
		if call.Generates() && call.Prompt == "Name a bird." {
			asked.Add(1)
		}
		refuses := failing.Load() && call.Generates() && call.Prompt == "Why?"
		if refuses {
			http.Error(w, "out of order", http.StatusInternalServerError)
		}
		return refuses
	}
	url := servertest.Start(t, config).URL
	data := evalstest.File(t, "prompts.csv", "prompt\nWhen?\nName a bird.\nWhy?\n")
	arguments := []string{
		"kld", "--ref", url, "--coder", "demo", "--data", data, "--mode", "generate", "--retries", "0", "--out", "run",
	}
	failing.Store(true)
	evalstest.Contains(t, moeval(t, 1, arguments...).stderr, "gave no reply to prompt 3", "out of order")
	failing.Store(false)
	evalstest.Contains(t, moeval(t, 0, arguments...).stderr, "2 of its 3 responses saved")
	content, err := results.Read("run")
	evalstest.Must(t, err)
	if block := content.Document.KLD; asked.Load() != 1 || !block.LowerBound || len(content.Samples) != 3 {
		t.Errorf("a prompt was sent %d times, for %+v", asked.Load(), block)
	}

	tools := evalstest.File(t, "tools.jsonl", `{"tools": [{"name": "f"}], "messages": `+
		`[{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"}]}`)
	served := []string{"kld", "--ref", url, "--data", tools}
	evalstest.Contains(t, moeval(t, 1, append(served, "--coder", url)...).stderr, url, "relied on to render tools")
	evalstest.Contains(t, moeval(t, 1, append(served, "--coder", "demo", "--mode", "generate")...).stderr,
		url, "hands back tool calls parsed")
}

func TestDataMustSuitKLDsMode(t *testing.T) {
	isolate(t)
	for _, c := range []struct {
		status               int
		content, flags, want string
	}{
		{1, `{"prompt": "a"}`, "", "kld --mode generate has the ref write"},
		{1, `{"messages": [{"role": "user", "content": "a"}]}`, "--limit 1", "kld --mode generate has the ref write"},
		{1, "Some prose.", "--mode generate", "is plain text, which has no prompts"},
		{1, `{"prompt": "a"}` + "\n" + `{"text": "a"}`, "--mode generate", "row 2: it is a text"},
		{1, `{"messages": [{"role": "assistant", "content": "a"}]}`, "--mode generate", "no message by the user"},
		{2, "a", "--max-tokens 3", "add --mode generate"},
		{2, "a", "--mode generate --protocol llama.cpp", "leave one out"},
	} {
		data := evalstest.File(t, "a.txt", c.content)
		arguments := []string{"kld", "--ref", "demo", "--coder", "demo", "--data", data}
		evalstest.Contains(t, moeval(t, c.status, append(arguments, strings.Fields(c.flags)...)...).stderr, c.want)
	}
	nothingWritten(t)
}

// An unfinished run resumes only under the settings that it recorded.
func TestKLDRecordsNoGenerationUnlessItGenerates(t *testing.T) {
	moeval(t, 0, isolate(t)("--mode", "probe", "--shard", "0/2", "--out", "run")...)
	record := decode[results.Run](t, readText(t, filepath.Join("run", results.RunFile)))
	want := strings.Fields("coder ctx data fail-if limit memory out precision protocol ref seed shard threads tiers")
	if got := slices.Sorted(maps.Keys(record.Settings)); !slices.Equal(got, want) {
		t.Errorf("run.json has %v, want %v", got, want)
	}
}
