package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
	prunedoc "github.com/moeval/moeval/results/prune"
	"github.com/moeval/moeval/results/resultstest"
)

type sweepRow = map[string]any

var briefText = []string{"--ref", "demo", "--ctx", "48", "--limit", "3", "--calibration-limit", "8"}

// onSweep is a brief sweep of the demo, which has 16 experts in each of 5 layers, and chooses 2. Later flags win.
func onSweep(more ...string) []string {
	usual := slices.Concat([]string{"prune", "--device", "m5_air", "--protect", "1"}, briefText)
	if !slices.Contains(more, "--max-tokens") { // which needs a rubric
		usual = append(usual, "--rubric", "none")
	}
	return overriding(usual, more...)
}

func sweepOf(t *testing.T, more ...string) []sweepRow {
	t.Helper()
	text := moeval(t, 0, onSweep(append(more, "--json")...)...).stdout
	resultstest.CheckSchema(t, schemaNamed(t, "pruning"), []byte(text))
	return decode[[]sweepRow](t, text)
}

func TestSweepEqualsItsCodersOneByOne(t *testing.T) {
	isolate(t)
	rows := sweepOf(t, "--keep", "75%,12,8", "--criterion", "reap,random", "--cache-experts", "8", "--expert-format",
		"q2_0", "--out", "sweep")
	var names []string
	for _, row := range rows {
		names = append(names, row["variant"].(string))
		for plain, built := range map[string]string{
			"total_expert_gb": "total_expert_gb_q2_0", "nonresident_expert_gb": "nonresident_expert_gb_m5_air",
			"decode_tok_s":            "m5_decode_tok_s_4th_moce",
			"oos_hit_rate_moce":       "oos_hit_rate_lru_moce009",
			"oos_misses_per_tok_moce": "oos_misses_per_tok_lru_moce009",
		} {
			if row[plain] == nil || row[plain] != row[built] {
				t.Errorf("%s is %v, and %s %v", plain, row[plain], built, row[built])
			}
		}
		const expertBytes = 3 * 64 * 64 * 18 / 64
		kept, misses := row["k_experts"].(float64), row["oos_misses_per_tok_moce"].(float64)
		for key, want := range map[string]float64{
			"total_expert_gb":       5 * kept * expertBytes / 1e9,
			"nonresident_expert_gb": 5 * (kept - 8) * expertBytes / 1e9,
			"decode_tok_s":          1 / (0.012 + misses*expertBytes/6.8e9), "oos_hit_rate_moce": 1 - misses/10,
		} {
			if math.Abs(row[key].(float64)-want) > 1e-12 {
				t.Errorf("%s: %s is %v, want %v", row["variant"], key, row[key], want)
			}
		}
		if gain := row["oos_hit_rate_gain_moce"].(float64); (gain > 0) != (kept > 8) ||
			(row["oos_hit_rate_lru0"] == 1.0) != (kept == 8) {
			t.Errorf("%s gains %v on %v", row["variant"], gain, row["oos_hit_rate_lru0"])
		}
	}
	if want := []string{"K16_unpruned", "K12_reap", "K12_random", "K8_reap", "K8_random"}; !slices.Equal(names, want) {
		t.Fatalf("%v, want %v", names, want)
	}
	for _, row := range rows[1:3] {
		document := decode[results.Document](t, moeval(t, 0,
			append([]string{"kld", "--json", "--coder", row["coder"].(string)}, briefText...)...).stdout)
		if kept := decode[any](t, asJSON(t, document.KeptExperts)); len(document.KeptExperts) != 5 ||
			!reflect.DeepEqual(kept, row["kept_experts"]) {
			t.Errorf("%s keeps %v, and alone %v", row["variant"], row["kept_experts"], kept)
		}
		alone := document.KLD
		got := []any{
			row["tier1_mean_kld"], row["tier1_mean_top1_pct"], row["tier1_ppl_overall"], rows[0]["tier1_ppl_overall"],
		}
		if want := []any{alone.MeanKLD, alone.Top1, alone.Overall.Coder, alone.Overall.Ref}; !slices.Equal(got, want) {
			t.Errorf("%s: %v, and alone %v", row["variant"], got, want)
		}
	}
	if whole := rows[0]; whole["tier1_mean_kld"] != 0.0 || whole["oos_kld_cost_moce"].(float64) <= 0 ||
		whole["tier2_pass_str"] != nil {
		t.Errorf("the unpruned row is %v", whole)
	}
	tokens, err := parquet.ReadFile[prunedoc.Token]("sweep/tokens.parquet")
	if want := (5 + 3) * int(rows[0]["scored_tokens"].(float64)); err != nil || len(tokens) != want ||
		tokens[0].Position != 1 {
		t.Errorf("%d tokens, want %d: %v", len(tokens), want, err)
	}
	page, err := os.ReadFile("sweep/report.html")
	evalstest.Must(t, err)
	evalstest.Contains(t, string(page), fmt.Sprintf(`>%.3f<small class="under">[`, rows[0]["oos_hit_rate_moce"]))
	for _, name := range []string{"report.html", "report.md", "plots/pruning-routing.png", "plots/pruning-size.png",
		"tables/pruning.csv"} {
		if !exists(filepath.Join("sweep", name)) {
			t.Errorf("no %s", name)
		}
	}
	alone := sweepOf(t, "--keep", "75%", "--cache-experts", "8", "--expert-format", "Q2_0", "--threads", "1")
	if !reflect.DeepEqual(alone, rows[:2]) {
		t.Errorf("rows depend on the others, or on threads:\n%v\n%v", alone, rows[:2])
	}
}

func TestSweepWithoutAPrior(t *testing.T) {
	isolate(t)
	for key, flags := range map[string][]string{"oos_hit_rate_lru_moce0": {"--lambda", "0"},
		"oos_hit_rate_lru_moce009": {"--protect", "2"}} {
		for _, row := range sweepOf(t, append(flags, "--keep", "12", "--cache-experts", "4")...) {
			if row[key] != row["oos_hit_rate_lru0"] || row[key] == 1.0 || row["oos_kld_cost_moce"] != 0.0 {
				t.Errorf("%v: %v", flags, row)
			}
		}
	}
}

func TestSweepOnDevices(t *testing.T) {
	isolate(t)
	// This is room for 5.5 experts in each layer.
	evalstest.Must(t, os.WriteFile("tiny box.json", []byte(`{"resident_gb": 0.00067584, "prefill_tok_s": 100}`), 0o666))
	row := sweepOf(t, "--keep", "8", "--device", "tiny box.json")[0]
	if speed, present := row["tiny_decode_tok_s_4th_moce"]; !present || speed != nil ||
		row["oos_cache_experts"] != 5.0 || row["nonresident_expert_gb_tiny_box"] == nil {
		t.Errorf("%v", row)
	}
	printed := moeval(t, 3, onSweep("--keep", "8", "--device", "here", "--fail-if", "decode_tok_s>0", "--fail-if",
		"K8_reap.tier1_mean_kld>0.01")...)
	for _, want := range []string{"Every variant fits in the cache whole", "Speeds are modelled",
		"do not tell the variants apart", "K8_reap.tier1_mean_kld is", "same as the calibration"} {
		if !strings.Contains(strings.Join(strings.Fields(printed.stdout+printed.stderr), " "), want) {
			t.Errorf("no %q in\n%s%s", want, printed.stdout, printed.stderr)
		}
	}
}

func TestSweepAnswersTheRubricAndWrites(t *testing.T) {
	isolate(t)
	rows := sweepOf(t, "--keep", "8", "--max-tokens", "1", "--write", "pruned", "--out", "sweep")
	documents := resultstest.Documents(t, "sweep", "pruning")
	resultstest.CheckSchema(t, schemaNamed(t, "run"), documents["run"][0])
	truncated := 0.0
	for _, text := range documents["sample"] {
		resultstest.CheckSchema(t, schemaNamed(t, "sample"), text)
		if sample := decode[results.Sample](t, string(text)); sample.Truncated && sample.Group == "K8_reap" {
			truncated++
		}
	}
	if len(documents["sample"]) != 40 || truncated == 0 || rows[1]["tier2_truncated"] != truncated ||
		exists("sweep/journal.jsonl") {
		t.Errorf("%d samples, %v truncated: %v", len(documents["sample"]), truncated, rows[1])
	}
	written := decode[results.Document](t,
		moeval(t, 0, append([]string{"kld", "--json", "--coder", "pruned"}, briefText...)...).stdout)
	if written.KLD.MeanKLD != rows[1]["tier1_mean_kld"] {
		t.Errorf("the checkpoint has a KLD of %v, and its row %v", written.KLD.MeanKLD, rows[1]["tier1_mean_kld"])
	}
}

// intruder takes a folder's name when the result is printed, which is between the sweep and the writing.
type intruder struct{ dir string }

func (i intruder) Write(text []byte) (int, error) { return len(text), os.WriteFile(i.dir, nil, 0o666) }

func TestFailedWriteKeepsTheSweep(t *testing.T) {
	isolate(t)
	var stderr strings.Builder
	status := run(t.Context(), onSweep("--keep", "8", "--write", "pruned", "--out", "sweep", "--json"),
		intruder{"pruned"}, &stderr)
	if status != statusError || !strings.Contains(stderr.String(), "results are saved in sweep") ||
		!exists("sweep/result.json") {
		t.Errorf("status %d: %s", status, &stderr)
	}
}

func TestSweepKeepsItsFolderOutOfALinkedCheckpoint(t *testing.T) {
	isolate(t)
	evalstest.Must(t, os.Mkdir("pruned", 0o777))
	testenv.Symlink(t, "pruned", "link")
	evalstest.Contains(t, moeval(t, 2, onSweep("--keep", "8", "--write", "pruned", "--out", "link/run")...).stderr,
		"folder of its own")
}

func TestSweepsThatAreRefused(t *testing.T) {
	isolate(t)
	for _, c := range []struct {
		status      int
		flags, want string
	}{
		{2, "--keep half", "--keep takes"},
		{2, "--keep 120%", "--keep takes"},
		{2, "--criterion best", "--criterion takes"},
		{2, "--expert-format Q4_K_M", "no ggml format"},
		{2, "--lambda NaN", "--lambda"},
		{2, "--cache-experts 0", "--cache-experts"},
		{2, "--device m6", "no file"},
		{2, "--coder demo", "unknown flag"},
		{2, "--keep 8,12 --write pruned", "one variant"},
		{2, "--keep 8 --write pruned --out pruned/run", "folder of its own"},
		{2, "--fail-if mean_kld>1", "tier1_mean_kld"},
		{2, "--fail-if tier2_stalls>0", "is null"},
		{1, "--keep 1", "each token needs 2"},
		{1, "--keep 17", "more than 16"},
		{1, "--rubric missing.json", "missing.json"},
		{1, "--data a_ci95=sample", "is taken"},
		{1, "--memory 1M", "too little"},
	} {
		if printed := moeval(t, c.status, onSweep(strings.Fields(c.flags)...)...); !strings.Contains(printed.stderr,
			c.want) {
			t.Errorf("%s: %s, want %q", c.flags, printed.stderr, c.want)
		}
		nothingWritten(t)
	}
}

func TestSweepOfAnEarlierRelease(t *testing.T) {
	path, err := filepath.Abs("../../results/prune/testdata/version-1.json")
	evalstest.Must(t, err)
	text, err := os.ReadFile(path)
	evalstest.Must(t, err)
	evalstest.Must(t, resultstest.Validate(t, schemaNamed(t, "pruning"), false, text))
	if resultstest.Validate(t, schemaNamed(t, "pruning"), false,
		[]byte(strings.Replace(string(text), `"tier1_ppl_prose": `, `"tier1_ppl_prose": "3", "x": `, 1))) == nil {
		t.Error("a perplexity may be text")
	}
	isolate(t)
	printed := moeval(t, 0, "compare", path, "--format", "csv", "--table", "pruning-routing").stdout
	if !strings.Contains(printed, "\nK8_reap,4,") {
		t.Error(printed)
	}
}
