package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// fewSequences is the number below which a clustered interval is not to be trusted.
const fewSequences = 8

const otherWeights = "the paired differences weigh the problems otherwise than the scores do"

// partition puts each item with the first set to whose every member it is alike.
func partition[T any](items []T, alike func(item, member T) bool) (sets [][]T) {
	for _, item := range items {
		at := slices.IndexFunc(sets, func(set []T) bool {
			return !slices.ContainsFunc(set, func(member T) bool { return !alike(item, member) })
		})
		if at < 0 {
			at, sets = len(sets), append(sets, nil)
		}
		sets[at] = append(sets[at], item)
	}
	return sets
}

// distinct adds its source to each name that others have too, and then a number if that is not enough.
func distinct(count int, item func(int) (name *string, source string)) {
	for _, mark := range []func(i int, source string) string{
		func(_ int, source string) string { return ShortName(source) },
		func(_ int, source string) string { return source },
		func(i int, _ string) string { return fmt.Sprint(i + 1) },
	} {
		uses, marked := map[string]int{}, map[string]int{}
		for i := range count {
			name, source := item(i)
			uses[*name]++
			marked[*name+" ("+mark(i, source)+")"]++
		}
		for i := range count {
			name, source := item(i)
			if longer := *name + " (" + mark(i, source) + ")"; uses[*name] > 1 && marked[longer] == 1 {
				*name = longer
			}
		}
	}
}

func (in *Inputs) groups() (groups []Group) {
	sets := partition(in.runs, func(r, member *run) bool {
		return r.benchmark == member.benchmark && r.mismatches(member) == nil
	})
	// Names differ across a benchmark's groups too, since the warnings set them side by side.
	for _, set := range partition(in.runs, func(r, member *run) bool { return r.benchmark == member.benchmark }) {
		distinct(len(set), func(i int) (*string, string) { return &set[i].entry.Name, set[i].entry.Source })
		labelRuns(set)
	}
	for index, set := range sets {
		first := set[0]
		group := Group{
			Title: first.benchmark, Benchmark: first.benchmark, Ref: first.document.BaseModel,
			DataSource: first.block.DataSource,
			Mode:       first.block.Mode, Protocol: first.document.Protocol, Precision: first.document.Precision,
			Apart: in.apart(set, sets[:index]),
		}
		if group.DataSource != "" {
			group.Title += " on " + group.DataSource
		}
		group.describe(set)
		in.rank(&group, slices.Clone(set))
		groups = append(groups, group)
	}
	return groups
}

func names(set []*run) string {
	var all []string
	for _, r := range set {
		all = append(all, r.entry.Name)
	}
	return page.Enumerate(all)
}

// apart says and warns why a set stands apart from the earlier ones.
func (in *Inputs) apart(set []*run, earlier [][]*run) (reasons []string) {
	first, rivals := set[0], 0
	for _, other := range earlier {
		if other[0].benchmark != first.benchmark {
			continue
		}
		rival := other[slices.IndexFunc(other, func(member *run) bool { return first.mismatches(member) != nil })]
		why := first.mismatches(rival)
		// With many sets, every pair of them would bury the other warnings.
		rivals++
		if rivals <= 3 {
			in.warnf("%s: %s cannot be ranked with %s: %s",
				first.benchmark, names(set), names(other), strings.Join(why, "; "))
		}
		if reasons == nil {
			reasons = why
		}
	}
	sameResult := func(r *run) bool { return r.entry.Source == first.entry.Source }
	if rivals == 0 && len(earlier) > 0 && !slices.ContainsFunc(slices.Concat(earlier...), sameResult) {
		reasons = []string{fmt.Sprintf("another benchmark (%s, not %s)", first.benchmark, earlier[0][0].benchmark)}
		in.warnf("%s cannot be ranked with %s: %s", names(set), names(earlier[0]), reasons[0])
	}
	if len(set) > 1 && first.entry.LowerBound && !first.generates() {
		in.warnf("%s: %s are not ranked: %s", first.benchmark, names(set), lowerBounds)
		reasons = appendNew(reasons, lowerBounds)
	}
	return reasons
}

// costOf returns the figure by which a set is ranked, and each run's cost in it; or "" if it cannot be ranked.
func costOf(set []*run) (figure string, cost func(*run) float64) {
	switch first := set[0]; {
	case len(set) < 2:
		return "", nil
	case first.generates() && !slices.ContainsFunc(set, func(r *run) bool { return len(r.entry.Scores) == 0 }):
		// Against the same answers of the ref, the paired change orders runs as their scores do, but is not
		// flattered where only some of a problem's samples failed.
		byChange := !slices.ContainsFunc(set, func(r *run) bool { return !r.sameRefAnswers(first) })
		return Score, func(r *run) float64 {
			score := r.entry.Scores[0].Coder
			if byChange {
				score = r.entry.Scores[0].Delta
			}
			// It is rounded so that equal scores tie, whatever the order of their sums
			return -math.Round(1e9 * *cmp.Or(score, new(-100.0)))
		}
	case slices.ContainsFunc(set, func(r *run) bool { return r.entry.LowerBound || r.entry.MeanKLD == nil }):
		return "", nil
	}
	return MeanKLD, func(r *run) float64 { return *r.entry.MeanKLD }
}

func (in *Inputs) rank(group *Group, set []*run) {
	var cost func(*run) float64
	if in.levelScores(group.Title, set) {
		group.RankedBy, cost = costOf(set)
	}
	if cost != nil {
		slices.SortStableFunc(set, func(a, b *run) int { return cmp.Compare(cost(a), cost(b)) })
		group.Pairs = in.pairs(group.Title, set)
	}
	// Runs that are ranked by score have a front only if their KLDs are whole and on the same responses.
	hasFront := group.RankedBy == MeanKLD || !slices.ContainsFunc(set, func(r *run) bool {
		return r.entry.MeanKLD == nil || r.entry.LowerBound || r.tokens == "" || r.tokens != set[0].tokens
	})
	for _, r := range set {
		entry := r.entry
		if cost != nil {
			entry.Rank = new(1 + slices.IndexFunc(set, func(other *run) bool { return cost(other) == cost(r) }))
			entry.BeatenBy = beatenBy(entry.Name, group.RankedBy, group.Pairs, len(set))
		}
		if g := r.block.Generation; g != nil && g.FailedCoder > 0 {
			in.warnf("%s: %s of %s FAILED", group.Title, page.Count(g.FailedCoder, "request"), entry.Name)
		}
		group.Entries = append(group.Entries, entry)
	}
	in.checkTiers(group.Title, set)
	if cost != nil && hasFront {
		group.markFront()
	}
}

// markFront counts sizes as the card does.
func (g *Group) markFront() {
	points := make([]*Costs, len(g.Entries))
	for i, e := range g.Entries {
		if e.Bytes != nil {
			points[i] = &Costs{float64(g.Size(e).Rounded()), *e.MeanKLD}
		}
	}
	for i, on := range Front(points) {
		g.Entries[i].Pareto = on
	}
}

// checkTiers warns of shares that stand in one table but count tiers of other sizes.
func (in *Inputs) checkTiers(title string, set []*run) {
	tiered := slices.DeleteFunc(slices.Clone(set), func(r *run) bool {
		return r.entry.Tiers == nil || r.setting("tiers") == ""
	})
	sameSizes := func(r, member *run) bool { return r.setting("tiers") == member.setting("tiers") }
	if sizes := partition(tiered, sameSizes); len(sizes) > 1 {
		in.warnf("%s: --tiers differs between %s and %s, so their tier shares are not comparable",
			title, sizes[0][0].entry.Name, sizes[1][0].entry.Name)
	}
}

// beatenBy counts the runs that are really better than one, and is nil unless it was tested against all.
func beatenBy(name, figure string, pairs []Pair, runs int) *int {
	tested, better := 0, 0
	for _, pair := range pairs {
		if pair.Figure == figure && pair.Verdict != Untested && (pair.First == name || pair.Second == name) {
			tested++
			if pair.Verdict == Real && pair.Better() != name {
				better++
			}
		}
	}
	if tested < runs-1 {
		return nil
	}
	return &better
}

// pairs tests every two runs of a ranked set.
func (in *Inputs) pairs(title string, set []*run) (pairs []Pair) {
	miss := func(w weighting) (most float64) {
		for _, r := range set {
			// A score that was made again over fewer problems has the first of the weightings.
			if len(r.entry.Scores) > 0 && r.entry.Scores[0].AnsweredCoder == r.entry.Scores[0].Problems {
				most = max(most, w.miss(r.entry.Scores[0].Coder, r.problems))
			}
		}
		return most
	}
	weights := slices.MinFunc(weightings, func(a, b weighting) int { return cmp.Compare(miss(a), miss(b)) })
	if miss(weights) > rounding {
		in.warnf("%s: %s", title, otherWeights)
	}
	for i, first := range set {
		if first.tokens == "" && first.entry.MeanKLD != nil {
			in.warnf("%s: the KLD of %s is not paired, for that takes its run's folder with tokens.parquet",
				title, first.entry.Name)
		}
		for j, second := range set[i+1:] {
			add := func(pair Pair) {
				pair.First, pair.Second, pair.Neighbours = first.entry.Name, second.entry.Name, j == 0
				pairs = append(pairs, pair)
			}
			switch {
			case first.tokens == "" || second.tokens == "" || first.entry.LowerBound || second.entry.LowerBound:
			case first.tokens != second.tokens:
				in.warnf("%s: the ref gave other responses in some runs, so their KLDs are on other tokens: "+
					"they are not paired, and not comparable", title)
			default:
				add(pairKLD(first.sequences, second.sequences))
				if len(first.sequences) < fewSequences {
					in.warnf("%s: paired intervals are rough with %s: they need %d",
						title, page.Count(len(first.sequences), "sequence"), fewSequences)
				}
			}
			sameProblem := func(a, b problem) bool { return a.ID == b.ID && a.Gold == b.Gold }
			if slices.EqualFunc(first.problems, second.problems, sameProblem) {
				if pair, found := weights.pair(first.problems, second.problems); found {
					add(pair)
				}
			}
		}
	}
	judge(pairs)
	return pairs
}
