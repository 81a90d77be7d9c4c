package main

import (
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
	"github.com/moeval/moeval/results/compare"
)

// publishedFiles is a repository of quants as publishers lay them out. Its companions are no readable files.
func publishedFiles(t *testing.T) map[string][]byte {
	quantised := func(format string) *modeltest.Model {
		model := modeltest.GGUF(t, "llama")
		model.EncodeMatrices(format)
		return model
	}
	shards := quantised("Q8_0").WriteSplitGGUF(2, false)
	return map[string][]byte{
		"tiny-BF16.gguf":                     evalstest.Read(t, modeltest.Oracle(t, "llama", "ref.gguf")),
		"tiny-Q4_0.gguf":                     evalstest.Read(t, quantised("Q4_0").Write()),
		"Q8_0/tiny-Q8_0-00001-of-00002.gguf": evalstest.Read(t, shards[0]),
		"Q8_0/tiny-Q8_0-00002-of-00002.gguf": evalstest.Read(t, shards[1]),
		"tiny-imatrix.gguf":                  {1}, "mmproj-F16.gguf": {2}, "mtp-tiny-Q8_0.gguf": {3}, "README.md": {4},
	}
}

func put(t *testing.T, path string, content []byte) {
	evalstest.Must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	evalstest.Must(t, os.WriteFile(path, content, 0o666))
}

// inLadder moves to a new folder that has those files under q, and a text. It returns a short run's arguments.
func inLadder(t *testing.T) func(more ...string) []string {
	files := publishedFiles(t)
	t.Chdir(t.TempDir())
	for name, content := range files {
		put(t, "q/"+name, content)
	}
	put(t, "text.txt", []byte(strings.Repeat("A river runs past the old mill, and the miller sleeps. ", 4)))
	return func(more ...string) []string {
		return append([]string{"kld", "--ref", "q/tiny-BF16.gguf", "--data", "text.txt", "--ctx", "32"}, more...)
	}
}

func entriesIn(t *testing.T, dir string) []compare.Entry {
	groups := decode[compare.Comparison](t, string(evalstest.Read(t, filepath.Join(dir, results.ResultFile)))).Groups
	if len(groups) != 1 {
		t.Fatalf("%s has %d groups", dir, len(groups))
	}
	return groups[0].Entries
}

func hasLabels(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range entriesIn(t, dir) {
		got = append(got, entry.Label)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s ranks %q, want %q", dir, got, want)
	}
}

func TestWordsAfterCoderAreCoders(t *testing.T) {
	kld := inLadder(t)
	expanded, _ := filepath.Glob("q/*")
	run := moeval(t, 0, kld(slices.Concat([]string{"--coder"}, expanded, []string{"--out", "out"})...)...)
	hasLabels(t, "out", "Q8_0", "Q4_0")
	evalstest.Contains(t, run.stderr, "left out", "q/tiny-BF16.gguf", "q/tiny-imatrix.gguf")
	for index, entry := range entriesIn(t, "out") {
		files, _ := filepath.Glob([]string{"q/Q8_0/*", "q/tiny-Q4_0.gguf"}[index])
		var size int
		for _, file := range files {
			size += len(evalstest.Read(t, file))
		}
		if entry.FileBytes != int64(size) {
			t.Errorf("%s has %d bytes, and its files %d", entry.Label, entry.FileBytes, size)
		}
	}
	for message, more := range map[string][]string{
		`"b.txt" follows no flag`: {"--coder", "q", "--data", "a.txt", "b.txt"},
		"is for one model":        {"--coder", "mine=q"},
		"given to two models":     {"--coder", "a=quant:Q4_0", "a=quant:Q8_0"},
		"names no model":          {"--coder", "a="},
	} {
		evalstest.Contains(t, moeval(t, statusUsage, kld(more...)...).stderr, message)
	}
}

func TestBrokenCodersCostTheOthersNothing(t *testing.T) {
	damaged := modeltest.GGUF(t, "llama")
	values := damaged.Values("blk.1.ffn_down.weight")
	values[5] = float32(math.NaN())
	damaged.SetValues("blk.1.ffn_down.weight", values)
	withNaN := evalstest.Read(t, damaged.Write())
	kld := inLadder(t)
	put(t, "q/tiny-Q2_K.gguf", withNaN)
	put(t, "q/tiny-Q3_K.gguf", withNaN[:len(withNaN)/2])

	run := moeval(t, statusError, kld("--coder", "q/*.gguf", "--coder", "mine=quant:Q8_0", "--out", "out")...)
	evalstest.Contains(t, run.stderr, "q/tiny-Q2_K.gguf is left out: NaN", "blk.1.ffn_down.weight",
		"q/tiny-Q3_K.gguf is left out", "2 coders could not be measured")
	hasLabels(t, "out", "mine", "Q4_0")
	moeval(t, 0, kld("--coder", "q/tiny-Q4_0.gguf", "--out", "alone")...)
	sameTokens(t, "out/tiny-Q4_0", "alone")
	moeval(t, 0, "compare", "out")

	moeval(t, statusError, kld("--coder", "q/tiny-Q2_K.gguf", "q/tiny-Q4_0.gguf", "--out", "one")...)
	hasLabels(t, "one", "Q4_0")
	put(t, "q/empty.gguf", nil)
	run = moeval(t, statusError, kld("--coder", "q/tiny-Q3_K.gguf", "q/empty.gguf", "--out", "none")...)
	evalstest.Contains(t, run.stderr, "none of the coders can be measured")
}

func sameTokens(t *testing.T, dir, other string) {
	t.Helper()
	got := evalstest.Read(t, filepath.Join(dir, results.TokensFile))
	if !slices.Equal(got, evalstest.Read(t, filepath.Join(other, results.TokensFile))) {
		t.Errorf("%s and %s differ in their tokens' figures", dir, other)
	}
}

func TestEveryQuantOfARepository(t *testing.T) {
	server, files := testenv.NewHub(t), publishedFiles(t)
	server.AddModel("ann/tiny-GGUF", files)
	server.AddModel("bob/tiny-GGUF", files)
	kld := inLadder(t)
	moeval(t, 0, "kld", "--ref", "ann/tiny-GGUF:BF16", "--coder", "ann/tiny-GGUF:*", "--stream", "--data", "text.txt",
		"--out", "out")
	hasLabels(t, "out", "Q8_0", "Q4_0")
	moeval(t, 0, "add", "out", "bob/tiny-GGUF:q4*")
	hasLabels(t, "out", "ann Q8_0", "ann Q4_0", "bob Q4_0")
	if stored, _ := filepath.Glob(filepath.Join(server.Cache, "*", "blobs", "*")); stored != nil {
		t.Errorf("--stream stored %v", stored)
	}
	evalstest.Contains(t, moeval(t, statusError, kld("--coder", "ann/tiny-GGUF:IQ*")...).stderr, "no GGUF model fits")
	// The ref is known as a file that was downloaded, too.
	evalstest.Contains(t, moeval(t, statusError, kld("--coder", "ann/tiny-GGUF:BF*")...).stderr, "but for the ref")
}

func TestAFileOfAPatternCanBeGivenAName(t *testing.T) {
	kld := inLadder(t)
	moeval(t, 0, kld("--coder", "q/*.gguf", "--coder", "mine=q/tiny-Q4_0.gguf", "--limit", "1", "--out", "out")...)
	if document := decode[results.Document](t, readText(t, "out/result.json")); document.ModelName != "mine" {
		t.Errorf("the one coder is named %q", document.ModelName)
	}
}
