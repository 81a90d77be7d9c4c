//go:build real

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

const (
	smolLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
	granite = "ibm-granite/granite-3.1-1b-a400m-instruct@0da7a48b0276d500ce5922fd2b33944091fc6c09"
)

// download returns a Hub model's folder, or skips the test.
func download(t *testing.T, name string) string {
	id, _ := hub.ParseName(name)
	local, err := hub.New(nil).Model(t.Context(), id)
	testenv.Need(t, "a download of "+name, err, hub.ErrUnreachable)
	return local.Path
}

func runJSON(t *testing.T, arguments ...string) string {
	t.Helper()
	return moeval(t, 0, append(arguments, "--json", "--out", t.TempDir())...).stdout
}

func TestRealOracles(t *testing.T) {
	for _, pair := range evalstest.Pairs(t, testenv.Shared(t, "oracle")) {
		t.Run(filepath.Base(pair), func(t *testing.T) { evalstest.CheckPair(t, pair) })
	}
}

func TestRealWeights(t *testing.T) {
	for name, model := range map[string]string{"smollm2": smolLM2, "granite": granite} {
		t.Run(name, func(t *testing.T) {
			expected := testenv.Shared(t, "oracle/real/"+name+".json")
			data := testenv.Shared(t, "oracle/real/data.jsonl")
			download(t, model)
			document := decode[results.Document](t,
				runJSON(t, "kld", "--ref", model, "--coder", "quant:Q4_0", "--data", data, "--precision", "exact"))
			evalstest.Matches(t, document.KLD, evalstest.Read(t, expected), evalstest.Tolerance{
				Relative: 1e-3, Cosine: 1e-4, Tokens: 2,
			})
		})
	}
}

func TestRealAIMEFiles(t *testing.T) {
	for file, count := range map[string]int{
		"evalchemy.json": 30, "leap.json": 30, "nemo-skills.jsonl": 30, "omia-part1.csv": 15, "qwq.jsonl": 30,
		"vibethinker.parquet": 30,
	} {
		t.Run(file, func(t *testing.T) {
			document := decode[results.Document](t, runJSON(t, "aime2025", "--ref", "demo", "--coder", "quant:Q4_0",
				"--data", testenv.Shared(t, "data/aime2025/"+file)))
			golds := map[int]bool{}
			for _, problem := range document.AIMEProblems {
				golds[problem.Gold] = true
				if len(problem.Top3) != 3 || problem.PredRef == nil {
					t.Errorf("got %+v", problem)
				}
			}
			// These are the answers to the first two problems of AIME I.
			if block := document.AIME; len(document.AIMEProblems) != count || block.TotalSequences != count+10 ||
				!golds[70] || !golds[588] || block.DataSource == "sample" {
				t.Errorf("got %d problems from %s, with the answers %v",
					len(document.AIMEProblems), block.DataSource, golds)
			}
		})
	}
}

// shape adds the type of every value in a JSON tree, by its path. All items of a list share one path.
func shape(types map[string]map[string]bool, path string, value any) {
	kind := fmt.Sprintf("%T", value)
	switch typed := value.(type) {
	case json.Number:
		kind = "integer"
		if strings.ContainsAny(typed.String(), ".eE") {
			kind = "float"
		}
	case []any:
		for _, item := range typed {
			shape(types, path+"[]", item)
		}
	case map[string]any:
		for key, member := range typed {
			// The deep layers' key is named after the model's own last layers.
			shape(types, path+"/"+regexp.MustCompile(`layers_\d+_\d+`).ReplaceAllString(key, "layers_A_B"), member)
		}
	}
	if types[path] == nil {
		types[path] = map[string]bool{}
	}
	types[path][kind] = true
}

func TestRealResultHasThePublishedKeys(t *testing.T) {
	shapeOf := func(text string) map[string]map[string]bool {
		var tree any
		decoder, types := json.NewDecoder(strings.NewReader(text)), map[string]map[string]bool{}
		decoder.UseNumber()
		evalstest.Must(t, decoder.Decode(&tree))
		shape(types, "", tree)
		return types
	}
	published := shapeOf(string(evalstest.Read(t, testenv.Shared(t, "documents/coder-vs-ref.json"))))
	got := shapeOf(runJSON(t, "suite", "--ref", "demo", "--coder", "quant:Q4_0", "--per-difficulty", "10",
		"--data", "aime2025="+testenv.Shared(t, "data/aime2025/nemo-skills.jsonl"),
		"--data", "livecodebench="+testenv.Shared(t, "data/livecodebench/partial-tests.jsonl")))
	checked := 0
	for path, want := range published {
		checked++
		if fmt.Sprint(got[path]) != fmt.Sprint(want) {
			t.Errorf("%s is %v, want %v", path, got[path], want)
		}
	}
	if checked < 90 {
		t.Errorf("checked only %d keys", checked)
	}
}

func TestRealLlamaPerplexity(t *testing.T) {
	perplexity := testenv.Program(t, "llama-perplexity")
	call := func(program string, arguments ...string) string {
		output, err := exec.CommandContext(t.Context(), program, arguments...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
		return string(output)
	}
	text, ref := testenv.Shared(t, "data/text/wiki.test.raw"), smolAsGGUF(t)
	coder, logits := quantised(t, ref, "Q4_K_M"), filepath.Join(t.TempDir(), "logits")
	first := call(perplexity, "-m", ref, "-f", text, "--chunks", "4", "--kl-divergence-base", logits)
	second := call(perplexity, "-m", coder, "--kl-divergence-base", logits, "--kl-divergence")

	got := decode[results.Document](t, runJSON(t, "kld", "--ref", ref, "--coder", coder, "--data", text, "--protocol",
		"llama.cpp", "--limit", "4")).KLD
	if got.ScoredTokens != 4*255 {
		t.Errorf("scored %d tokens", got.ScoredTokens)
	}
	// llama.cpp computes in float32 only where it has BLAS, as conda-forge's build does.
	onFile := decode[results.Document](t, runJSON(t, "kld", "--ref", logits, "--coder", coder, "--precision", "exact"))
	recorded := onFile.KLD.LlamaCpp
	for _, c := range []struct {
		log, label     string
		got, tolerance float64
	}{
		{first, `Final estimate: PPL =`, got.LlamaCpp.PPLRef.Value, 0.005},
		{second, `Mean PPL\(Q\) +:`, got.LlamaCpp.PPLCoder.Value, 0.005},
		{second, `Mean +KLD:`, got.LlamaCpp.MeanKLD.Value, 0.03},
		{second, `Mean +KLD:`, recorded.MeanKLD.Value, 0.01},
		{second, `Mean PPL\(Q\) +:`, recorded.PPLCoder.Value, 0.001},
		{second, `Mean PPL\(base\) +:`, recorded.PPLRef.Value, 1e-6},
		{second, `RMS Δp +:`, recorded.RMSDeltaP.Value, 0.01},
		{second, `Same top p:`, recorded.SameTop.Value, 0.005},
	} {
		match := regexp.MustCompile(c.label + ` +([\d.]+)`).FindStringSubmatch(c.log)
		if match == nil {
			t.Fatalf("no %q in:\n%s", c.label, c.log)
		}
		want, err := strconv.ParseFloat(match[1], 64)
		evalstest.Must(t, err)
		t.Logf("%s; moeval has %v", match[0], c.got)
		if !(math.Abs(c.got/want-1) <= c.tolerance) {
			t.Errorf("that is more than %v %% apart", 100*c.tolerance)
		}
	}
}
