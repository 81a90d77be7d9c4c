package plots

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/vg"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
)

// ladder makes up files of three publishers, who offer many of the same formats at nearly the same sizes.
func ladder(files int) compare.Group {
	formats := []struct {
		name string
		bits float64
	}{
		{"Q4_K_M", 4.9}, {"Q4_K_S", 4.7}, {"Q8_0", 8.5}, {"IQ2_XXS", 2.4}, {"Q3_K_M", 4}, {"IQ4_XS", 4.5},
		{"Q5_K_M", 5.7}, {"Q6_K", 6.6}, {"Q2_K", 3.2}, {"IQ3_XXS", 3.3},
	}
	group, random := ranked(files, 12, 0.003, "%d"), rand.New(rand.NewPCG(1, 2))
	group.Ref, group.DataSource, group.Pairs = "/home/me/Example-8B-BF16.gguf", "/home/me/wiki.test.raw", nil
	klds := make([]float64, files)
	for i := range group.Entries {
		run, format := &group.Entries[i], formats[i/3]
		publisher := []string{"alder/Example-8B-", "birch/Example-8B-UD-", "cedar/Example-8B.i1-"}[i%3]
		run.Name = "/home/me/" + publisher + format.name + ".gguf"
		run.Model, run.ScoredTokens = run.Name, new(40940)
		run.FileBytes = int64(1.024e9 * format.bits * []float64{1, 1.02, 1}[i%3])
		klds[i] = 6 * math.Exp(-1.1*format.bits+0.15*random.NormFloat64())
		run.MeanKLD, run.MeanKLDCI = &klds[i], within(klds[i], 0.05)
		bin := func(from, to float64, tokens int, factor float64) results.Bin {
			kld := klds[i] * factor * math.Exp(0.04*random.NormFloat64())
			return results.Bin{
				From: from, To: to, Sequences: 20, ScoredTokens: tokens, MeanKLD: kld, MeanKLDCI: within(kld, 0.1),
			}
		}
		for from, to := 1.0, 8.0; to <= 2048; from, to = to, 2*to {
			run.ByPosition = append(run.ByPosition, bin(from, to, 20*int(to-from), 0.9+8/to))
		}
		edges := []float64{0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1}
		for j, from := range edges[:len(edges)-1] {
			run.ByConfidence = append(run.ByConfidence, bin(from, edges[j+1], 3722, 1.5*math.Pow(1-from, 0.6)))
		}
	}
	slices.SortFunc(group.Entries, func(a, b compare.Entry) int { return cmp.Compare(*a.MeanKLD, *b.MeanKLD) })
	for i, second := range group.Entries[1:] {
		difference := *second.MeanKLD - *group.Entries[i].MeanKLD
		group.Pairs = append(group.Pairs, compare.Pair{
			First: group.Entries[i].Name, Second: second.Name, Neighbours: true, Figure: compare.MeanKLD,
			Difference: difference, CI: within(difference, 1.2-float64(i%2)),
			Verdict: []string{compare.WithinNoise, compare.Real}[i%2],
		})
	}
	return group
}

// That no two texts overlap, and that none has a path, is checked as the figures are read.
func TestEveryFileIsNamedInItsPublishersColour(t *testing.T) {
	colours := map[string]string{"alder": "#0072b2", "birch": "#c15500", "cedar": "#009e73"}
	for _, files := range []int{2, 8, 30} {
		t.Run(fmt.Sprint(files), func(t *testing.T) {
			group := ladder(files)
			drawn := compared(t, compare.Comparison{Groups: []compare.Group{group}})
			for _, figure := range strings.Fields(`kld-size mean-kld kld-tails paired-kld kld-position kld-confidence
				task-scores tier-shares layer-cosines layer-heat-map attribution-heat-map`) {
				found := map[[2]string]bool{}
				for _, text := range drawn[figure].Texts {
					found[[2]string{text.Text, text.Fill}] = true
				}
				for _, run := range group.Entries {
					publisher := strings.Split(run.Model, "/")[3]
					format := strings.TrimSuffix(run.Model[strings.Index(run.Model, "8B")+3:], ".gguf")
					short := found[[2]string{format, colours[publisher]}] && drawn[figure].has(publisher)
					if !short && !found[[2]string{publisher + " " + format, colours[publisher]}] {
						t.Fatalf("%s does not name %s's %s: %v", figure, publisher, format, drawn[figure].Texts)
					}
				}
			}
			for _, text := range []string{
				"Example-8B: KL divergence against file size", "file size (GB", "mean KL divergence (log scale)",
				"Compared with the reference, Example-8B BF16  ·  wiki.test.raw, 40,940 tokens", "best for its size",
			} {
				if !drawn["kld-size"].has(text) {
					t.Errorf("the card's figure does not say %q", text)
				}
			}
		})
	}
}

func TestGradesAreNamedWithoutTheirPaths(t *testing.T) {
	var grades compare.Grades
	for i := range 30 {
		source := fmt.Sprintf("/home/me/Example-8B-Instruct-2507-Q%d_K_M/graded", i)
		graded := compare.Graded{Name: "graded (" + source + ")", Source: source, Score: float64(80 - i)}
		if i > 0 {
			grades.Pairs = append(grades.Pairs, compare.Pair{
				First: grades.Entries[i-1].Name, Second: graded.Name, Neighbours: true, Figure: compare.Score,
				Difference: -1, Verdict: compare.Untested,
			})
		}
		grades.Entries = append(grades.Entries, graded)
	}
	for figure, d := range compared(t, compare.Comparison{Grades: []compare.Grades{grades}}) {
		if !d.has("Q0_K_M") || !d.has("Q29_K_M") {
			t.Errorf("%s says %v", figure, d.Texts)
		}
	}
}

func TestFilesOfOneSizeAndKLDAreNamedApart(t *testing.T) {
	var group compare.Group
	for i := range 30 {
		group.Entries = append(group.Entries, compare.Entry{
			Name: fmt.Sprint("UD-Q4_K_XL-", i), FileBytes: int64(1e9 + 1e9*(i%3)), MeanKLD: new(0.1 / float64(1+i%3)),
		})
	}
	drawn := compared(t, compare.Comparison{Groups: []compare.Group{group}})["kld-size"]
	for _, run := range group.Entries {
		drawn.middle(t, run.Name)
	}
}

func TestSizeIsThatOfTheFile(t *testing.T) {
	drawn := compared(t, compare.Comparison{Groups: []compare.Group{{Entries: []compare.Entry{
		{Name: "file", Bytes: new(int64(300e6)), FileBytes: 500e6, MeanKLD: new(0.1)},
		{Name: "view", Bytes: new(int64(200e6)), MeanKLD: new(0.0)},
	}}}})["kld-size"]
	for name, tick := range map[string]string{"file": "500", "view": "400"} {
		x, _ := drawn.middle(t, name)
		if want, _ := drawn.middle(t, tick); math.Abs(x-want) > 20 {
			t.Errorf("%s is at %v, and %s MB at %v", name, x, tick, want)
		}
	}
	_, y := drawn.middle(t, "view")
	if _, zero := drawn.middle(t, "0"); math.Abs(y-zero) > 3 || !drawn.has("estimated from its weights") {
		t.Errorf("got %v", drawn.Texts)
	}
}

func TestLinesAreNamedWhereTheyEnd(t *testing.T) {
	run := func(name string, first, last float64) compare.Entry {
		return compare.Entry{Name: name, ByPosition: []results.Bin{
			{From: 1, To: 8, Sequences: 50, ScoredTokens: 350, MeanKLD: first, MeanKLDCI: within(first, 0.1)},
			{From: 8, To: 16, Sequences: 20, ScoredTokens: 150, MeanKLD: last},
		}}
	}
	drawn := compared(t, compare.Comparison{Groups: []compare.Group{{Entries: []compare.Entry{
		run("rises", 0.005, 0.1), run("falls", 0.2, 0.01), {Name: "unmeasured"},
	}}}})
	d := drawn["kld-position"]
	for name, tick := range map[string]string{"rises": "0.1", "falls": "0.01"} {
		_, y := d.middle(t, name)
		if _, want := d.middle(t, tick); math.Abs(y-want) > 2 {
			t.Errorf("%s is named at %v, and %s is at %v", name, y, tick, want)
		}
	}
	for _, text := range []string{"70%", "30%", "too little text", "on 20 texts, and its fullest on 50", "1 of 3"} {
		if !d.has(text) {
			t.Errorf("no %q among %v", text, d.Texts)
		}
	}
	if len(drawn) != 1 {
		t.Error("confidences that were not measured are drawn")
	}
}

func TestSpreadMovesLittle(t *testing.T) {
	got := spread([]vg.Length{0, 50, 52, 54, 80, 99, 100}, 10, 5, 100)
	if want := []vg.Length{5, 42, 52, 62, 80, 90, 100}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
