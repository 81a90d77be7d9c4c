package evals_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

func demoPath(t *testing.T, name string) string {
	return filepath.Join(testenv.Root(t), "engine", "demo", name)
}

func demo(t *testing.T, coders ...string) task.Settings {
	settings := evalstest.Settings(t, "demo", coders...)
	settings.Data = []task.Source{{Path: "sample"}}
	return settings
}

func probe(t *testing.T, settings task.Settings) []results.Folder {
	t.Helper()
	comparison, err := evals.AIME2025(t.Context(), settings)
	evalstest.Must(t, err)
	folders, err := comparison.Run(t.Context(), task.Storage{})
	evalstest.Must(t, err)
	evalstest.Must(t, comparison.Close())
	return folders
}

func TestDemoMatchesPyTorch(t *testing.T) {
	type answer struct {
		Integer     int
		Probability float64
	}
	var want struct {
		Correct    struct{ Ref, Coder int }
		Divergence map[string]struct{ Outcomes []map[string]float64 }
		Problems   map[string]struct {
			Answer     int
			Ref, Coder []answer
		}
	}
	evalstest.Must(t, json.Unmarshal(evalstest.Read(t, demoPath(t, "testdata/expected.json")), &want))
	document := probe(t, demo(t, "quant:Q4_0"))[0].Document
	block := document.AIME
	if len(document.AIMEProblems) != 30 || block.AIME.CorrectRef != want.Correct.Ref ||
		block.AIME.CorrectCoder != want.Correct.Coder ||
		block.DataSource != "sample" || block.AIME.ProbeContext != "solution" || len(block.Domains) != 2 {
		t.Fatalf("got %d problems, %+v, from %q", len(document.AIMEProblems), block.AIME, block.DataSource)
	}
	for index, name := range []string{"probe_prompts", "code"} {
		domain := block.Domains[index]
		got := map[string]float64{
			"scored_tokens": float64(domain.ScoredTokens), "mean_kld": domain.MeanKLD,
			"top1_agreement_pct": domain.Top1,
			"ppl_ref":            domain.Ref, "ppl_coder": domain.Coder,
		}
		// PyTorch's figures are given for each way of settling a router's near ties, which rounding decides.
		matches := func(outcome map[string]float64) bool {
			return maps.EqualFunc(got, outcome, func(got, want float64) bool { return math.Abs(got/want-1) < 1e-5 })
		}
		if outcomes := want.Divergence[name].Outcomes; !slices.ContainsFunc(outcomes, matches) {
			t.Errorf("%s has %v, want one of %v", domain.Name, got, outcomes)
		}
	}

	for _, problem := range document.AIMEProblems {
		expected := want.Problems[problem.ID]
		check := func(model string, values []int, probabilities []float64, want []answer) {
			for index, answer := range want {
				// Both searches give up on improbable spellings: PyTorch's at 1 % of the third answer, ours at 10 %.
				gap := probabilities[index] - answer.Probability
				rounding := 1e-4 * answer.Probability
				third := want[2].Probability
				if values[index] != answer.Integer || gap < -0.1*third-rounding || gap > 0.01*third+rounding {
					t.Errorf("%s, %s: got %v with %v, want %v", problem.ID, model, values, probabilities, want)
				}
			}
		}
		check("ref", problem.Top3Ref, problem.Top3ProbsRef, expected.Ref)
		check("coder", problem.Top3, problem.Top3Probs, expected.Coder)
		if problem.Gold != expected.Answer || *problem.PredRef != expected.Ref[0].Integer ||
			*problem.PredCoder != expected.Coder[0].Integer {
			t.Errorf("got %+v, want %+v", problem, expected)
		}
	}
}

func TestProbeIgnoresThreadsAndOtherCoders(t *testing.T) {
	settings := demo(t, "quant:Q2_0,experts", "demo")
	settings.Limit, settings.Precision, settings.Threads = 4, task.Fast, 5
	together := probe(t, settings)
	for _, problem := range together[1].Document.AIMEProblems {
		if !slices.Equal(problem.Top3Probs, problem.Top3ProbsRef) {
			t.Errorf("the ref answers unlike itself: %+v", problem)
		}
	}
	settings.Coders, settings.Threads = settings.Coders[:1], 1
	evalstest.Identical(t, "one coder on one thread", probe(t, settings)[0], together[0])
}

// A coder whose head is the ref's negated puts the ref's choice last of its 640 tokens, two bands away.
func TestRankInABadlyDamagedCoder(t *testing.T) {
	model := modeltest.LoadFolder(t, demoPath(t, "model"))
	head := model.Values("lm_head.weight")
	for index := range head {
		head[index] *= -1
	}
	model.SetValues("lm_head.weight", head)
	folder := evalstest.KLD(t, evalstest.Settings(t, "demo", model.Write()))
	for _, token := range folder.Tokens {
		if token.Rank != 640 {
			t.Fatalf("got %+v", token)
		}
	}
	if block := folder.Document.KLD; block.Top1 != 0 || block.Top5 != 0 {
		t.Errorf("top-1 is %v and top-5 %v", block.Top1, block.Top5)
	}
}

func TestPrompts(t *testing.T) {
	type row map[string]any
	settings := evalstest.Settings(t, modeltest.Oracle(t, "llama", "ref"), "quant:Q8_0")
	settings.Context = 60
	settings.Data = evalstest.Rows(t,
		row{"problem": "Add.", "answer": 7},
		row{"problem": "Add.", "answer": 7, "solution": `Not \boxed{6} but \boxed{7}.`},
		row{"problem": "Add.", "answer": 7, "solution": "It is 7."},
		row{"problem": "12" + strings.Repeat("3", 200), "answer": 7})
	folder := probe(t, settings)[0]
	var got []string
	for _, problem := range folder.Document.AIMEProblems {
		got = append(got, fmt.Sprint(problem.ID, " ", problem.ProbeContext, " ", problem.Truncated))
	}
	const want = "[AIME25_P01 problem false AIME25_P02 solution false " +
		"AIME25_P03 solution false AIME25_P04 problem true]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
	evalstest.Warned(t, folder, "1 of the 4 prompts", "lost their middle")

	const cue = "\n\nThe final answer is $\\boxed{"
	prompts := sequences(folder)
	settings.Context, settings.Data = 0, evalstest.Rows(t,
		"Add."+cue, "Add.\n\nNot \\boxed{6} but \\boxed{", "Add.\n\nIt is 7."+cue, "12"+strings.Repeat("3", 200)+cue)
	whole := sequences(evalstest.KLD(t, settings))
	whole[3] = slices.Concat(whole[3][:29], whole[3][len(whole[3])-30:]) // the first token is never among the scored
	for index := range whole {
		if !slices.Equal(prompts[index], whole[index]) {
			t.Errorf("prompt %d is %v, want %v", index, prompts[index], whole[index])
		}
	}
}

func TestNamedProblemsAreTheirOwnDomain(t *testing.T) {
	settings := demo(t, "quant:Q8_0")
	settings.Limit, settings.Context = 1, 32
	for name, want := range map[string]string{"": "math", "aime2025": "math", "part1": "part1"} {
		settings.Data[0].Domain = name
		if got := probe(t, settings)[0].Document.AIME.Domains[0].Name; got != want {
			t.Errorf("%q is reported as %q, want %q", name, got, want)
		}
	}
}

func TestTheProbesHeadlineIsThatOfItsProblemsAsText(t *testing.T) {
	// Each solution ends in the box of its answer, so the prompts are known, and kld can score the same tokens.
	var problems, texts string
	for _, statement := range []string{"What is 3 + 4?", "Find the sum of 2 and 5, modulo 1000.", "Halve 14."} {
		problems += fmt.Sprintf(`{"problem": %q, "solution": "It is \\boxed{7}", "answer": 7}`+"\n", statement)
		texts += fmt.Sprintf(`{"text": %q}`+"\n", statement+"\n\nIt is \\boxed{")
	}
	settings := demo(t, "quant:Q4_0")
	save := func(domain, content string) {
		path := filepath.Join(t.TempDir(), "data.jsonl")
		evalstest.Must(t, os.WriteFile(path, []byte(content), 0o600))
		settings.Data = []task.Source{{Domain: domain, Path: path}}
	}
	save("", texts)
	comparison, err := evals.KLD(t.Context(), settings)
	evalstest.Must(t, err)
	folders, err := comparison.Run(t.Context(), task.Storage{})
	evalstest.Must(t, errors.Join(err, comparison.Close()))
	want := folders[0].Document.KLD

	save("", problems)
	got := probe(t, settings)[0].Document.AIME
	if got.ScoredTokens <= want.ScoredTokens || !reflect.DeepEqual(got.Measured(), want.Measured()) {
		t.Errorf("of %d tokens, the headline is %+v, want %+v", got.ScoredTokens, got.Measured(), want.Measured())
	}
	if got.MeanKLD != want.MeanKLD || got.Top1 != want.Top1 || got.P99KLD != want.P99KLD {
		t.Errorf("got %+v, want %+v", got.Divergence, want.Divergence)
	}
	if want.Tiers == nil || !reflect.DeepEqual(got.Tiers, want.Tiers) ||
		*got.Layers[3].MoECos != *want.Layers[3].MoECos {
		t.Errorf("got %+v and %+v, want %+v and %+v", got.Tiers, got.Layers[3], want.Tiers, want.Layers[3])
	}

	save("code", problems)
	_, err = evals.AIME2025(t.Context(), settings)
	if err == nil || !strings.Contains(err.Error(), "built-in passages") {
		t.Errorf("problems in the passages' domain give %v", err)
	}
}

func TestPassagesInTheCalibrationDoNotFlatterTheProblems(t *testing.T) {
	settings := demo(t, "prune:12")
	settings.Limit = 2
	caveats := strings.Join(probe(t, settings)[0].Document.Caveats, "\n")
	if !strings.Contains(caveats, "code_* and overall_* look better") || strings.Contains(caveats, "% of the data") {
		t.Errorf("got %s", caveats)
	}
}
