package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

func expertsOfDemo(more ...string) []string {
	return overriding([]string{"experts", "--ref", "demo", "--ctx", "48", "--limit", "4"}, more...)
}

func TestSavedProfileServesOtherRuns(t *testing.T) {
	isolate(t)
	printed := moeval(t, 0, expertsOfDemo("--out", "profiled", "--tiers", "25,25")...)
	evalstest.Contains(t, printed.stdout, "50.0 % by chance", "routed experts", "profile.json")
	evalstest.Contains(t, string(evalstest.Read(t, "profiled/report.md")), "Hit rate by experts")
	evalstest.Contains(t, string(evalstest.Read(t, "profiled/report.html")), "How often each expert is chosen",
		"Hit rate against cache size")
	saved, err := expertsdoc.ReadProfile("profiled")
	evalstest.Must(t, err)

	measure := func(coder string, more ...string) results.Document {
		return decode[results.Document](t,
			moeval(t, 0, append(onDemo("kld", coder, "--ctx", "48", "--limit", "4", "--json"), more...)...).stdout)
	}
	const views = "tiered:Q8_0,Q4_0,Q2_0+prune:6"
	got := measure(views, "--profile", "profiled")
	want := measure(views, "--calibration", "sample", "--calibration-limit", "4", "--tiers", "25,25")
	if got.KLD.MeanKLD != want.KLD.MeanKLD || got.KLD.MeanKLD == 0 || got.ModelBytes != want.ModelBytes {
		t.Errorf("KLD %v by the profile, and %v by its text", got.KLD.MeanKLD, want.KLD.MeanKLD)
	}
	var hot, all int64
	for _, layer := range saved.Layers {
		for expert, count := range layer.Counts {
			all += count
			if layer.Tiers[expert] == 1 {
				hot += count
			}
		}
	}
	text, err := measure("demo", "--profile", "profiled").KLD.MarshalJSON()
	evalstest.Must(t, err)
	keys := decode[map[string]any](t, string(text))
	if share := keys["strata_tier1_hot_vram_pct"].(float64); keys["strata_tier_source"] != "profile" ||
		math.Abs(share-100*float64(hot)/float64(all)) > 1e-9 {
		t.Errorf("%v %% are hot by %v, want %d of %d", share, keys["strata_tier_source"], hot, all)
	}

	for _, path := range []string{"profiled", filepath.Join("profiled", results.ProfileFile)} {
		evalstest.Contains(t, moeval(t, 1, "compare", path).stderr, "moeval experts", "--profile")
	}
	evalstest.Contains(t, moeval(t, 1, expertsOfDemo("--out", "profiled")...).stderr, "finished run")
	moeval(t, 0, onDemo("kld", "demo", "--ctx", "8", "--limit", "1", "--out", "profiled", "--force")...)
	if left, _ := filepath.Glob("profiled/plots/expert*"); exists("profiled/profile.json") ||
		exists("profiled/plots/hit-rates.png") || len(left) > 0 {
		t.Error("--force left the profile or its figures")
	}
	evalstest.Must(t, os.WriteFile("profiled/profile.json", nil, 0o666))
	moeval(t, 0, onDemo("kld", "demo", "--ctx", "8", "--limit", "1", "--out", "profiled", "--force")...)
	if !exists("profiled/profile.json") {
		t.Error("--force removed a profile that no run wrote")
	}
}

func TestExpertsInBudgets(t *testing.T) {
	isolate(t)
	// One of the demo's experts has 12,288 weights, which as Q4_0 take 6,912 bytes.
	budgets := expertsOfDemo("--vram", "100000", "--ram", "200K", "--expert-format", "q4_0", "--json")
	perLayer := decode[expertsdoc.Document](t, moeval(t, 0, budgets...).stdout)
	printed := moeval(t, 3, append(budgets, "--ranking", "global", "--fail-if", "domains.prose.lru_hit_pct<100")...)
	global := decode[expertsdoc.Document](t, printed.stdout)
	if perLayer.Tiers.Experts != [3]int{10, 25, 45} || global.Tiers.Experts != [3]int{14, 29, 37} ||
		global.Tiers.Bytes[0] != 14*6912 ||
		math.Abs(*global.ChanceHot-100*14./80) > 1e-9 || global.CacheExperts != 8 {
		t.Errorf("in each layer %+v, and globally %+v", perLayer.Tiers, global.Tiers)
	}
}

func TestExpertsOnOneSequence(t *testing.T) {
	isolate(t)
	printed := moeval(t, 0, expertsOfDemo("--limit", "1", "--vram", "1K", "--json", "--out", "one")...)
	evalstest.Contains(t, printed.stderr, "one sequence", "too few", "--vram is too small")
	d := decode[expertsdoc.Document](t, printed.stdout)
	unmeasured := []*float64{
		d.Hot, d.ChanceHot, d.LRU, d.Static, d.Optimal, d.Effective, d.ColdRecall, d.Wasted, d.WastedPerToken,
		d.Layers[1].LRU, d.Domains[0].LRU,
	}
	if slices.ContainsFunc(unmeasured, func(value *float64) bool { return value != nil }) || len(d.Curve) > 0 ||
		d.Recall == nil || d.RecallCI != nil {
		t.Errorf("got %s", printed.stdout)
	}
	_, err := expertsdoc.ReadProfile("one")
	evalstest.Must(t, err)
}

func TestExpertsRefusesBeforeTheWork(t *testing.T) {
	dense := modeltest.Oracle(t, "llama", "ref")
	isolate(t)
	for phrase, arguments := range map[string][]string{
		"name the model":   {"experts"},
		"unknown flag":     expertsOfDemo("--coder", "demo"),
		"one or the other": expertsOfDemo("--ram", "1G", "--tiers", "10,10"),
		"not a size":       expertsOfDemo("--vram", "lots"),
		"layer or global":  expertsOfDemo("--ranking", "best"),
		"Q4_K":             expertsOfDemo("--expert-format", "Q4"),
		"at least 1":       expertsOfDemo("--cache-experts", "0"),
		"no key mean_kld":  expertsOfDemo("--fail-if", "mean_kld>1"),
		"is null":          expertsOfDemo("--limit", "1", "--fail-if", "lru_hit_pct<1"),
	} {
		evalstest.Contains(t, moeval(t, 2, arguments...).stderr, phrase)
	}
	for phrase, arguments := range map[string][]string{
		"dense model":               {"experts", "--ref", dense},
		"does not show its routing": {"experts", "--ref", "http://"},
		"typo.txt":                  expertsOfDemo("--data", "typo.txt"),
	} {
		evalstest.Contains(t, moeval(t, 1, arguments...).stderr, phrase)
	}
	nothingWritten(t)
}
