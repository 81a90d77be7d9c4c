package metrics

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

// fixture is written by tools/statistics_fixtures.py.
type fixture struct {
	Tokens struct {
		Cluster         []int
		Ref, Coder, KLD []float64
	}
	Block                      map[string]any
	Bootstrap, Wilson, McNemar [][]float64
}

func load(t *testing.T) (f fixture) {
	t.Helper()
	text, err := os.ReadFile("testdata/statistics.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &f); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f fixture) group(values []float64) [][]float64 {
	groups := make([][]float64, slices.Max(f.Tokens.Cluster)+1)
	for i, value := range values {
		groups[f.Tokens.Cluster[i]] = append(groups[f.Tokens.Cluster[i]], value)
	}
	return groups
}

func totals(groups [][]float64) []Cluster {
	clusters := make([]Cluster, len(groups))
	for i, values := range groups {
		for _, value := range values {
			clusters[i].Sum += value
		}
		clusters[i].Count = len(values)
	}
	return clusters
}

func near(t *testing.T, name string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-10*math.Abs(want)+1e-15) {
		t.Errorf("%s: got %v, want %v", name, got, want)
	}
}

func TestMeansMatchStatsmodels(t *testing.T) {
	f := load(t)
	coder, ref := totals(f.group(f.Tokens.Coder)), totals(f.group(f.Tokens.Ref))
	for key, got := range map[string]Estimate{
		"mean_kld":          Mean(append(totals(f.group(f.Tokens.KLD)), Cluster{})),
		"overall_ppl_ref":   Perplexity(ref),
		"overall_delta_ppl": PerplexityDifference(coder, ref),
	} {
		near(t, key, got.Value, f.Block[key].(float64))
		for end, want := range f.Block[key+"_ci95"].([]any) {
			near(t, key+"_ci95", got.CI[end], want.(float64))
		}
	}
}

func TestQuantilesMatchNumPy(t *testing.T) {
	f := load(t)
	groups, fractions := f.group(f.Tokens.KLD), []float64{0.5, 0.9, 0.99, 0.999}
	got := Quantiles(groups, fractions, 7)
	for i, key := range []string{"median_kld", "p90_kld", "p99_kld", "p999_kld"} {
		near(t, key, got[i].Value, f.Block[key].(float64))
		const rounding = 1e-12
		if ci, want := got[i].CI, f.Bootstrap[i]; ci[0] < want[0]-rounding || ci[0] > want[1]+rounding ||
			ci[1] < want[2]-rounding || ci[1] > want[3]+rounding {
			t.Errorf("%s: interval %v, want ends within %v and %v", key, ci, want[:2], want[2:])
		}
	}
	if *Quantiles(groups, fractions, 7)[0].CI != *got[0].CI || *Quantiles(groups, fractions, 8)[1].CI == *got[1].CI {
		t.Error("the interval must depend on the seed, and on nothing else")
	}
}

func TestWeightedWalkEqualsSortingTheResample(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		groups, weights := make([][]float64, 5), make([]int, 5)
		var resample []float64
		for i := range groups {
			for range 1 + random.IntN(6) {
				groups[i] = append(groups[i], float64(random.IntN(12)))
			}
			weights[random.IntN(5)]++
		}
		for i, weight := range weights {
			resample = append(resample, slices.Repeat(groups[i], weight)...)
		}
		slices.Sort(resample)
		p := newPool(groups)
		for _, fraction := range []float64{0, random.Float64(), 1} {
			want := interpolate(func(rank int) float64 { return resample[rank] }, len(resample), fraction)
			near(t, "quantile", p.quantile(p.anchorAt(fraction), weights, fraction), want)
		}
	}
}

func TestProportionsMatchStatsmodels(t *testing.T) {
	f := load(t)
	for _, row := range f.Wilson {
		got := Wilson(int(row[0]), int(row[1]))
		near(t, "Wilson low", got[0], row[2])
		near(t, "Wilson high", got[1], row[3])
	}
	for _, row := range f.McNemar {
		near(t, "McNemar", McNemar(int(row[0]), int(row[1])), row[2])
	}
}

func TestTooLittleData(t *testing.T) {
	if got := Mean([]Cluster{{6, 4}, {}}); got.Value != 1.5 || got.CI != nil {
		t.Errorf("one cluster gave %+v", got)
	}
	if got := Quantiles([][]float64{{3, 1}, nil}, []float64{0.25}, 0)[0]; got.Value != 1.5 || got.CI != nil {
		t.Errorf("one cluster gave %+v", got)
	}
	for i, got := range []Estimate{
		Mean(nil), Quantiles(nil, []float64{0.5}, 0)[0], Quantiles([][]float64{{1}}, []float64{2}, 0)[0],
		PerplexityDifference([]Cluster{{1, 1}}, nil), PerplexityDifference([]Cluster{{1, 1}}, []Cluster{{1, 2}}),
	} {
		if !math.IsNaN(got.Value) || got.CI != nil {
			t.Errorf("case %d gave %+v", i, got)
		}
	}
	if Wilson(0, 0) != nil || Wilson(3, 2) != nil {
		t.Error("an impossible proportion has an interval")
	}
	if got := Perplexity([]Cluster{{1, 1}, {200, 1}}).CI; *got != (Interval{1, math.MaxFloat64}) {
		t.Errorf("a very wide interval became %v", got)
	}
}

// Each sequence has its own level, which makes its tokens correlated. The true values follow from the
// mean of a log-normal and from symmetry.
func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials, sequences = 1500, 60
	random := rand.New(rand.NewPCG(3, 4))
	covered := map[string]float64{}
	for range trials {
		klds, coder, ref := make([][]float64, sequences), make([][]float64, sequences), make([][]float64, sequences)
		var logs [][]float64
		var tokens []Cluster
		for i := range sequences {
			level, shift := 0.4*random.NormFloat64(), 0.05*random.NormFloat64()
			logs = append(logs, nil)
			for range 5 + random.IntN(20) {
				log := level + 0.6*random.NormFloat64()
				loss := 2 + level/2 + random.Float64() - 0.5
				logs[i], klds[i] = append(logs[i], log), append(klds[i], math.Exp(log))
				ref[i], coder[i] = append(ref[i], loss), append(coder[i], loss+0.1+shift)
				tokens = append(tokens, Cluster{math.Exp(log), 1})
			}
		}
		tally := func(name string, interval *Interval, truth float64) {
			if interval[0] <= truth && truth <= interval[1] {
				covered[name] += 100.0 / trials
			}
		}
		meanKLD := math.Exp((0.4*0.4 + 0.6*0.6) / 2)
		tally("mean", Mean(totals(klds)).CI, meanKLD)
		tally("unclustered", Mean(tokens).CI, meanKLD)
		tally("perplexity", Perplexity(totals(ref)).CI, math.Exp(2))
		tally("difference", PerplexityDifference(totals(coder), totals(ref)).CI, math.Exp(2.1)-math.Exp(2))
		tally("median", Quantiles(logs, []float64{0.5}, random.Uint64())[0].CI, 0)
	}
	t.Log(covered)
	for _, name := range []string{"mean", "perplexity", "difference", "median"} {
		if covered[name] < 93 || covered[name] > 97 {
			t.Errorf("%s: covered in %.1f %% of trials", name, covered[name])
		}
	}
	if covered["unclustered"] > 80 {
		t.Errorf("the tokens are hardly correlated: %.1f %% coverage without clusters", covered["unclustered"])
	}
}
