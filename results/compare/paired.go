package compare

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/moeval/moeval/metrics"
)

// level is the chance, at most, that any pair of a group is called real though it is not.
const level = 0.05

// pairKLD tests the mean of second's KLD minus first's, given their sums over the same sequences.
func pairKLD(first, second []metrics.Cluster) Pair {
	differences := make([]metrics.Cluster, len(first))
	for i := range first {
		differences[i] = metrics.Cluster{Sum: second[i].Sum - first[i].Sum, Count: first[i].Count}
	}
	estimate := metrics.Mean(differences)
	pair := Pair{Figure: MeanKLD, Difference: estimate.Value, CI: estimate.CI, Units: len(first)}
	if slices.Equal(first, second) {
		pair.Verdict = Identical
	}
	if estimate.CI != nil {
		pair.P = new(studentP(estimate, float64(len(first)-1)))
	}
	return pair
}

// studentP is the two-sided p-value of a zero mean that goes with a t interval.
func studentP(estimate metrics.Estimate, freedom float64) float64 {
	half := (estimate.CI[1] - estimate.CI[0]) / 2
	switch {
	case estimate.Value == 0:
		return 1
	case half == 0:
		return 0
	}
	student := distuv.StudentsT{Sigma: 1, Nu: freedom}
	return 2 * student.Survival(math.Abs(estimate.Value)/half*student.Quantile(1-level/2))
}

// pairScores tests, in points, a weighted mean of the problems' differences, each from -1 to 1.
func pairScores(differences []metrics.Stratum) Pair {
	estimate := metrics.StratifiedMean(differences)
	pair := Pair{Figure: Score, Difference: 100 * estimate.Value}
	changed, lost, gained := 0, 0, 0
	for _, stratum := range differences {
		pair.Units += len(stratum.Values)
		for _, value := range stratum.Values {
			switch value {
			case 0:
				continue
			case -1:
				lost++
			case 1:
				gained++
			}
			changed++
		}
	}
	if changed == 0 {
		pair.Verdict = Identical
	}
	switch {
	case estimate.CI == nil:
		return pair
	case len(differences) == 1 && changed == lost+gained:
		// With few flips a t interval is too short, and with none it has no width. This is Agresti and Min's,
		// which adds half a problem to each of the four outcomes.
		down, up, all := float64(lost)+0.5, float64(gained)+0.5, float64(pair.Units)+2
		half := distuv.UnitNormal.Quantile(1-level/2) * math.Sqrt(up+down-(up-down)*(up-down)/all) / all
		estimate.CI = &metrics.Interval{
			min(estimate.Value, (up-down)/all-half), max(estimate.Value, (up-down)/all+half),
		}
		pair.P = new(metrics.McNemar(lost, gained))
	default:
		// However alike they are, k changes all go the same way by chance twice in 2^k times.
		pair.P = new(min(1, max(studentP(estimate, metrics.StratifiedFreedom(differences)), math.Ldexp(2, -changed))))
	}
	pair.CI = estimate.CI.Clamp(-1, 1).Map(func(share float64) float64 { return 100 * share })
	return pair
}

// judge gives the pairs of one group their verdicts. Holm's method allows for the number of pairs of each figure,
// whatever their dependence. All pairs count, since the data chose which are neighbours.
func judge(pairs []Pair) {
	tested := map[string][]*Pair{}
	for i := range pairs {
		if pair := &pairs[i]; pair.P != nil {
			tested[pair.Figure] = append(tested[pair.Figure], pair)
		} else {
			pair.Verdict = cmp.Or(pair.Verdict, Untested)
		}
	}
	for _, family := range tested {
		slices.SortStableFunc(family, func(a, b *Pair) int { return cmp.Compare(*a.P, *b.P) })
		adjusted := 0.0
		for place, pair := range family {
			adjusted = min(1, max(adjusted, float64(len(family)-place)**pair.P))
			pair.AdjustedP = new(adjusted)
			if adjusted < level {
				pair.Verdict = Real
			}
			pair.Verdict = cmp.Or(pair.Verdict, WithinNoise)
		}
	}
}

// place is a problem's in a mean over editions of means over categories of means over tasks of means over problems.
type place struct{ edition, category, task string }

// weighting is a way in which a benchmark makes its score.
type weighting func(problem) place

var weightings = []weighting{byEdition, func(p problem) place { return place{task: p.task} }, byProblem}

func byEdition(p problem) place { return place{p.edition, p.Category, p.task} }

func byProblem(problem) place { return place{} }

// stratify sorts the problems' values, where they have one, into their tasks.
func (w weighting) stratify(problems []problem, value func(index int) *float64) []metrics.Stratum {
	var found []metrics.Stratum
	var places []place
	for i, p := range problems {
		known := value(i)
		if known == nil {
			continue
		}
		at := slices.Index(places, w(p))
		if at < 0 {
			at, places, found = len(places), append(places, w(p)), append(found, metrics.Stratum{})
		}
		found[at].Values = append(found[at].Values, *known)
	}
	tasks, categories := map[[2]string]int{}, map[string]int{} // in each category, and in each edition
	for _, own := range places {
		category := [2]string{own.edition, own.category}
		if tasks[category] == 0 {
			categories[own.edition]++
		}
		tasks[category]++
	}
	for i, own := range places {
		category := [2]string{own.edition, own.category}
		found[i].Weight = 1 / float64(len(categories)*categories[own.edition]*tasks[category])
	}
	return found
}

// scores stratifies the coder's.
func (w weighting) scores(problems []problem) []metrics.Stratum {
	return w.stratify(problems, func(i int) *float64 { return problems[i].coder })
}

// rounding is how far a score may be from the mean of its problems': LongBench rounds to one decimal.
const rounding = 0.0501

// miss is how far the score that the weighting makes of the problems' own is from a given one, in points.
func (w weighting) miss(score *float64, problems []problem) float64 {
	own := w.scores(problems)
	if score == nil || len(own) == 0 {
		return 0
	}
	return math.Abs(100*metrics.StratifiedMean(own).Value - *score)
}

// pair tests second's score minus first's on the problems that both answered, if there are any.
func (w weighting) pair(first, second []problem) (Pair, bool) {
	differences := w.stratify(first, func(i int) *float64 {
		if first[i].coder == nil || second[i].coder == nil {
			return nil
		}
		return new(*second[i].coder - *first[i].coder)
	})
	if len(differences) == 0 {
		return Pair{}, false
	}
	return pairScores(differences), true
}

// Costs is two costs, each better when lower.
type Costs [2]float64

// Front says of each point whether no other is as low in both costs and lower in one. Nil stays nil.
func Front(points []*Costs) []*bool {
	on := make([]*bool, len(points))
	for i, own := range points {
		if own != nil {
			on[i] = new(!slices.ContainsFunc(points, func(other *Costs) bool {
				return other != nil && other[0] <= own[0] && other[1] <= own[1] && *other != *own
			}))
		}
	}
	return on
}
