package main

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	kvdoc "github.com/moeval/moeval/results/kv"
)

const noTasks = "--skip=instruction,arithmetic,passkey,longbench"

func profilesOf(t *testing.T, arguments ...string) kvdoc.Document {
	t.Helper()
	usual := []string{"kv", "--json", "--out", t.TempDir(), "--sequences", "2", "--scored", "8", "--limit", "1"}
	return decode[kvdoc.Document](t, moeval(t, 0, overriding(usual, arguments...)...).stdout)
}

func TestKVProfiles(t *testing.T) {
	isolate(t)
	d := profilesOf(t, "--ref", "demo", "--contexts", "256", "--max-tokens", "17",
		"--profiles", "f32,exact,shortlist_base,quality,blind=codec=f16+read=window:0:16")
	truth := d.BackendTruth["demo"]["256"]
	for _, name := range []string{"dense", "f32"} {
		if p := truth.Profiles[name]; *p.MaxKLD != 0 || *p.Top1 != 100 || p.FirstDifference != nil ||
			!*truth.OutputMatch[name] {
			t.Errorf("%s differs from dense: %+v", name, p)
		}
	}
	// 272 positions of 5 layers, 2 heads, a key and a value of 32 channels. A packed value takes 5 bits.
	const values = 272 * 5 * 2 * 2 * 32
	if p := truth.Profiles["exact"]; *p.HalfBytes != 2*values || p.Parts.Codes+p.Parts.Scales != values*5/8 ||
		*p.MeanKLD <= 0 || p.Verdicts != nil {
		t.Errorf("exact: %+v, %+v", p, p.Parts)
	}
	for _, name := range []string{"dense", "f32"} {
		if p := truth.Profiles[name]; *p.ResidentBytes != 4*values || *p.HalfRatio != 2 {
			t.Errorf("%s holds %d bytes, want %d", name, *p.ResidentBytes, 4*values)
		}
	}
	for name, want := range map[string]string{"f32": "no saving", "shortlist_base": "not exercised",
		"blind": "no saving"} {
		if got := strings.Join(truth.Profiles[name].Verdicts, ", "); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if p := truth.Profiles["quality"]; *p.SelectorMicroseconds <= 0 || len(d.Selectors) != 1 ||
		d.Selectors[0].HeldOutPages == 0 {
		t.Errorf("quality: %+v, %+v", p, d.Selectors)
	}

	// A profile that reads only the last page or two cannot write what dense writes, unless it is handed dense's
	// tokens.
	instances := d.LongBenchMini["demo"]["256"].Rows
	for _, task := range d.CompactTask["demo"]["256"].Tasks {
		instances = append(instances, task.Instances...)
		if !slices.Contains(task.Verdicts, "uninformative") {
			t.Errorf("%s: the demo's model cannot do it, yet the verdicts are %v", task.Name, task.Verdicts)
		}
	}
	parted := 0
	for _, instance := range instances {
		dense, blind := instance.Profiles["dense"], instance.Profiles["blind"]
		if instance.Profiles["f32"].Text != dense.Text {
			t.Errorf("%s: f32 wrote %q, and dense %q", instance.PromptID, instance.Profiles["f32"].Text, dense.Text)
		}
		if blind.Text != dense.Text && blind.FirstDifference != nil {
			parted++
		}
	}
	if len(instances) < 4 || parted <= len(instances)/2 || *truth.OutputMatch["blind"] {
		t.Errorf("the blind profile parted from dense in %d of %d answers", parted, len(instances))
	}
}

func TestKVDoesNotDependOnThreadsOrCompany(t *testing.T) {
	isolate(t)
	scores := func(arguments ...string) []any {
		d := profilesOf(t, slices.Concat([]string{"--ref", "demo", "--contexts", "128", "--max-tokens", "4", noTasks},
			arguments)...)
		p := d.BackendTruth["demo"]["128"].Profiles["mine"]
		return []any{*p.MeanKLD, *p.MaxKLD, *p.Text, *p.ResidentBytes, *p.AttentionMass}
	}
	const mine = "mine=exact+storage=random:0.3+read=random:16:16:2"
	alone := scores("--profiles", mine, "--threads", "1")
	if got := scores("--profiles", "q4_0,"+mine, "--threads", "3"); !reflect.DeepEqual(got, alone) {
		t.Errorf("got %v, and alone %v", got, alone)
	}
	if got := scores("--profiles", mine, "--compress", "always"); got[0] == alone[0] {
		t.Error("--compress always changes nothing")
	}
}

func TestKVPagesOnlyAttention(t *testing.T) {
	hybrid, latent := modeltest.Oracle(t, "qwen3_next", "ref"), modeltest.Oracle(t, "deepseek_v3", "ref")
	isolate(t)
	evalstest.Contains(t, moeval(t, 1, "kv", "--ref", latent).stderr, "cannot be paged", "latent attention")
	nothingWritten(t)
	d := profilesOf(t, "--ref", hybrid, "--contexts", "64", "--max-tokens", "1", "--profiles", "exact", noTasks)
	if got := *d.BackendTruth[d.Model]["64"].Profiles["exact"].HalfBytes; got != 64*2*2*32*2 ||
		!slices.Equal(d.Paged, []int{3}) || len(d.Unpaged) != 1 {
		t.Errorf("%d bytes as fp16 in the layers %v, and not in %v", got, d.Paged, d.Unpaged)
	}
}

func TestKVGates(t *testing.T) {
	isolate(t)
	usual := []string{
		"kv", "--ref", "demo", "--contexts", "64", "--sequences", "2", "--scored", "8", "--max-tokens", "2",
		"--profiles", "q8_0,codec=affine2", noTasks,
	}
	got := moeval(t, 3, append(usual, "--fail-if", "mean_kld>0.01", "--out", "gated")...)
	_, verdict, _ := strings.Cut(got.stderr, "moeval: ")
	evalstest.Contains(t, verdict, "affine2")
	if strings.Contains(verdict, "q8_0") {
		t.Errorf("the profile that passed is blamed: %s", verdict)
	}
	if plots, _ := filepath.Glob("gated/plots/*.png"); len(plots) < 2 {
		t.Errorf("drew %v", plots)
	}
	evalstest.Contains(t, moeval(t, 2, append(usual, "--fail-if", "mean_kdl>1")...).stderr, "mean_kdl")
}

func TestKVRefusals(t *testing.T) {
	short := evalstest.File(t, "short.txt", "A few words.")
	isolate(t)
	for phrase, arguments := range map[string][]string{
		"--contexts": {"--contexts", "8"}, "no preset": {"--profiles", "exat"}, "--compress": {"--compress", "never"},
		"--skip":   {"--skip", "x"},
		"--scored": {"--scored", "0"}, "--data": {noTasks, "--data", "x"}, "unknown flag": {"--coder", "demo"},
	} {
		evalstest.Contains(t, moeval(t, 2, overriding([]string{"kv", "--ref", "demo"}, arguments...)...).stderr, phrase)
	}
	for phrase, arguments := range map[string][]string{
		"longer text": {"--text", short}, "typo.txt": {"--text", "typo.txt"}, "too little": {"--memory", "1M"},
		"longer --calibration": {"--calibration", short}, "held out": {"--calibration-limit", "2"},
	} {
		evalstest.Contains(t, moeval(t, 1, overriding([]string{"kv", "--ref", "demo"}, arguments...)...).stderr, phrase)
	}
	nothingWritten(t)
}
