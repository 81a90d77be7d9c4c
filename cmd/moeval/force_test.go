package main

import (
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

// filesIn gives the content of every file under a folder, by its path there.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	evalstest.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = readText(t, dir, name)
		}
		return err
	}))
	return files
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	evalstest.Must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	evalstest.Must(t, os.WriteFile(path, []byte(text), 0o666))
}

// shardInto is the quickest command that replaces a run. It writes result.json, run.json and shard.bin.
func shardInto(dir string) []string {
	return onDemo("kld", "quant:Q4_0", "--limit", "1", "--ctx", "8", "--shard", "0/1", "--out", dir, "--force")
}

func TestEveryCommandListsItsFilesAndKeepsItsInputs(t *testing.T) {
	isolate(t)
	writeText(t, "plan.json", `{"model": "org/name"}`)
	const small = " --ref demo --limit 1 --ctx 16"
	for _, c := range []struct{ dir, writes, reads string }{
		{"generated", "aime2025 --ref demo --coder quant:Q4_0 --data sample --limit 1 " +
			"--mode generate --samples 1 --max-tokens 2",
			"grade aime2025 --data sample --responses generated/samples.jsonl"},
		{"graded", "grade aime2025 --data sample --responses generated/samples.jsonl",
			"kld --coder quant:Q4_0 --data notes=graded/report.md" + small},
		{"experts", "experts --ref demo --limit 2 --ctx 16", "kld --coder prune:8 --profile experts" + small},
		{"sweep", "prune --keep 8 --device m5_air --rubric none --calibration-limit 1" + small,
			"prune --keep 8 --device m5_air --rubric none --calibration sweep/tables/../tables/pruning.md" + small},
		{"planned", "campaign plan.json --dry-run", "campaign planned/manifest.json --dry-run"},
		{"compared", "compare graded", "experts --data compared/report.html" + small},
	} {
		moeval(t, 0, append(strings.Fields(c.writes), "--out", c.dir)...)
		before := filesIn(t, c.dir)
		var listed []string
		for _, file := range decode[results.Run](t, before["run.json"]).Files {
			listed = append(listed, file.Path)
		}
		if found := slices.Sorted(maps.Keys(before)); !slices.Equal(slices.Sorted(slices.Values(listed)), found) {
			t.Errorf("%s lists %q, and holds %q", c.dir, listed, found)
		}
		told := moeval(t, statusError, append(strings.Fields(c.reads), "--out", c.dir, "--force")...).stderr
		evalstest.Contains(t, told, "this command reads")
		if !maps.Equal(before, filesIn(t, c.dir)) {
			t.Errorf("%s changed %s", c.reads, c.dir)
		}
	}
}

func TestARunThatFailsLeavesTheOneThatItWasToReplace(t *testing.T) {
	ref := modeltest.Oracle(t, "mixtral", "ref")
	data := modeltest.Oracle(t, "mixtral", "data.jsonl")
	broken := modeltest.Folder(t, "mixtral")
	norm := broken.Values("model.norm.weight")
	norm[0] = float32(math.NaN())
	broken.SetValues("model.norm.weight", norm)
	isolate(t)
	usual := []string{"kld", "--ref", ref, "--data", data, "--limit", "1", "--ctx", "8", "--out", "run", "--force"}
	t.Setenv(saveVariable, "0")
	moeval(t, 0, append(usual, "--coder", ref)...)
	before := filesIn(t, "run")
	evalstest.Contains(t, moeval(t, statusError, append(usual, "--coder", broken.Write())...).stderr,
		"NaN", "still there, whole")
	if !maps.Equal(before, filesIn(t, "run")) {
		t.Error("the earlier run has changed")
	}
}

// The first release's folders list no files.
func TestForceOnFoldersOfVersion1(t *testing.T) {
	root := testenv.Root(t)
	isolate(t)
	for sample, mine := range map[string][]string{
		"cmd/moeval/testdata/version-1/comparison": {
			"tokens.parquet", "samples.jsonl", "journal.jsonl", "plots/mean-kld.png", "plots/kld-size.svg",
			"tables/ranking.csv", "tables/ranking.md", "logs/1-e2e.log",
		},
		"cmd/moeval/testdata/version-1/experts/0":  {"profile.json", "report.md"},
		"cmd/moeval/testdata/version-1/unfinished": {"journal.jsonl", "tokens.parquet", "report.html"},
		"results/testdata/version-1":               {"samples.jsonl", "report.md", "plots/kld-distribution.png"},
		"results/testdata/version-1-generate":      {"manifest.json", "junit.xml", "exchanges.jsonl"},
	} {
		dir := t.TempDir()
		evalstest.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, sample))))
		want := map[string]string{}
		for _, name := range mine {
			want[name] = "mine"
			writeText(t, filepath.Join(dir, name), "mine")
		}
		for name, text := range filesIn(t, dir) {
			if strings.HasPrefix(filepath.Base(name), "grades.") {
				copied := strings.Replace(name, "grades", "my-grades", 1)
				want[copied] = text
				writeText(t, filepath.Join(dir, copied), text)
			}
		}
		moeval(t, 0, shardInto(dir)...)
		got := filesIn(t, dir)
		for _, name := range []string{"result.json", "run.json", "shard.bin"} {
			delete(got, name)
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: left %q, want %q", sample, slices.Sorted(maps.Keys(got)), mine)
		}
	}
}
