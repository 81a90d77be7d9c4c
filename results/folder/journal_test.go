package folder

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/resultstest"
)

var responses = []Response{
	{Model: 0, Fingerprint: "aa", ID: "1", Text: "two\nlines and half a character \xe6\x95", Tokens: []int32{1, 2},
		Truncated: true},
	{Model: 2, Fingerprint: "cc", ID: "1", Sample: 3, Reasoning: "so", Text: "70", PromptTokens: 5,
		CompletionTokens: 2},
	{Model: 1, ID: "long", Text: strings.Repeat("x", 1<<17)},
}

func offers(t *testing.T, claimed *Claimed, want ...Response) {
	t.Helper()
	got, err := claimed.Saved()
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %d responses, %.200v; want %d, %.200v", len(got), got, len(want), want)
	}
}

func TestJournalSurvivesBeingCutAnywhere(t *testing.T) {
	dir := t.TempDir()
	claimed, path := claim(t, dir, one, false), filepath.Join(dir, "journal.jsonl")
	must(t, claimed.Save(responses[0]))
	must(t, claimed.Save(responses[1]))
	text, err := os.ReadFile(path)
	must(t, err)
	// The second line is whole once it has its closing brace.
	for cut := strings.IndexByte(string(text), '\n'); cut < len(text)-1; cut += 13 {
		must(t, os.WriteFile(path, text[:cut], 0o666))
		claimed = claim(t, dir, one, false)
		offers(t, claimed, responses[0])
		must(t, claimed.Save(responses[2]))
		offers(t, claimed, responses[0], responses[2])
	}
}

func TestJournalLastsUntilTheRunIsFinished(t *testing.T) {
	dir, coders := filepath.Join(t.TempDir(), "run"), []string{"a", "b"}
	claimed := claim(t, dir, coders, false)
	offers(t, claimed)
	must(t, claimed.Save(responses[0]))
	claimed.Release()
	holds(t, dir, "journal.jsonl moeval-progress run.json")

	run := content(t).Run
	run.Settings["ctx"] = 7
	refused(t, dir, run, coders, "the setting ctx")

	claimed = claim(t, dir, coders, false)
	must(t, claimed.Write(0, content(t), nil))
	offers(t, claim(t, dir, coders, false), responses[0])
	must(t, claimed.Write(1, content(t), nil))
	must(t, claimed.Finish())
	holds(t, dir, "a a/result.json a/run.json a/tokens.parquet b b/result.json b/run.json b/tokens.parquet run.json")
}

func TestForceForgetsResponses(t *testing.T) {
	dir := t.TempDir()
	must(t, claim(t, dir, one, false).Save(responses[0]))
	claimed := claim(t, dir, one, true)
	offers(t, claimed)
	in := resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 2, Samples: 1})
	must(t, claimed.Write(0, resultstest.Folder(t, in), nil))
	must(t, claimed.Finish())
	holds(t, dir, "result.json run.json samples.jsonl tokens.parquet")
}
