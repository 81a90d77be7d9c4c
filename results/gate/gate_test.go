package gate

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

var document = results.Document{LayersEvaluated: 2, AIME: &results.Block{
	Divergence: &results.Divergence{
		MeanKLD: 0.06, MeanKLDCI: &metrics.Interval{0.04, 0.08}, Top1: 95, Top5: 99.99999999,
	},
	AIME:    &results.AIMEScore{CorrectCoder: 28},
	Flips:   &results.Flips{RightToWrong: 1},
	Domains: []results.Domain{{Name: "wiki.test", MeanKLD: 0.2}},
	Layers:  []results.Layer{{StateCos: 0.99}, {Layer: 1, StateCos: 0.8}},
}}

func evaluate(text string) (string, error) {
	gate, err := Parse(text)
	if err != nil {
		return "", err
	}
	return gate.Evaluate(document)
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]string{
		"mean_kld>0.05": "mean_kld is 0.06", "mean_kld > 6e-2": "", "mean_kld>=0.06": "is 0.06",
		"top1_agreement_pct<95": "", "top1_agreement_pct<=95": "is 95", "top5_agreement_pct<100": "is 99.99999999",
		"aime2025_correct_coder==28": "is 28", "aime2025_correct_coder==27": "", "flips.right_to_wrong!=0": "is 1",
		"layers_evaluated!=2": "", "aime2025_benchmark.mean_kld>-1": "is 0.06", "wiki.test_mean_kld>0.1": "is 0.2",
		"mean_kld_ci95.0>0.05": "", "mean_kld_ci95[1]>0.05": "is 0.08", "checkpoint_layers.0.state_cos<0.9": "",
		"checkpoint_layers.*.state_cos<0.9": "checkpoint_layers.1.state_cos is 0.8",
	} {
		if got, err := evaluate(text); err != nil || !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestWhatIsNoNumberNeverPasses(t *testing.T) {
	for text, want := range map[string]string{
		"mean_kld": "in quotes", "mean_kld=1": "in quotes", ">1": "in quotes", "mean_kld=>1": "in quotes",
		"mean_kld>nan": "plain number", "top1_agreement_pct<95%": "plain number",
		"mean_kdl>1": "nearest numbers are mean_kld", "top1<1": "are top1_agreement_pct",
		"state_cos<1": "are checkpoint_layers.*.state_cos", "checkpoint_layers.2.state_cos<1": "no key",
		"kld_benchmark.mean_kld>1": "no key", "strata_hot_warm_static_pct<1": "is null",
		"top1_agreement_pct_ci95.0<1": "is null",
		"aime2025_accuracy_coder<1":   "aime2025_correct_coder", "mean_kld_ci95>1": "mean_kld_ci95.0",
	} {
		if _, err := evaluate(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSeveralBlocksAndNamedItems(t *testing.T) {
	document := results.Document{AIME: document.AIME, LCB: &results.Block{
		Divergence: &results.Divergence{MeanKLD: 0.3},
		Task: &results.Task{Groups: []results.Score{{Name: "easy", Delta: new(-10.0)},
			{Name: "hard", Delta: new(-1.0)}}},
	}, LongBench: &results.Block{}}
	for text, want := range map[string]string{
		"livecodebench_rolling_window.mean_kld>0.1": "livecodebench_rolling_window.mean_kld is 0.3",
		"aime2025_benchmark.mean_kld>0.1":           "",
		"mean_kld>1":                                "longbench_benchmark.mean_kld is null",
		"groups.hard.delta_score<-5":                "",
		"groups.*.delta_score<-5":                   "window.groups.easy.delta_score is -10",
		"groups.eazy.delta_score<-5":                "are groups.easy.delta_score",
		"scored_tokens==0":                          "aime2025_benchmark.scored_tokens is 0",
	} {
		gate, _ := Parse(text)
		got, err := gate.Evaluate(document)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	document.LongBench = nil
	gate, _ := Parse("mean_kld>0.1")
	if got, err := gate.Evaluate(document); err != nil || !strings.HasSuffix(got, "window.mean_kld is 0.3") {
		t.Errorf("a bare key must apply to each block: got %q (%v)", got, err)
	}
}
