package plots

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/prune"
)

// ranked makes up a group of runs, each worse than the one before, and most of them smaller.
func ranked(runs, layers int, damage float64, name string) compare.Group {
	group := compare.Group{
		Title: "kld on wiki.txt", Benchmark: results.KLD, Ref: "example/Tiny", RankedBy: compare.MeanKLD,
	}
	for i := range runs {
		worse := damage * math.Pow(20, float64(i)/float64(runs))
		kld, size := 50*worse*worse, 8e9*math.Pow(0.3, float64(i)/float64(runs))
		if i%4 == 3 {
			size *= 1.4
		}
		run := compare.Entry{
			Name: fmt.Sprintf(name, i), Bytes: new(int64(size)), Pareto: new(i%4 != 3), MeanKLD: &kld,
			MeanKLDCI: within(kld, 0.2), Top1: new(100 - 300*worse),
			Scores: []results.Score{{Ref: new(80.0), RefCI: within(80, 0.1), Coder: new(80 - 300*worse),
				Delta: new(-300 * worse)}},
			Tiers: &compare.Tiers{
				Hot: new(20.0), Warm: new(35.0), Cold: new(45.0), ChanceHotWarm: new(45.0), LookAhead: new(90.0),
			},
		}
		if strings.HasSuffix(name, ".gguf") { // as the first release saved it, without a label
			run.Model = run.Name
		}
		for step, percent := range []float64{50, 90, 99, 99.9, 100} {
			at := kld * math.Pow(3, float64(step-1))
			run.Tail = append(run.Tail, compare.TailPoint{Percent: percent, KLD: at, CI: within(at, 0.3)})
		}
		for _, layer := range faultyLayers(layers, worse) {
			run.Layers = append(run.Layers, compare.Layer{
				Layer: layer.Layer, StateCos: layer.StateCos, MoECos: layer.MoECos, LayerDetail: layer.LayerDetail,
			})
		}
		if i > 0 {
			difference := kld - *group.Entries[i-1].MeanKLD
			group.Pairs = append(group.Pairs, compare.Pair{First: group.Entries[i-1].Name, Second: run.Name,
				Neighbours: true, Figure: compare.MeanKLD,
				Difference: difference, CI: within(difference, 1.2-float64(i%2)),
				Verdict: []string{compare.WithinNoise, compare.Real}[i%2]})
		}
		group.Entries = append(group.Entries, run)
	}
	return group
}

func compared(t *testing.T, c compare.Comparison) map[string]drawing {
	t.Helper()
	figures, err := OfComparison(c)
	return read(t, figures, err)
}

func TestRunsCompared(t *testing.T) {
	for name, group := range map[string]compare.Group{
		"one":    ranked(1, 4, 0.003, "run %d"),
		"five":   ranked(5, 24, 0.003, "量子化モデル<script>&%d"),
		"twenty": ranked(20, 93, 0.003, strings.Repeat("/a/long/path", 9)+"/Model-%d-Q4_K_M-00001-of-00009.gguf"),
		"zeros":  ranked(3, 4, 0, "run %d"),
	} {
		t.Run(name, func(t *testing.T) {
			drawn := compared(t, compare.Comparison{Groups: []compare.Group{group}})
			want := "[attribution-heat-map kld-size kld-tails layer-cosines layer-heat-map mean-kld paired-kld " +
				"task-scores tier-shares]"
			if name == "one" {
				want = strings.Replace(want, " paired-kld", "", 1)
			}
			if got := fmt.Sprint(slices.Sorted(maps.Keys(drawn))); got != want {
				t.Errorf("drew %s", got)
			}
			for figure, d := range drawn {
				if name == "five" && !d.has("<script>&4") {
					t.Errorf("%s lacks a run's name: %v", figure, d.Texts)
				}
			}
		})
	}
}

func TestMarksStandWhereTheDataSay(t *testing.T) {
	drawn := compared(t, compare.Comparison{Groups: []compare.Group{{Entries: []compare.Entry{
		{Name: "large", Bytes: new(int64(8e9)), MeanKLD: new(0.001)},
		{Name: "small", Bytes: new(int64(3e9)), MeanKLD: new(0.1)},
	}}}})["kld-size"]
	var marks string
	for _, path := range drawn.Paths {
		if path.Fill == "#0072b2" {
			marks += path.Data
		}
	}
	circles := strings.Split(marks, "M")
	circles = slices.DeleteFunc(circles, func(step string) bool { return !strings.Contains(step, "a") })
	for i, ticks := range [][2]string{{"8", "0.001"}, {"3", "0.1"}} {
		var right, y, radius float64
		if _, err := fmt.Sscanf(strings.Replace(circles[i], "a", " ", 1), "%g %g %g", &right, &y, &radius); err != nil {
			t.Fatal(err)
		}
		wantX, _ := drawn.middle(t, ticks[0])
		_, wantY := drawn.middle(t, ticks[1])
		if math.Abs(right-radius-wantX) > 0.5 || math.Abs(y-wantY) > 2 {
			t.Errorf("the mark of %v is at %v, %v, but its ticks at %v, %v", ticks, right-radius, y, wantX, wantY)
		}
	}
	if drawn.has("best for its size") {
		t.Error("runs that are not ranked have a front")
	}
}

func TestHeatMapCellsAreTheirRunsAndLayers(t *testing.T) {
	layer := func(number int, kld float64) compare.Layer {
		return compare.Layer{Layer: number, LayerDetail: &results.LayerDetail{AttributedKLD: &kld}}
	}
	drawn := compared(t, compare.Comparison{Groups: []compare.Group{{Entries: []compare.Entry{
		{Name: "first", Layers: []compare.Layer{layer(3, 0.11), layer(15, 0.22)}},
		{Name: "second", Layers: []compare.Layer{{Layer: 3}, layer(15, 0.33)}},
	}}}})["attribution-heat-map"]
	for _, cell := range [][3]string{{"0.11", "first", "3"}, {"0.22", "first", "15"}, {"0.33", "second", "15"}} {
		x, y := drawn.middle(t, cell[0])
		_, row := drawn.middle(t, cell[1])
		if column, _ := drawn.middle(t, cell[2]); math.Abs(x-column) > 1 || math.Abs(y-row) > 3 {
			t.Errorf("%v is at %v, %v, not at %v, %v", cell, x, y, column, row)
		}
	}
	if !drawn.has("not measured") {
		t.Error("the empty cell is not explained")
	}
}

func TestWhatIsNotComparableIsDrawnApart(t *testing.T) {
	other := ranked(2, 4, 0.003, "other %d")
	other.Ref, other.Entries[0].LowerBound = "/home/me/Large-BF16.gguf", true
	other.Apart = []string{"other data", "another ref (" + other.Ref + ", not example/Tiny)"}
	drawn := compared(t, compare.Comparison{Groups: []compare.Group{ranked(2, 4, 0.003, "main %d"), other}})
	for name, d := range drawn {
		second := strings.HasPrefix(name, "set2-")
		if d.has("other 1") != second || d.has("main 1") == second ||
			d.has("the first set: other data; another reference (Large BF16, not Tiny)") != second {
			t.Errorf("%s says %v", name, d.Texts)
		}
	}
	if !drawn["set2-kld-size"].has("lower bounds") || drawn["kld-size"].has("lower bounds") {
		t.Error("lower bounds are not told from full KLDs")
	}
}

func TestDocumentsCompared(t *testing.T) {
	row := func(section, name string, profile kv.Profile) kv.Row {
		return kv.Row{Section: section, Model: "tiny", Context: 1024, Name: name, Profile: profile}
	}
	drawn := compared(t, compare.Comparison{
		Grades: []compare.Grades{{Entries: []compare.Graded{{Name: "a", Score: 50, ScoreCI: &metrics.Interval{30, 70},
			Failed: 2}}}},
		Pruning: compare.Listed{Listing: &prune.Listing{{Front: []string{"whole", "half"}, Variants: []prune.Variant{
			{Name: "whole", MeanKLD: new(0.0), DecodeTokensPerSecond: new(20.0), ExpertGB: new(8.0)},
			{Name: "half", MeanKLD: new(0.3), DecodeTokensPerSecond: new(30.0), ExpertGB: new(4.0)},
			{Name: "untimed", MeanKLD: new(0.4), ExpertGB: new(4.0)},
		}}}},
		KV: compare.Listed{Listing: &kv.Listing{{Rows: []kv.Row{
			row(kv.CompactTask, "exact", kv.Profile{LatencyMilliseconds: new(90.0), Success: new(true)}),
			row(kv.CompactTask, "fast", kv.Profile{LatencyMilliseconds: new(30.0), Success: new(false)}),
			row(kv.LongBenchMini, "exact", kv.Profile{}),
		}}}},
		Campaigns: []compare.Campaign{{Models: []string{"m"}, Backends: []string{"CPU", "CPU+CUDA"},
			Coverage: [][]int{{1, 0}},
			Cells:    []compare.Cell{{Model: "m", Backends: "CPU", Checks: []string{"e2e"}}}}},
	})
	want := map[string]string{"grades": "a (2 FAILED)", "pruning-speed": "modelled decode speed",
		"pruning-size": "untimed", "kv-speed": "task solved",
		"kv-compact-task": "tiny, 1024 tokens", "campaign-coverage": "none planned", "campaign-checks": "e2e"}
	for name, text := range want {
		if !drawn[name].has(text) {
			t.Errorf("%s does not say %q", name, text)
		}
	}
	if len(drawn) != len(want) || drawn["pruning-speed"].has("untimed") || !drawn["pruning-speed"].has("1 of 3") {
		t.Errorf("drew what was not measured: %v", slices.Sorted(maps.Keys(drawn)))
	}
}

func TestEmptyAndBrokenComparisons(t *testing.T) {
	empty := compare.Comparison{Groups: []compare.Group{{Entries: make([]compare.Entry, 2)}},
		Grades:  make([]compare.Grades, 1),
		Pruning: compare.Listed{Listing: &prune.Listing{{}}}, KV: compare.Listed{Listing: &kv.Listing{{}}},
		Campaigns: make([]compare.Campaign, 1)}
	if drawn := compared(t, empty); len(drawn) > 0 {
		t.Errorf("drew %v from nothing", slices.Sorted(maps.Keys(drawn)))
	}
	empty.Groups[0].Entries[0].MeanKLD = new(math.NaN())
	if _, err := OfComparison(empty); err == nil {
		t.Error("drew NaN")
	}
}
