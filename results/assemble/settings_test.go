package assemble_test

import (
	"math"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/resultstest"
)

var groupsDiffer = []results.Setting{{Name: "expert groups", Ref: "8", Coder: "none", Layers: []int{1, 2}}}

func TestTheEffectOfSettingsByHand(t *testing.T) {
	in := byHand()
	in.DifferingSettings, in.ControlKLDs = groupsDiffer, []float64{0.34, 0.3, 0.35}
	// The mean is 0.99/3, against the coder's 2.5/3. The sequences' residuals are +0.01 and -0.01, so the standard
	// error is sqrt(2 × 2 × 0.01²)/3, and t is 12.7062047362.
	expect(t, resultstest.Folder(t, in).Document, `{
		"differing_settings": [{"name": "expert groups", "ref": "8", "coder": "none", "layers": [1, 2]}],
		"kld_benchmark": {"settings_effect": {
			"mean_kld": 0.33, "mean_kld_ci95": [0.245291968425, 0.414708031575], "share_pct": 39.6}}}`)

	in.ControlKLDs = []float64{0.5, 0, 2}
	if share := resultstest.Folder(t, in).Document.KLD.SettingsEffect.Share; share != 100 {
		t.Errorf("identical weights have a share of %v", share)
	}
	in.ControlKLDs = nil
	if document := resultstest.Folder(t, in).Document; document.KLD.SettingsEffect != nil ||
		document.DifferingSettings == nil {
		t.Errorf("without a control, got %+v", document.KLD.SettingsEffect)
	}
}

func TestEachBlockOfASuiteHasItsOwnEffect(t *testing.T) {
	in := resultstest.Suite(small)
	in.DifferingSettings = groupsDiffer
	for _, token := range in.Tokens {
		in.ControlKLDs = append(in.ControlKLDs, []float64{0.25, 0.5}[in.Sequences[token.Sequence].Benchmark])
	}
	const both = `{"aime2025_benchmark": {"settings_effect": {"mean_kld": 0.25}},
		"livecodebench_rolling_window": {"settings_effect": {"mean_kld": 0.5}}}`
	expect(t, resultstest.Folder(t, in).Document, both)

	in.Tokens, in.ControlKLDs = nil, nil
	outline, err := assemble.Outline(in)
	if err != nil || outline.AIME.SettingsEffect == nil || outline.LCB.SettingsEffect.MeanKLDCI == nil {
		t.Errorf("the outline lacks the effect's keys (%v)", err)
	}
}

func TestAControlThatDoesNotFitIsRefused(t *testing.T) {
	for want, klds := range map[string][]float64{"2 of 3 tokens": {1, 1},
		"sequence 1, position 2": {1, math.NaN(), 1}} {
		in := byHand()
		in.DifferingSettings, in.ControlKLDs = groupsDiffer, klds
		if _, err := assemble.Folder(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
