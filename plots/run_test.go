package plots

import (
	"fmt"
	"image/color"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/recorder"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/resultstest"
)

var shapes = map[string]resultstest.Shape{
	"small": {Layers: 4, Experts: 8, Sequences: 12, Length: 60, Domains: []string{"math", "code"}, Damage: 0.2},
	"medium": {Layers: 24, Experts: 32, Sequences: 40, Length: 400, Domains: []string{"math", "code", "prose"},
		Damage: 0.03},
	"large": {Layers: 93, Experts: 896, Sequences: 27, Length: 300, Damage: 2e-6,
		Domains: []string{"a domain with a name that goes on and on", "数学", "c", "d", "e", "f", "g", "h", "i"}},
	"same":  {Layers: 4, Experts: 8, Sequences: 4, Length: 30},
	"dense": {Layers: 1, Sequences: 1, Length: 2, Damage: 0.1},
}

// TestDraw leaves its figures in MOEVAL_PLOTS if that is set, to be looked at.
func TestDraw(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			in := resultstest.Input(shape)
			if name == "large" {
				in.Coder.Name = strings.Repeat("/a/long/path", 9) + "/Model-Q4_K_M-00001-of-00009.gguf"
				in.Ref.Name, in.DataSource = strings.Repeat("organisation\n", 9)+"/Model", "data/wiki.test.raw"
			}
			dir := t.TempDir()
			if keep := os.Getenv("MOEVAL_PLOTS"); keep != "" {
				dir = filepath.Join(keep, name)
			}
			if err := save(resultstest.Folder(t, in), dir); err != nil {
				t.Fatal(err)
			}
			want := map[string]color.NRGBA{"layer-cosines.png": blue, "kld-distribution.png": sky}
			if shape.Damage == 0 {
				want["kld-distribution.png"] = ink
			}
			if shape.Sequences*shape.Length > leastBinned {
				want["kld-position.png"], want["kld-confidence.png"] = blue, blue
			}
			if shape.Experts > 0 {
				want["tier-shares.png"] = vermilion
			}
			if entries, _ := os.ReadDir(filepath.Join(dir, "plots")); len(entries) != 2*len(want) {
				t.Errorf("wrote %v, want %v", entries, want)
			}
			for file, colour := range want {
				if !dataAreaHas(t, filepath.Join(dir, "plots", file), colour) {
					t.Errorf("%s shows no data", file)
				}
			}
		})
	}
}

func TestDrawBenchmarks(t *testing.T) {
	probe := resultstest.Shape{
		Layers: 4, Experts: 8, Sequences: 40, Length: 16, Domains: []string{"math", "code"}, Problems: 30, Damage: 0.1,
	}
	const task, all = "flips task-scores", "flips kld-distribution layer-cosines task-scores tier-shares"
	for name, c := range map[string]struct {
		in   assemble.Input
		want string
	}{
		"suite": {resultstest.Suite(probe), "aime2025-" + strings.ReplaceAll(all, " ", " aime2025-") +
			" livecodebench-" + strings.ReplaceAll(all, " ", " livecodebench-")},
		"aime": {resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 30, Samples: 8,
			Damage: 0.1, Failures: 0.1, Server: true}), task},
		"code": {resultstest.Generated(resultstest.Run{Benchmark: results.LiveCodeBench, Problems: 400, Samples: 1,
			Damage: 0.1, Failures: 0.05, Server: true, TopK: 20}),
			"flips kld-confidence kld-distribution task-scores"},
		"one-task": {resultstest.Generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 1, Problems: 30,
			Samples: 1, Damage: 0.1, Server: true}), task},
		"all-tasks": {resultstest.Generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 21, Problems: 630,
			Samples: 1, Damage: 0.1, Failures: 0.01, Server: true}), task},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if keep := os.Getenv("MOEVAL_PLOTS"); keep != "" {
				dir = filepath.Join(keep, name)
			}
			if err := save(resultstest.Folder(t, c.in), dir); err != nil {
				t.Fatal(err)
			}
			entries, _ := os.ReadDir(filepath.Join(dir, "plots"))
			var names []string
			for _, entry := range entries {
				if filepath.Ext(entry.Name()) != ".png" {
					continue
				}
				names = append(names, strings.TrimSuffix(entry.Name(), ".png"))
				if strings.Contains(task, names[len(names)-1]) &&
					!dataAreaHas(t, filepath.Join(dir, "plots", entry.Name()), vermilion) {
					t.Errorf("%s shows no data", entry.Name())
				}
			}
			if got := strings.Join(names, " "); got != c.want {
				t.Errorf("drew %s, want %s", got, c.want)
			}
		})
	}
}

func TestFiguresOfAServerSayWhatTheyAre(t *testing.T) {
	in := resultstest.Generated(resultstest.Run{
		Benchmark: results.LiveCodeBench, Problems: 6, Samples: 1, Damage: 0.1, Server: true, TopK: 20,
	})
	right, wrong, broken := assemble.Response{Score: 1}, assemble.Response{}, assemble.Response{Error: "timed out"}
	for i, pair := range [][2]assemble.Response{{right, wrong}, {right, wrong}, {wrong, right}, {right, right},
		{right, broken}, {broken, wrong}} {
		attempt := in.Benchmarks[0].Generation.Attempts[i]
		attempt.Ref[0], attempt.Coder[0] = pair[0], pair[1]
	}
	folder := resultstest.Folder(t, in)
	block := folder.Document.LCB
	says(t, []*sheet{
		flips(pixels, folder.Document, block), taskScores(pixels, block), kldDistribution(pixels, block, folder.Tokens),
	},
		"lost: 2", "gained: 1", "both right: 1", "FAILED request: 2", "2 lost, 0 gained", "medium (2)",
		"hard (0)", "requests failed", // no hard problem was scored for both models
		"FAILED requests, in no score: reference 1, this model 1, of 6 each",
		"A lower bound on the KL divergence, from a server's top 20 tokens")
}

func dataAreaHas(t *testing.T, path string, colour color.NRGBA) bool {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	for y := 190; y < min(700, picture.Bounds().Dy()); y++ {
		for x := 180; x < picture.Bounds().Dx(); x += 2 {
			if color.NRGBAModel.Convert(picture.At(x, y)) == colour {
				return true
			}
		}
	}
	return false
}

func TestFiguresStateTheResult(t *testing.T) {
	block := &results.Block{
		Layers: []results.Layer{
			{Layer: 0, StateCos: 0.99, MoECos: new(0.5)}, {Layer: 1, StateCos: 0.97, MoECos: new(0.9)},
		},
		Tiers: &results.Tiers{TierShares: results.TierShares{Hot: 20, Warm: 35, Cold: 45, ChanceHot: 12.5,
			ChanceHotWarm: 37.5}},
	}
	says(t, []*sheet{layerCosines(block), tierShares(pixels, block)},
		"hidden state (lowest: 0.970, layer 1)", "feed-forward output (lowest: 0.500, layer 0)",
		"20.0", "35.0", "45.0", "12.5", "25.0", "62.5")
}

func says(t *testing.T, figures []*sheet, wanted ...string) {
	t.Helper()
	var canvas recorder.Canvas
	for _, f := range figures {
		f.draw(sized{&canvas})
	}
	var texts []string
	for _, action := range canvas.Actions {
		if text, ok := action.(*recorder.FillString); ok {
			texts = append(texts, text.String)
		}
	}
	for _, want := range wanted {
		if !slices.Contains(texts, want) {
			t.Errorf("no %q among %q", want, texts)
		}
	}
}

type sized struct{ *recorder.Canvas }

func (sized) Size() (x, y vg.Length) { return figureWidth, figureHeight }

func TestTailCountsLargerTokens(t *testing.T) {
	tokens := []results.Token{{KLD: 0}, {KLD: 0.002}, {KLD: 0.02}, {KLD: 0.2}}
	logs := logKLDs(tokens, func(results.Token) bool { return true })
	view := tails(pixels, &results.Block{}, tokens, logs, logAxis("", -4, 0))
	curve := view.legend[0].marks[0].(*plotter.Line).XYs
	for step, want := range map[int]float64{0: 75, 200: 50, 300: 25} { // at 1e-4, 0.01 and 0.1
		if got := math.Pow(10, curve[step].Y); math.Abs(got-want) > 1e-9 {
			t.Errorf("at %v: %v %%, want %v", math.Pow(10, curve[step].X), got, want)
		}
	}
}

func TestTicksAreRoundAndDistinct(t *testing.T) {
	var labels []string
	for _, tick := range linearAxis("", 0.999993, 1).ticks {
		labels = append(labels, tick.Label)
	}
	if got, want := fmt.Sprint(labels), "[0.999992 0.999994 0.999996 0.999998 1.000000]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDrawRefusesWhatItCannotShow(t *testing.T) {
	broken := results.Document{KLD: &results.Block{Layers: []results.Layer{{StateCos: math.NaN()}}}}
	for _, document := range []results.Document{{}, broken} {
		if err := save(results.Folder{Document: document}, t.TempDir()); err == nil {
			t.Errorf("drew %+v", document)
		}
	}
}

func save(folder results.Folder, dir string) error {
	figures, err := OfRun(folder)
	if err != nil {
		return err
	}
	return saveFigures(dir, figures)
}
