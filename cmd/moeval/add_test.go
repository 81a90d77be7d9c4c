package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
)

func TestAddGivesTheBitsOfARunOfAll(t *testing.T) {
	kld := inLadder(t)
	moeval(t, 0, kld("--coder", "q", "--limit", "2", "--out", "all")...)
	moeval(t, 0, kld("--coder", "q/tiny-Q4_0.gguf", "--limit", "2", "--out", "out")...)
	first := evalstest.Read(t, "out/result.json")

	// From elsewhere, the recorded paths lead nowhere.
	t.Chdir("q")
	run := moeval(t, 0, "add", "../out", ".")
	t.Chdir("..")
	evalstest.Contains(t, run.stderr, "already measured, and not run again: ./tiny-Q4_0.gguf")
	evalstest.Contains(t, run.stdout, "Q8_0", "Q4_0")
	sameTokens(t, "out/tiny-Q4_0", "all/tiny-Q4_0")
	sameTokens(t, "out/tiny-Q8_0-00001-of-00002", "all/tiny-Q8_0-00001-of-00002")
	if !slices.Equal(first, evalstest.Read(t, "out/tiny-Q4_0/result.json")) {
		t.Error("the first coder's result has changed")
	}
	listing := func(dir string) []string {
		names, _ := filepath.Glob(dir + "/*")
		return strings.Fields(strings.ReplaceAll(strings.Join(names, " "), dir, ""))
	}
	if got, want := listing("out"), listing("all"); !slices.Equal(got, want) {
		t.Errorf("the folder holds %v, want %v", got, want)
	}

	moeval(t, 0, "add", "out", "q/tiny-Q4_0.gguf")
	evalstest.Must(t, os.RemoveAll("out/tiny-Q8_0-00001-of-00002"))
	added := decode[results.Document](t, moeval(t, 0, "add", "out", "mine=quant:Q2_0", "--json").stdout)
	hasLabels(t, "out", "Q4_0", "mine")
	if added.ModelName != "mine" {
		t.Errorf("the name is %q", added.ModelName)
	}
	evalstest.Contains(t, moeval(t, statusUsage, "add", "out", "mine=quant:Q8_0").stderr, "another coder named")
	evalstest.Contains(t, moeval(t, statusError, "add", "all/tiny-Q4_0", "quant:Q8_0").stderr, "of a larger run")

	// All that was added is still the run's own.
	moeval(t, 0, kld("--coder", "quant:Q8_0", "--limit", "1", "--out", "out", "--force")...)
	if exists("out/mine") || exists("out/tiny-Q4_0") {
		t.Errorf("--force left %v", listing("out"))
	}
}

func TestAddSaysWhatHasMovedOrChanged(t *testing.T) {
	edited := modeltest.GGUF(t, "llama")
	values := edited.Values("blk.1.ffn_down.weight")
	values[len(values)/2+7]++
	edited.SetValues("blk.1.ffn_down.weight", values)
	otherRef := edited.Write()
	kld := inLadder(t)
	moeval(t, 0, kld("--coder", "q/tiny-Q4_0.gguf", "--ref-cache", "cache", "--out", "out")...)
	add := func(status int, more ...string) string {
		return moeval(t, status, append([]string{"add", "out", "quant:Q8_0"}, more...)...).stderr
	}
	evalstest.Contains(t, add(statusError, "--ref", otherRef), "the ref", "has changed")
	evalstest.Must(t, os.Rename("q/tiny-BF16.gguf", "moved.gguf"))
	evalstest.Contains(t, add(statusError), "q/tiny-BF16.gguf, has moved", "--ref")
	evalstest.Must(t, os.Rename("text.txt", "moved.txt"))
	evalstest.Contains(t, add(statusError, "--ref", "moved.gguf"), "text.txt, has moved", "--data")
	put(t, "text.txt", []byte("Another text, which is long enough for a window."))
	evalstest.Contains(t, add(statusError, "--ref", "moved.gguf"), "the data has changed")

	moved := []string{"--ref", "moved.gguf", "--data", "moved.txt"}
	put(t, "out/report.md", []byte("my own words"))
	evalstest.Contains(t, add(statusError, moved...), "report.md has been changed")
	evalstest.Must(t, os.Remove("out/report.md"))
	evalstest.Contains(t, add(0, moved...), "the ref's outputs are read from cache")

	// The new places are remembered, and a file that was made anew is another coder.
	put(t, "q/tiny-Q4_0.gguf", evalstest.Read(t, otherRef))
	moeval(t, 0, "add", "out", "q/tiny-Q4_0.gguf")
	if entries := entriesIn(t, "out"); len(entries) != 3 {
		t.Errorf("%d coders are ranked", len(entries))
	}
}

func TestAddReplaysEachCommandsSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "prompts.jsonl", []byte(`{"prompt": "When does the ferry leave?"}`))
	for _, line := range []string{
		"layers --layers 1,3 --attribute --ctx 32 --tiers 10,20 --precision fast",
		"kld --mode generate --max-tokens 4 --data prompts.jsonl",
		"suite --data sample --seed 7",
		"aime2025 --data sample --mode generate --max-tokens 4 --samples 2 --temperature 0.7 --stop ab",
		"longbench --data sample --max-tokens 4 --ctx 128",
	} {
		arguments := append(strings.Fields(line), "--ref", "demo", "--limit", "1")
		dir := arguments[0]
		moeval(t, 0, append(arguments, "--coder", "quant:Q4_0", "--out", dir)...)
		moeval(t, 0, "add", dir, "again=quant:Q4_0")
		sameTokens(t, dir+"/again", dir+"/quant-Q4_0")
		settings := func(coder string) map[string]any {
			run, err := results.Read(filepath.Join(dir, coder))
			evalstest.Must(t, err)
			delete(run.Run.Settings, results.SettingNames)
			return run.Run.Settings
		}
		if got, want := settings("again"), settings("quant-Q4_0"); !sameJSON(got, want) {
			t.Errorf("%s is replayed with %v, want %v", dir, got, want)
		}
	}
	moeval(t, 0, "experts", "--ref", "demo", "--limit", "1", "--ctx", "32", "--out", "experts")
	evalstest.Contains(t, moeval(t, statusError, "add", "experts", "quant:Q4_0").stderr, "no coders to add to")
	evalstest.Contains(t, moeval(t, statusError, "add", ".", "quant:Q4_0").stderr, "holds no run")
}

// A merged run does not record what was typed, and the first release had other defaults.
func TestAddJoinsAMergedRunOfTheFirstRelease(t *testing.T) {
	shards, _ := filepath.Abs(filepath.Join("testdata", "version-1", "generate"))
	t.Chdir(t.TempDir())
	moeval(t, 0, "merge", shards+"/0", shards+"/1", "--out", "out")
	moeval(t, 0, "add", "out", "mine=quant:Q5_0")
	isAdded := func(entry compare.Entry) bool { return entry.Label == "mine" }
	if entries := entriesIn(t, "out"); len(entries) < 2 || !slices.ContainsFunc(entries, isAdded) {
		t.Errorf("got %v", entries)
	}
}

func TestAddTakesAnotherPublishersFileOfTheSameWeights(t *testing.T) {
	kld := inLadder(t)
	for _, publisher := range []string{"ann", "bob"} {
		put(t, publisher+"/tiny-Q4_0.gguf", evalstest.Read(t, "q/tiny-Q4_0.gguf"))
	}
	moeval(t, 0, kld("--coder", "ann/*", "--limit", "1", "--ref-cache", "cache", "--out", "out")...)
	evalstest.Contains(t, moeval(t, 0, "add", "out", "bob/*").stdout, "layers are not compared")
	hasLabels(t, "out", "ann Q4_0", "bob Q4_0")

	moeval(t, 0, "add", "out", "bob/*", "--title", "Two alike")
	if printed := moeval(t, 0, "add", "out", "ann/*", "--json").stdout; strings.TrimSpace(printed) != "[]" {
		t.Errorf("no new coder is printed as %s", printed)
	}
	card := readText(t, "out/report.md")
	if !strings.HasPrefix(card, "## Two alike") || strings.Contains(card, "layers") {
		t.Errorf("the card is\n%s", card)
	}
}

func TestAddRefusesACalibrationThatHasChanged(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "rank.txt", []byte("The ferry leaves at noon, and is back before dark."))
	moeval(t, 0, "kld", "--ref", "demo", "--coder", "prune:12", "--calibration", "rank.txt", "--limit", "1",
		"--ctx", "32", "--out", "out")
	put(t, "rank.txt", []byte("def ferry(hour): return hour == 12"))
	evalstest.Contains(t, moeval(t, statusError, "add", "out", "prune:8").stderr, "calibration", "has changed")
}

func TestAddKnowsTheFileThatWasAloneInItsFolder(t *testing.T) {
	kld := inLadder(t)
	put(t, "ann/tiny-Q4_0.gguf", evalstest.Read(t, "q/tiny-Q4_0.gguf"))
	moeval(t, 0, kld("--coder", "ann", "--limit", "1", "--out", "out")...)
	evalstest.Contains(t, moeval(t, 0, "add", "out", "ann/*").stderr, "already measured")
}
