package assemble_test

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/resultstest"
)

// attempt has a sample for each word: an answer, of which 70 is right, "-" for none or "!" for a failed request.
func attempt(group, ref, coder string) assemble.Attempt {
	responses := func(words string) (list []assemble.Response) {
		for word := range strings.FieldsSeq(words) {
			r := assemble.Response{Text: word, Extracted: word, PromptTokens: 10, CompletionTokens: 3}
			switch word {
			case "70", "070":
				r.Score = 1
			case "-":
				r.Extracted, r.Truncated = "", true
			case "!":
				r.Error, r.Score = "timed\nout", 1 // the rest of a failure must be ignored
			}
			list = append(list, r)
		}
		return list
	}
	return assemble.Attempt{ID: "P", Group: group, Gold: "70", Ref: responses(ref), Coder: responses(coder)}
}

func generated(name string, g *assemble.Generation) assemble.Input {
	return assemble.Input{
		Coder: assemble.Model{Name: "B"}, Ref: assemble.Model{Name: "A"},
		Benchmarks: []assemble.Benchmark{{Name: name, Generation: g}},
	}
}

func TestSamplesByHand(t *testing.T) {
	folder := resultstest.Folder(t, generated(results.AIME2025, &assemble.Generation{
		Sampling: results.Sampling{Temperature: 0.6},
		Attempts: slices.Repeat([]assemble.Attempt{
			attempt("", "70 70 70 70", "5 070 70 70"),
			attempt("", "70 5 - 6", "70 70 ! !"),
			attempt("", "5 5 5 5", "- - 1/2 -"),
			attempt("", "70 70 5 5", "! ! ! !"),
		}, 5),
	}))
	// On the samples that both answered, the ref's problems score 1, 1/2 and 0, and the changes are -1/4, 1/2 and 0,
	// five times each. Student's t is 2.1447866879 on 14 degrees of freedom.
	ref, change := 100*2.1447866879*math.Sqrt(5*0.5/14/15), 100*2.1447866879*math.Sqrt(5*(7.0/24)/14/15)
	expect(t, folder.Document.AIME, fmt.Sprintf(`{"mode": "generate", "samples_per_problem": 4,
		"score_ref": 50, "scored_problems_ref": 15, "score_ref_ci95": [%v, %v], "delta_score": 8.3333333333,
		"delta_score_ci95": [%v, %v],
		"score_coder": 58.3333333333, "scored_problems_coder": 15, "total_problems": 20,
		"aime2025_accuracy_ref": "25/50 (50.0%%)", "aime2025_correct_coder": 25,
		"aime2025_exact_match_agreement_pct": 41.6666666667,
		"flips": {"right_to_wrong": 5, "wrong_to_right": 5, "wrong_to_other_wrong": 5, "pct": 66.6666666667},
		"pass_at_k": [{"name": "pass@1", "score_ref": 50}, {"name": "pass@2", "score_ref": 66.6666666667,
		"score_coder": 66.6666666667},
			{"name": "pass@4", "score_ref": 50, "score_coder": 50, "scored_problems_coder": 10}],
		"requests_per_model": 80, "failed_requests_coder": 30, "failed_requests_ref": 0,
		"truncated_responses_coder": 15,
		"no_answer_ref": 5, "completion_tokens_coder": 150, "prompt_tokens_ref": 800, "first_divergence": null,
		"mean_kld": null, "top1_agreement_pct": null, "overall_ppl_ref": null, "math_ppl_ref": null,
		"code_delta_ppl": null,
		"end_to_end_tokens_per_sec": null, "moe_gpu_sec": null}`, 50-ref, 50+ref, 100.0/12-change, 100.0/12+change))
	expect(t, folder.Document, `{"aime2025_problems": [
		{"pred_coder": 70, "correct": true, "top3": [70, 5], "top3_probs": [0.75, 0.25], "same_answer": 0.75},
		{"pred_ref": 70, "top3_ref": [70, 5], "score_ref": 0.5, "score_coder": 1, "delta_score": 0.5,
		"failed_requests_coder": 2},
		{"pred_coder": null, "correct": false},
		{"pred_coder": null, "correct": null, "correct_ref": true, "score_coder": null, "delta_score": null}]}`)
	expect(t, map[string]any{"rows": []results.Sample{folder.Samples[3], folder.Samples[12], folder.Samples[13]}},
		`{"rows": [
		{"format_version": 1, "model": "coder", "sample": 1, "response": "070", "extracted": "070", "score": 1,
		"error": null},
		{"model": "ref", "sample": 2, "extracted": null, "score": 0, "truncated": true},
		{"model": "coder", "response": null, "score": null, "completion_tokens": null, "error": "timed\nout"}]}`)
	if want := "30 of the 80 requests to B failed (the first: timed out)"; !strings.HasPrefix(folder.Run.Warnings[0],
		want) {
		t.Errorf("got %q, want %q", folder.Run.Warnings, want)
	}
}

func TestMissingAnswersNeverAgree(t *testing.T) {
	attempts := []assemble.Attempt{
		attempt("easy", "-", "-"), attempt("easy", "5", "5"), attempt("easy", "-", "5"), attempt("easy", "-", "-"),
	}
	attempts[3].Ref[0].Text, attempts[3].Coder[0].Text, attempts[3].Coder[0].Unreadable = "", "", "broken\nbytes"
	for _, name := range []string{results.AIME2025, results.LiveCodeBench, results.LongBench} {
		folder := resultstest.Folder(t, generated(name, &assemble.Generation{Attempts: attempts}))
		expect(t, folder.Document.Blocks()[0], `{"exact_match_agreement_pct": 25, "flips": {"wrong_to_other_wrong": 1},
			"failed_requests_coder": 0, "first_divergence": {"compared_problems": 3, "identical_responses": 2}}`)
		if want := "1 of the 4 responses of B count as wrong"; !strings.HasPrefix(folder.Run.Warnings[0], want) {
			t.Errorf("got %q, want %q", folder.Run.Warnings, want)
		}
	}
}

func TestGreedyCodeByHand(t *testing.T) {
	attempts := slices.Concat(
		[]assemble.Attempt{attempt("Hard", "70", "!")},
		slices.Repeat([]assemble.Attempt{attempt("easy", "70", "5")}, 6),
		slices.Repeat([]assemble.Attempt{attempt("easy", "70", "70")}, 4))
	for i := 1; i <= 6; i++ {
		attempts[i] = attempt("easy", "70", "5")
		attempts[i].Ref[0].Tokens, attempts[i].Coder[0].Tokens = make([]int32, 36), append(make([]int32, i*i), 1)
	}
	attempts[1].Coder[0].CompletionTokens = 0
	// Wilson's interval of 4 in 10 is SciPy's; six flips one way have a p of 2 / 2^6.
	expect(t, resultstest.Folder(t,
		generated(results.LiveCodeBench, &assemble.Generation{Attempts: attempts})).Document, `{
		"livecodebench_rolling_window": {"difficulty_split": "10 Easy / 0 Medium / 1 Hard", "sandbox": ["none"],
			"lcb_pass1_overall_coder": "4/10 (40.0%)", "lcb_pass1_overall_ref": "10/10 (100.0%)",
			"lcb_pass1_hard_coder": null,
			"lcb_pass1_medium_ref": null, "lcb_ppl_overall_ref": null, "lcb_exact_match_agreement_pct": 40,
			"score_coder_ci95": [16.8180329706, 68.7326230266], "delta_score": -60, "flips": {"mcnemar_p": 0.03125},
			"groups": [{"name": "easy"}, {"name": "hard", "score_ref": null, "score_coder": null}],
			"completion_tokens_coder": null,
			"first_divergence": {"compared_problems": 10, "identical_responses": 4, "earliest_token": 1,
			"median_token": 12.5}},
		"lcb_problems": [{"difficulty": "Hard", "pass": null, "pred_coder": null, "pass_ref": true},
			{"pass": false, "pred_coder": "5", "first_divergent_token": 1}]}`)
}

func TestHeadlineWeighsTasksNotRows(t *testing.T) {
	g := &assemble.Generation{
		Categories: []assemble.Reported{
			{Name: "two", Groups: [][]string{{"a", "b", "absent"}}, Coder: new(40.0)},
			{Name: "long", Attempts: []int{2, 3}},
		},
		Headlines: []assemble.Reported{
			{Name: "English", Groups: [][]string{{"a"}}}, {Name: "Overall", Groups: [][]string{{"a", "b"}, {"c"}}},
		},
	}
	for i, score := range []float64{0.45, 0.5, 0.55, 0.28, 0.32, 1} {
		g.Attempts = append(g.Attempts, attempt("aaabbc"[i:i+1], "70", "x"))
		g.Attempts[i].Coder[0].Score = score
	}
	// The change's interval is half of SciPy's ttest_ind(a, -b, equal_var=False).confidence_interval(), less 100.
	// The score's is widened, for z² / (5 + z²) of all problems could be unlike the five seen.
	expect(t, resultstest.Folder(t, generated(results.LongBench, g)).Document.LongBench,
		`{"score_coder": 70, "score_coder_ci95": null, "delta_score": -30,
		"groups": [{"name": "a", "score_coder": 50}, {"score_coder": 30}, {"score_coder": 100}],
		"categories": [{"score_coder": 40, "score_coder_ci95": [22.6207014087, 66.0689478870],
		"delta_score_ci95": [-65.5893468606, -54.4106531394]}, {"score_coder": 41.5}],
		"flips": {"right_to_wrong": 5, "wrong_to_right": 0}}`)
}

func TestBeyondTheServersList(t *testing.T) {
	in := resultstest.Input(resultstest.Shape{Sequences: 2, Length: 3})
	in.TopK, in.Tokens[0].Rank, in.Tokens[0].CoderTop1 = 20, 0, -1
	expect(t, resultstest.Folder(t, in).Document.KLD,
		`{"kld_is_lower_bound": true, "kld_top_k": 20, "top1_agreement_pct": 75, "top5_agreement_pct": 75}`)
}

func TestSuiteIsItsProbesWithTheTimeSharedOut(t *testing.T) {
	shape := small
	shape.Problems = 12 // three times the tokens of the four sequences
	suite := resultstest.Folder(t, resultstest.Suite(shape))
	aime := resultstest.Folder(t, resultstest.Input(shape))
	code := resultstest.Folder(t, resultstest.CodeProbe(shape))
	expect(t, suite.Document,
		`{"aime2025_benchmark": {"time_share_by_tokens": 0.25, "wall_time_sec": 6, "moe_gpu_sec": 0.75},
		"livecodebench_rolling_window": {"wall_time_sec": 18, "checkpoint_layers": [{"sec": 0.75}],
		"lcb_pass1_easy_coder": "3/4 (75.0%)"}}`)
	got, want := leaves(t, suite.Document), leaves(t, aime.Document)
	maps.Copy(want, leaves(t, code.Document))
	for _, values := range []map[string]any{got, want} {
		maps.DeleteFunc(values, func(key string, _ any) bool {
			return strings.HasSuffix(key, "sec") || strings.HasSuffix(key, "by_tokens") ||
				strings.HasPrefix(key, "caveats.") // a suite's name their benchmarks
		})
	}
	if !maps.Equal(got, want) || !reflect.DeepEqual(suite.Tokens, slices.Concat(aime.Tokens, code.Tokens)) {
		t.Error("the suite differs from its probes")
	}
	if first, last := suite.Tokens[0], suite.Tokens[len(suite.Tokens)-1]; first.Benchmark != "aime2025" ||
		last.Benchmark != "livecodebench" {
		t.Errorf("got the tokens %+v and %+v", first, last)
	}
}

func TestOutlinesOfBenchmarks(t *testing.T) {
	for name, in := range map[string]assemble.Input{
		"suite": resultstest.Suite(small),
		"aime": resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 12, Samples: 4,
			Damage: 0.2}),
		"code": resultstest.Generated(resultstest.Run{Benchmark: results.LiveCodeBench, Problems: 12, Samples: 1,
			Damage: 0.2, Server: true}),
		"longbench": resultstest.Generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 5, Problems: 12,
			Samples: 1, Damage: 0.2, Server: true, TopK: 5}),
	} {
		document := resultstest.Folder(t, in).Document
		document.Caveats = nil // which depend on the answers
		want := leaves(t, document)
		if g := in.Benchmarks[0].Generation; g != nil {
			g.Samples = len(g.Attempts[0].Ref)
			for i := range g.Attempts {
				g.Attempts[i].Ref, g.Attempts[i].Coder = nil, nil
			}
		}
		outline, err := assemble.Outline(in)
		if err != nil {
			t.Fatal(err)
		}
		got := leaves(t, outline)
		for key, value := range want {
			// What a problem's row lacks depends on its answers, and which bins have an interval on the data.
			if strings.Contains(key, ".kld_by_") && value == nil {
				continue
			}
			if other, found := got[key]; !found || (other == nil) != (value == nil) &&
				(value != nil || !strings.Contains(key, "_problems.")) {
				t.Errorf("%s: %s is %v in the outline and %v in the result", name, key, other, value)
			}
		}
	}
}

func TestBenchmarksThatDoNotFitAreRefused(t *testing.T) {
	one := func(name string, attempts ...assemble.Attempt) assemble.Input {
		return generated(name, &assemble.Generation{Attempts: attempts})
	}
	spoilt := func(in assemble.Input, spoil func(*assemble.Input)) assemble.Input { spoil(&in); return in }
	for want, in := range map[string]assemble.Input{
		"1 of the 1 requests to B failed": one(results.AIME2025, attempt("", "70", "!")),
		"2 responses of the ref and 1":    one(results.AIME2025, attempt("", "70 70", "70")),
		"easy, medium or hard":            one(results.LiveCodeBench, attempt("tricky", "70", "70")),
		"is unknown":                      one("other", attempt("", "70", "70")),
		"the score NaN": spoilt(one(results.LongBench, attempt("a", "70", "70")), func(in *assemble.Input) {
			in.Benchmarks[0].Generation.Attempts[0].Ref[0].Score = math.NaN()
		}),
		"not the mean": spoilt(one(results.LongBench, attempt("a", "70", "70")), func(in *assemble.Input) {
			in.Benchmarks[0].Generation.Tasks = []assemble.Reported{{Name: "a", Ref: new(99.0)}}
		}),
		"routing counts for only 0": spoilt(resultstest.Suite(small),
			func(in *assemble.Input) { in.Layers[1].Routing = nil }),
		"belongs to no benchmark": spoilt(resultstest.Suite(small), func(in *assemble.Input) {
			in.Sequences[0].Benchmark = 2
		}),
		"of the prompt was scored": spoilt(resultstest.Input(small),
			func(in *assemble.Input) { in.Sequences[0].Prompt = 2 }),
		"too few for top-5": spoilt(resultstest.Input(small), func(in *assemble.Input) { in.TopK = 4 }),
	} {
		if _, err := assemble.Folder(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
