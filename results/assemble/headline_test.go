package assemble_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/resultstest"
)

// withPassage makes byHand's two sequences problems, and adds a code passage of one scored token that strays far.
func withPassage(uncounted bool) assemble.Input {
	in := byHand()
	in.Benchmarks = []assemble.Benchmark{{Name: results.AIME2025, Problems: []assemble.Problem{{ID: "1"}, {ID: "2"}}}}
	in.Sequences = append(in.Sequences, assemble.Sequence{Domain: "code", IDs: []int32{0, 1}, Uncounted: uncounted})
	in.Tokens = append(in.Tokens, results.Token{
		Sequence: 2, Position: 1, Domain: "code", Token: 1, KLD: 9,
		RefLogProb: -4, CoderLogProb: -8, RefTop1: 1, Rank: 7,
	})
	for i := range in.Layers {
		layer := &in.Layers[i]
		layer.StateCosineSums, layer.MoECosineSums = append(layer.StateCosineSums, -2), append(layer.MoECosineSums, -2)
	}
	in.DifferingSettings, in.ControlKLDs = groupsDiffer, []float64{0.25, 0, 1, 9}
	return in
}

func TestCodePassagesStayOutOfTheHeadline(t *testing.T) {
	block := resultstest.Folder(t, withPassage(true)).Document.AIME
	// The problems' KLDs are 0.5, 0 and 2, and their losses 0. The passage's losses, 4 and 8, are of one token in four.
	expect(t, block, fmt.Sprintf(`{
		"mean_kld": %v, "top1_agreement_pct": %v, "top5_agreement_pct": 100, "median_kld": 0.5, "max_kld": 2,
		"rms_delta_p_pct": 0, "settings_effect": {"share_pct": 50}, "worst_tokens": [{"kld": 2}, {"kld": 0.5}],
		"checkpoint_layers": [{"state_cos": 0.995, "moe_cos": 0.5}], "strata_tier1_hot_vram_pct": 34,
		"headline": {"total_sequences": 2, "scored_tokens": 3, "ppl_ref": 1, "ppl_coder": 1},
		"total_sequences": 3, "scored_tokens": 4, "total_tokens": 8,
		"code_mean_kld": 9, "overall_ppl_ref": %v, "overall_ppl_coder": %v}`, 2.5/3, 200.0/3, math.E, math.E*math.E))
}

func TestTiersThatCountedThePassagesAreLeftOut(t *testing.T) {
	folder := resultstest.Folder(t, withPassage(false))
	evalstest.Warned(t, folder, "tiers are left out")
	if block := folder.Document.AIME; block.Tiers != nil || block.MaxKLD != 2 {
		t.Errorf("got the tiers %+v, and a largest KLD of %v", block.Tiers, block.MaxKLD)
	}
}
