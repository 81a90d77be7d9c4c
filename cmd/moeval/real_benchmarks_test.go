//go:build real

package main

import (
	"encoding/csv"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

func TestRealGradeAIME(t *testing.T) {
	responses := testenv.Shared(t, "data/aime2025/responses-gpt-oss-120b.jsonl")
	for _, file := range []string{"", "nemo-skills.jsonl", "qwq.jsonl", "leap.json", "evalchemy.json",
		"vibethinker.parquet"} {
		arguments := []string{"aime2025", "--responses", responses}
		if file != "" {
			arguments = append(arguments, "--data", testenv.Shared(t, "data/aime2025/"+file))
		}
		grades := graded(t, arguments...)
		if len(grades.Samples) != 200 || grades.Score != 92.5 {
			t.Fatalf("%s: %d responses score %v", file, len(grades.Samples), grades.Score)
		}
		for index, line := range slices.Collect(strings.Lines(string(evalstest.Read(t, responses)))) {
			want := decode[struct {
				Row       int
				Extracted *int
				Correct   bool
			}](t, line)
			// These three box an equation that ends in the right number, from which their grader took nothing.
			want.Correct = want.Correct || slices.Contains([]int{29, 158, 235}, want.Row)
			if got := grades.Samples[index]; (*got.Score == 1) != want.Correct ||
				want.Extracted != nil && *got.Extracted != fmt.Sprint(*want.Extracted) {
				t.Errorf("%s: row %d: got %s", file, want.Row, asJSON(t, got))
			}
		}
	}
}

func TestRealGradeLiveCodeBench(t *testing.T) {
	testenv.Python(t, "numpy")
	testenv.Landlock(t)
	shared := func(name string) string { return testenv.Shared(t, "data/livecodebench/"+name) }
	verdicts, err := csv.NewReader(strings.NewReader(string(evalstest.Read(t, shared("verdicts.csv"))))).ReadAll()
	evalstest.Must(t, err)
	grades := graded(t, "livecodebench", "--responses", shared("solutions/o1-mini_eval_all.json"), "--data",
		shared("full-tests.jsonl"), "--data", shared("partial-tests.jsonl"))
	if len(grades.Samples) != 60 {
		t.Errorf("graded %d responses", len(grades.Samples))
	}
	for _, got := range grades.Samples {
		want := verdicts[slices.IndexFunc(verdicts, func(row []string) bool {
			return row[0] == "o1-mini" && row[1] == got.ID
		})]
		// One reply doubles its fences, between which the official rule finds an empty program.
		if differs := fmt.Sprint(*got.Score == 1) != want[3]; differs != (got.ID == "abc384_g") {
			t.Errorf("%s: %s, but the official checker has %s", got.ID, got.Reason, want[3])
		}
	}
}

func TestRealGradeLongBench(t *testing.T) {
	folder := testenv.Shared(t, "data/longbench/pred/rwkv_6_v2_7b")
	published := decode[map[string]float64](t, string(evalstest.Read(t, filepath.Join(folder, "result.json"))))
	for _, name := range []string{"qasper", "samsum", "trec", "passage_count", "lcc"} {
		if got := graded(t, "longbench", "--responses", filepath.Join(folder, name+".jsonl")); fmt.Sprintf("%.2f",
			got.Score) != fmt.Sprintf("%.2f", published[name]) {
			t.Errorf("%s scores %v, want %v", name, got.Score, published[name])
		}
	}
}

// runBenchmarks runs a little of each benchmark on its real rows, and grades the saved samples again.
func runBenchmarks(t *testing.T, ref, coder string, check func(*testing.T, results.Folder), skipped ...string) {
	shared := func(name string) string { return testenv.Shared(t, "data/"+name) }
	for name, c := range map[string]struct{ data, more []string }{
		"aime2025": {[]string{"--data", shared("aime2025/nemo-skills.jsonl")},
			[]string{"--limit", "2", "--samples", "2", "--max-tokens", "32"}},
		"livecodebench": {[]string{"--data", shared("livecodebench/full-tests.jsonl")},
			[]string{"--limit", "2", "--samples", "1", "--max-tokens", "64"}},
		"longbench": {
			[]string{
				"--data", shared("longbench/rebuilt/hotpotqa.jsonl"), "--data",
				shared("longbench/rebuilt/samsum.jsonl"),
			},
			[]string{"--limit", "1", "--ctx", "640", "--max-tokens", "24", "--prompts", shared("longbench/config")},
		},
	} {
		if slices.Contains(skipped, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if name == "livecodebench" {
				testenv.Python(t)
				testenv.Landlock(t)
			}
			dir := t.TempDir()
			t.Log(moeval(t, 0, slices.Concat([]string{name, "--ref", ref, "--coder", coder, "--mode", "generate",
				"--out", dir}, c.data, c.more)...))
			content, err := results.Read(dir)
			evalstest.Must(t, err)
			again := graded(t, append(c.data, name, "--responses", filepath.Join(dir, "samples.jsonl"))...)
			for index, sample := range content.Samples {
				if sample.Error != nil || strings.TrimSpace(*sample.Response) == "" ||
					*again.Samples[index].Score != *sample.Score || again.Samples[index].Reason != sample.Reason {
					t.Errorf("got %s, and then %s", asJSON(t, sample), asJSON(t, again.Samples[index]))
				}
			}
			if block := content.Document.Blocks()[0]; len(content.Samples) < 4 ||
				name == "longbench" && block.Task.CutPrompts != 2 {
				t.Errorf("got %d samples, and %+v", len(content.Samples), block.Task)
			}
			check(t, content)
		})
	}
}

func TestRealBenchmarksWithTheBuiltInEngine(t *testing.T) {
	runBenchmarks(t, download(t, smolLM2), "quant:Q8_0", func(t *testing.T, content results.Folder) {
		// Q8_0 is nearly the ref, which finds its own words likely.
		if block := content.Document.Blocks()[0]; !(block.MeanKLD > 0 && block.MeanKLD < 0.02) ||
			block.Overall.Ref > 10 {
			t.Errorf("got %+v", block.Divergence)
		}
	})
}

func smolAsGGUF(t *testing.T) string { return testenv.ToGGUF(t, download(t, smolLM2)) }

// quantised returns llama-quantize's file.
func quantised(t *testing.T, ref, fileType string) string {
	t.Helper()
	program, gguf := testenv.Program(t, "llama-quantize"), filepath.Join(t.TempDir(), fileType+".gguf")
	if output, err := exec.CommandContext(t.Context(), program, ref, gguf, fileType).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return gguf
}

// smolAsQ8 is for servers, since a generic build of llama.cpp is several times slower on BF16.
func smolAsQ8(t *testing.T) string { return quantised(t, smolAsGGUF(t), "Q8_0") }

func TestRealBenchmarksThroughLlamaServer(t *testing.T) {
	testenv.Program(t, "llama-server")
	gguf := smolAsQ8(t)
	url := servertest.StartLlama(t, gguf, "--threads", "2")
	t.Run("as the coder", func(t *testing.T) {
		runBenchmarks(t, gguf, url, func(t *testing.T, content results.Folder) {
			evalstest.Warned(t, content, "divergence is not measured")
			effort := content.Document.Blocks()[0].Generation.Effort
			if *effort.PromptTokensCoder != *effort.PromptTokensRef {
				t.Errorf("the server read %d tokens, and the built-in engine %d",
					*effort.PromptTokensCoder, *effort.PromptTokensRef)
			}
		}, "livecodebench")
	})
	t.Run("as both", func(t *testing.T) {
		// Only LongBench cuts its prompts, for which a ref on a server must count tokens.
		runBenchmarks(t, url, url, func(t *testing.T, content results.Folder) {
			evalstest.Warned(t, content, "divergence is not measured")
		}, "aime2025", "livecodebench")
	})
}
