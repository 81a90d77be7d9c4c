package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// madeUp is a run with only what pairing needs.
func madeUp(name string, tokens []results.Token, scores []float64) *run {
	r := &run{
		benchmark: results.KLD, document: results.Document{FormatVersion: 1},
		block:  &results.Block{Divergence: &results.Divergence{}},
		record: &results.Run{Fingerprints: results.Fingerprints{Ref: "ref", TokenIDs: "ids"}},
	}
	r.document.KLD = r.block
	r.sumTokens(tokens)
	r.entry = Entry{Name: name, Model: name, MeanKLD: new(0.0)}
	if tokens != nil {
		r.entry.MeanKLD = new(metrics.Mean(r.sequences).Value)
	}
	for i := range scores {
		r.problems = append(r.problems, problem{Problem: results.Problem{ID: fmt.Sprint(i)}, coder: &scores[i]})
	}
	return r
}

// simulate draws runs whose tokens' KLDs are log-normal with the given means. A token is correlated with its
// neighbours, with its whole sequence, and with itself in the other runs. Sequences differ in length.
func simulate(random *rand.Rand, sequences int, means ...float64) *Inputs {
	const shared, own, walk, noise, memory = 0.4, 0.25, 0.6, 0.4, 0.8
	tokens := make([][]results.Token, len(means))
	for sequence := range int32(sequences) {
		level, state, levels := shared*random.NormFloat64(), random.NormFloat64(), make([]float64, len(means))
		for i := range levels {
			levels[i] = level + own*random.NormFloat64()
		}
		for position := range 15 + random.Int32N(30) {
			state = memory*state + math.Sqrt(1-memory*memory)*random.NormFloat64()
			for i, mean := range means {
				exponent := levels[i] + walk*state +
					noise*random.NormFloat64() - (shared*shared+own*own+walk*walk+noise*noise)/2
				tokens[i] = append(tokens[i], results.Token{
					Sequence: sequence, Position: position, KLD: mean * math.Exp(exponent),
				})
			}
		}
	}
	in := &Inputs{}
	for i := range means {
		in.runs = append(in.runs, madeUp(fmt.Sprint(i), tokens[i], nil))
	}
	return in
}

// covers reports whether a pair's interval holds the true figure of run "1" minus run "0".
func covers(pair Pair, truth float64) bool {
	if pair.First == "1" {
		truth = -truth
	}
	return pair.CI[0] <= truth && truth <= pair.CI[1]
}

func checkCoverage(t *testing.T, what string, trials int, trial func() bool) {
	covered := 0
	for range trials {
		if trial() {
			covered++
		}
	}
	percent := 100 * float64(covered) / float64(trials)
	t.Logf("%s: %.1f %%", what, percent)
	if percent < 93 || percent > 97 {
		t.Errorf("%s: the intervals cover the truth %.1f %% of the time", what, percent)
	}
}

func TestPairedKLDIntervalsCoverTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, sequences := range []int{10, 40} {
		checkCoverage(t, fmt.Sprint(sequences, " sequences"), 1500, func() bool {
			return covers(simulate(random, sequences, 0.020, 0.024).Compare().Groups[0].Pairs[0], 0.004)
		})
	}
}

func TestPairedScoreIntervalsCoverTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range []struct{ problems, samples int }{{100, 1}, {30, 8}} {
		checkCoverage(t, fmt.Sprint(c), 2000, func() bool {
			// A problem is as hard for both runs, but the second solves it only 0.8 times as often.
			scores := [2][]float64{make([]float64, c.problems), make([]float64, c.problems)}
			for i := range c.problems {
				ease := random.Float64()
				for draw := range 2 * c.samples {
					if random.Float64() < ease*[]float64{1, 0.8}[draw%2] {
						scores[draw%2][i] += 1 / float64(c.samples)
					}
				}
			}
			in := Inputs{runs: []*run{madeUp("0", nil, scores[0]), madeUp("1", nil, scores[1])}}
			return covers(in.Compare().Groups[0].Pairs[0], -10)
		})
	}
}

func TestManyEqualRunsAreRarelyToldApart(t *testing.T) {
	const trials = 300
	random, alarms, uncorrected := rand.New(rand.NewPCG(5, 6)), 0, 0
	for range trials {
		pairs := simulate(random, 12, slices.Repeat([]float64{0.02}, 8)...).Compare().Groups[0].Pairs
		if slices.ContainsFunc(pairs, func(p Pair) bool { return p.Verdict == Real }) {
			alarms++
		}
		if slices.ContainsFunc(pairs, func(p Pair) bool { return *p.P < level }) {
			uncorrected++
		}
	}
	t.Logf("%d and %d of %d", alarms, uncorrected, trials)
	if alarms > trials/20 || uncorrected < trials/4 {
		t.Errorf("%d false alarms in %d trials, and %d without the correction", alarms, trials, uncorrected)
	}
}

func near(a, b float64) bool { return math.Abs(a-b) < 5e-4 }

// Student's sleep data, with the paired test's published figures: 1.58 [0.7001, 2.4599], p = 0.002833.
func TestPairedTestOnPublishedData(t *testing.T) {
	var first, second []metrics.Cluster
	for i, value := range []float64{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2} {
		first = append(first, metrics.Cluster{Sum: value, Count: 1})
		second = append(second, metrics.Cluster{
			Sum: []float64{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4}[i], Count: 1,
		})
	}
	if pair := pairKLD(first, second); !near(pair.Difference, 1.58) || !near(pair.CI[0], 0.7001) ||
		!near(pair.CI[1], 2.4599) || !near(100**pair.P, 0.2833) {
		t.Errorf("got %v %v, p %v", pair.Difference, pair.CI, *pair.P)
	}
	pairs := []Pair{pairKLD(first[:1], second[:1]), pairKLD(first, first)}
	judge(pairs)
	if pairs[0].Verdict != Untested || pairs[0].CI != nil || pairs[1].Verdict != Identical {
		t.Errorf("got %+v", pairs)
	}
}

func TestAFewChangesAreNoise(t *testing.T) {
	for _, change := range []float64{-1, -0.25} { // a t test would give 0.043; four coins fall alike one time in eight
		pair := pairScores([]metrics.Stratum{{Weight: 1,
			Values: append(make([]float64, 26), change, change, change, change)}})
		if !near(*pair.P, 0.125) || !near(pair.Difference, 400*change/30) {
			t.Errorf("got %v, p %v", pair.Difference, *pair.P)
		}
	}
}

func TestHolm(t *testing.T) {
	var pairs []Pair
	for _, p := range []float64{0.01, 0.04, 0.03, 0.005} {
		pairs = append(pairs, Pair{P: &p})
	}
	judge(pairs)
	for i, want := range []float64{0.03, 0.06, 0.06, 0.02} {
		if !near(*pairs[i].AdjustedP, want) || (pairs[i].Verdict == Real) != (want < 0.05) {
			t.Errorf("pair %d: %v, %s", i, *pairs[i].AdjustedP, pairs[i].Verdict)
		}
	}
}

func TestFront(t *testing.T) {
	on := Front([]*Costs{{1, 5}, {2, 5}, {2, 3}, {2, 3}, {3, 4}, {4, 1}, nil})
	for i, want := range []bool{true, false, true, true, false, true} {
		if *on[i] != want || on[6] != nil {
			t.Errorf("point %d: %v", i, *on[i])
		}
	}
}
