package assemble_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/resultstest"
)

var small = resultstest.Shape{
	Layers: 6, Experts: 8, Sequences: 4, Length: 30, Domains: []string{"math", "code"}, Problems: 3, Damage: 0.1,
}

// leaves maps the dotted path of each plain value in a JSON text to the value. Numbers are json.Number.
func leaves(t *testing.T, value any) map[string]any {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		t.Fatal(err)
	}
	found := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				walk(path+"."+key, item)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprint(path, ".", i), item)
			}
		default:
			found[path[1:]] = value
		}
	}
	walk("", tree)
	return found
}

// expect compares the keys of a JSON object with the same keys of a value.
func expect(t *testing.T, value any, object string) {
	t.Helper()
	got := leaves(t, value)
	for path, want := range leaves(t, json.RawMessage(object)) {
		found, present := got[path]
		wantNumber, numeric := want.(json.Number)
		if gotNumber, ok := found.(json.Number); ok && numeric {
			a, _ := gotNumber.Float64()
			b, _ := wantNumber.Float64()
			if math.Abs(a-b) <= 1e-9*math.Abs(b) {
				continue
			}
		}
		if !present || found != want {
			t.Errorf("%s: got %v (present: %v), want %v", path, found, present, want)
		}
	}
}

func TestBlockMatchesStatsmodels(t *testing.T) {
	text, err := os.ReadFile("../../metrics/testdata/statistics.json")
	if err != nil {
		t.Fatal(err)
	}
	var fixture struct {
		Tokens struct {
			Cluster, Rank   []int32
			Ref, Coder, KLD []float64
		}
		Block json.RawMessage
	}
	if err := json.Unmarshal(text, &fixture); err != nil {
		t.Fatal(err)
	}
	in := assemble.Input{Protocol: assemble.ProtocolLlamaCpp, Decode: func([]int32) string { return "" }}
	f := fixture.Tokens
	for i, number := range f.Cluster {
		if int(number) == len(in.Sequences) {
			domain := "b"
			if number < 5 {
				domain = "a"
			}
			in.Sequences = append(in.Sequences, assemble.Sequence{Domain: domain, IDs: []int32{0}})
		}
		sequence := &in.Sequences[number]
		in.Tokens = append(in.Tokens, results.Token{
			Sequence: number, Position: int32(len(sequence.IDs)), Domain: sequence.Domain, KLD: f.KLD[i],
			RefLogProb: -f.Ref[i], CoderLogProb: -f.Coder[i], Rank: f.Rank[i], CoderTop1: f.Rank[i] - 1,
		})
		sequence.IDs = append(sequence.IDs, 0)
	}
	block := resultstest.Folder(t, in).Document.KLD
	expect(t, block, string(fixture.Block))
	expect(t, block, `{"total_sequences": 12, "a_total_sequences": 5, "excluded_mass_ref": null}`)
}

// byHand has two sequences of 2 and 4 tokens, a dense layer and five MoE layers of four experts.
func byHand() assemble.Input {
	in := assemble.Input{
		Sequences: []assemble.Sequence{{IDs: []int32{0, 1}}, {IDs: []int32{2, 3, 4, 5}}},
		Tokens: []results.Token{
			{Sequence: 0, Position: 1, Token: 1, KLD: 0.5, Rank: 1},
			{Sequence: 1, Position: 2, Token: 4, KLD: 0, Rank: 1},
			{Sequence: 1, Position: 3, Token: 5, KLD: 2, RefTop1: 6, CoderTop1: 7, Rank: 2},
		},
		TierPercents: &[2]float64{25, 25}, WallSeconds: 4,
		Decode: func(ids []int32) (text string) {
			for _, id := range ids {
				text += "abcdefg\xe4"[id : id+1]
			}
			return text
		},
	}
	for i := range 6 {
		layer := assemble.Layer{
			MoE: i > 0, FeedForwardSeconds: 0.5, StateCosineSums: []float64{2, 3.97}, MoECosineSums: []float64{1, 2},
			Routing: []assemble.Routing{{
				Selections: [2][]int64{{4, 3, 2, 1}, {4, 3, 2, 1}}, Predicted: [2][]int64{{4, 0, 1, 0}, {0, 0, 2, 1}},
			}},
		}
		if i == 1 {
			layer.Routing[0].Selections[1], layer.Routing[0].Predicted = []int64{1, 2, 3, 4}, [2][]int64{}
		}
		in.Layers = append(in.Layers, layer)
	}
	return in
}

func TestLayersTiersAndWorstTokensByHand(t *testing.T) {
	// Layer 1 has 2 hot, 4 warm and 14 cold selections; the four others 8, 6 and 6, with 4 cold ones foreseen.
	// The state cosine is 5.97/6, and its standard error sqrt(2 × 2 × 0.01²)/6, times t = 12.7062047362.
	block := resultstest.Folder(t, byHand()).Document.KLD
	expect(t, block, `{
		"total_tokens": 6, "scored_tokens": 3, "moe_gpu_sec": 3, "moe_layer_tokens_per_sec": 10,
		"end_to_end_tokens_per_sec": 1.5,
		"strata_tier_source": "cross-fitted", "strata_tier1_hot_vram_pct": 34, "strata_tier2_warm_ram_pct": 28,
		"strata_tier3_cold_disk_pct": 38, "strata_hot_warm_static_pct": 62, "strata_chance_hot_warm_pct": 50,
		"strata_deep_layers_2_5_hot_warm_pct": 70, "strata_router_lookahead_effective_hit_pct": 78,
		"checkpoint_layers": [
			{"layer": 0, "moe_cos": 0.5, "state_cos": 0.995, "state_cos_ci95": [0.952645984213, 1]},
			{"layer": 1, "tiers": {"strata_hot_warm_static_pct": 30}}],
		"worst_tokens": [{"kld": 2, "context": "cde", "token": "f", "top1_ref": "g", "top1_coder": "<0xE4>"},
		{"context": "a"}]}`)
	if len(block.WorstTokens) != 2 || block.Layers[0].Tiers != nil {
		t.Errorf("listed a token without error, or tiers for a dense layer: %+v", block)
	}

	in := byHand()
	for i := 1; i < 6; i++ {
		in.Layers[i].Tiers, in.Layers[i].Routing[0].Predicted = []uint8{3, 3, 3, 1}, [2][]int64{}
	}
	expect(t, resultstest.Folder(t, in).Document.KLD,
		`{"strata_tier_source": "expert_tiers", "strata_tier1_hot_vram_pct": 13,
		"strata_chance_hot_warm_pct": 25, "strata_router_lookahead_effective_hit_pct": null}`)
}

func TestProblemsByHand(t *testing.T) {
	in := byHand()
	var problems []assemble.Problem
	for _, pair := range [][2]int{{1, 1}, {1, 2}, {1, 3}, {2, 1}, {2, 3}, {2, 2}} {
		problems = append(problems, assemble.Problem{
			Gold: 1, Ref: []assemble.Answer{{Value: pair[0]}},
			Coder:        []assemble.Answer{{Value: pair[1], Probability: 0.5}},
			ProbeContext: "solution",
		})
	}
	in.Benchmarks = []assemble.Benchmark{{Name: results.AIME2025, Problems: problems}}
	problems[2].Coder, problems[2].ProbeContext, problems[2].Truncated = nil, "problem", true
	expect(t, resultstest.Folder(t, in).Document, `{
		"aime2025_benchmark": {"aime2025_accuracy_coder": "2/6 (33.33%)", "aime2025_accuracy_ref": "3/6 (50.0%)",
			"aime2025_exact_match_agreement_pct": 33.3333333333, "probe_context": "mixed",
			"aime2025_truncated_problems": 1,
			"flips": {"right_to_wrong": 2, "wrong_to_right": 1, "wrong_to_other_wrong": 1, "pct": 50, "mcnemar_p": 1}},
		"aime2025_problems": [{"correct": true}, {"pred_ref": 1, "pred_coder": 2, "correct": false, "correct_ref": true,
			"top3": [2], "top3_probs": [0.5]}, {"pred_coder": null}]}`)
}

func TestWhatCannotBeMeasuredIsNull(t *testing.T) {
	alone := resultstest.Folder(t, resultstest.Input(resultstest.Shape{Layers: 2, Experts: 4, Sequences: 1, Length: 9}))
	expect(t, alone.Document.KLD,
		`{"mean_kld": 0, "mean_kld_ci95": null, "overall_delta_ppl": 0, "top1_agreement_pct": 100,
		"strata_tier_source": null, "strata_hot_warm_static_pct": null, "strata_deep_layers_0_1_hot_warm_pct": null}`)
	for _, want := range []string{"no intervals", "one sequence gives none"} {
		if !strings.Contains(strings.Join(alone.Run.Warnings, "\n"), want) {
			t.Errorf("no warning of %q in %q", want, alone.Run.Warnings)
		}
	}
	dense := resultstest.Folder(t, resultstest.Input(resultstest.Shape{Layers: 5, Sequences: 10, Length: 1001}))
	expect(t, dense.Document.KLD, `{"mean_kld_ci95": [0, 0], "overall_delta_ppl_ci95": [0, 0], "p999_kld_ci95": [0, 0],
		"moe_layer_tokens_per_sec": null, "strata_tier1_hot_vram_pct": null,
		"strata_deep_layers_1_4_hot_warm_pct": null}`)
	if len(dense.Run.Warnings) > 0 {
		t.Errorf("warned of %q", dense.Run.Warnings)
	}
}

func TestOutlineHasTheSameKeysAndNulls(t *testing.T) {
	for _, shape := range []resultstest.Shape{
		small, {Layers: 2, Experts: 4, Sequences: 1, Length: 30, Damage: 0.1},
		{Layers: 2, Sequences: 3, Length: 30, Damage: 0.1},
	} {
		in := resultstest.Input(shape)
		in.Protocol = assemble.ProtocolLlamaCpp
		outline, err := assemble.Outline(in)
		if err != nil {
			t.Fatal(err)
		}
		got, want := leaves(t, outline), leaves(t, resultstest.Folder(t, in).Document)
		for key := range want {
			if strings.Contains(key, ".kld_by_") && got[key] == nil && want[key] != nil {
				t.Errorf("%+v: the outline lacks %s", shape, key)
			}
		}
		isOfBin := func(key string, _ any) bool { return strings.Contains(key, ".kld_by_") } // it has all that can be
		maps.DeleteFunc(got, isOfBin)
		maps.DeleteFunc(want, isOfBin)
		if !maps.EqualFunc(got, want, func(a, b any) bool { return (a == nil) == (b == nil) }) {
			t.Errorf("%+v: got %v, want %v", shape, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	}
}

func TestMeasurementsThatDoNotFitAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*assemble.Input){
		"no token was scored":        func(in *assemble.Input) { in.Tokens = nil },
		"position 4: the KLD is NaN": func(in *assemble.Input) { in.Tokens[3].KLD = math.NaN() },
		"out of order":               func(in *assemble.Input) { in.Tokens[1] = in.Tokens[0] },
		"no such sequence":           func(in *assemble.Input) { in.Tokens[0].Sequence = 9 },
		"has no token 99":            func(in *assemble.Input) { in.Tokens[0].Token = 99 },
		"rank 0":                     func(in *assemble.Input) { in.Tokens[0].Rank = 0 },
		"token's domain":             func(in *assemble.Input) { in.Tokens[0].Domain = "" },
		"layer 2: the cosines":       func(in *assemble.Input) { in.Layers[2].MoECosineSums[1] = math.NaN() },
		"cosines for 0 of 4":         func(in *assemble.Input) { in.Layers[2].StateCosineSums = nil },
		"number of experts": func(in *assemble.Input) {
			in.Layers[2].Routing[0].Selections[1] = []int64{1}
		},
		"more often than":               func(in *assemble.Input) { in.Layers[2].Routing[0].Predicted[1][0] = 1e9 },
		"expert_tiers must":             func(in *assemble.Input) { in.Layers[0].Tiers = make([]uint8, 8) },
		"add up to 100":                 func(in *assemble.Input) { in.TierPercents = &[2]float64{60, 60} },
		"ppl_coder: +Inf is not a fini": func(in *assemble.Input) { in.Tokens[0].CoderLogProb = -1e9 },
	} {
		in := resultstest.Input(small)
		spoil(&in)
		if _, err := assemble.Folder(in); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, want)
		}
	}
}

func TestCheckDomains(t *testing.T) {
	if err := assemble.CheckDomains([]string{"math", "math", "", "wiki.test", "数学", "Overall"}); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"overall", "a\nb", "\xff"} {
		if assemble.CheckDomains([]string{name}) == nil {
			t.Errorf("accepted %q", name)
		}
	}
}
