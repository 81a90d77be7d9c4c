package plots

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
)

func meanKLDs(m medium, group compare.Group) *sheet {
	runs, labels := runsWith(m, group, func(run compare.Entry) bool { return run.MeanKLD != nil })
	if len(runs) == 0 {
		return nil
	}
	var klds []float64
	agreements := []float64{100}
	for _, run := range runs {
		klds, agreements = extent(klds, run.MeanKLD, run.MeanKLDCI), extent(agreements, run.Top1, run.Top1CI)
	}
	x := scaleFor("mean KLD", "nats", klds)
	f := &sheet{
		title:  "How far each coder is from the ref",
		about:  "Each run's mean KL divergence and top-1 agreement with the ref",
		height: rowsHeight(len(runs)),
		panels: rowPanels(labels, x.axis,
			linearAxis("same most probable token (%)", min(99, slices.Min(agreements)), 100).padded()),
	}
	for i, run := range runs {
		estimate(f.panels[0].plot, x, -float64(i), run.MeanKLD, run.MeanKLDCI, 0)
		estimate(f.panels[1].plot, scale{}, -float64(i), run.Top1, run.Top1CI, 0)
	}
	if slices.ContainsFunc(runs, func(run compare.Entry) bool { return run.MeanKLDCI != nil }) {
		f.legend = []entry{explain("95 % interval", line(solid(blue)))}
	}
	return f.qualify(m, group, runs)
}

func kldTails(m medium, group compare.Group) *sheet {
	runs, labels := runsWith(m, group, func(run compare.Entry) bool { return len(run.Tail) > 0 })
	if len(runs) == 0 {
		return nil
	}
	var klds, percents []float64
	for _, run := range runs {
		for _, point := range run.Tail {
			klds, percents = extent(klds, &point.KLD, point.CI), append(percents, point.Percent)
		}
	}
	percents = sortedSet(percents)
	x := scaleFor("KL divergence per token", "nats", klds)
	f := &sheet{
		title:  "The rare, large errors that a mean hides",
		about:  "Each run's KL divergence per token, from the median to the maximum",
		height: rowsHeight(len(runs)),
		panels: rowPanels(labels, x.axis),
	}
	for look, percent := range percents {
		name := cmp.Or(map[float64]string{50: "median", 100: "maximum"}[percent], fmt.Sprintf("%g %% point", percent))
		f.legend = append(f.legend, key(name, look))
	}
	intervals := false
	for i, run := range runs {
		for _, point := range run.Tail {
			estimate(f.panels[0].plot, x, -float64(i), &point.KLD, point.CI, slices.Index(percents, point.Percent))
			intervals = intervals || point.CI != nil
		}
	}
	if intervals {
		f.legend = append(f.legend, explain("95 % interval", line(solid(grey))))
	}
	return f.qualify(m, group, runs)
}

func runScores(m medium, group compare.Group) *sheet {
	runs, labels := runsWith(m, group, func(run compare.Entry) bool { return len(run.Scores) > 0 })
	if len(runs) == 0 {
		return nil
	}
	scores := each(runs, func(run compare.Entry) results.Score { return run.Scores[0] })
	if len(runs) == 1 && len(runs[0].Scores) > 1 { // there is room for its groups
		scores = runs[0].Scores
		labels = append(labels,
			m.labels(each(scores[1:], func(score results.Score) string { return score.Name }), nameWidth)...)
	}
	f := scoreSheet(scores, labels, nil, "not known")
	f.title, f.about = "Each coder's score beside the ref's", "Each run's score and the ref's, beside their difference"
	if group.Mode == "probe" {
		f.title = "Each coder's probe beside the ref's (a probe is not accuracy)"
	}
	if slices.ContainsFunc(scores, func(score results.Score) bool { return score.CoderCI != nil }) {
		f.legend = append(f.legend, explain("lines are 95 % intervals over problems"))
	}
	return f.partial(m, len(runs), len(group.Entries))
}

func gradeScores(m medium, grades compare.Grades) *sheet {
	if len(grades.Entries) == 0 {
		return nil
	}
	labels := m.labels(each(grades.Entries, func(graded compare.Graded) string { return graded.Name }), nameWidth)
	for i, graded := range grades.Entries {
		if graded.Failed > 0 {
			labels[i] += fmt.Sprintf(" (%d FAILED)", graded.Failed)
		}
	}
	f := &sheet{
		title:  "Scores of the graded responses, with 95 % intervals over problems",
		about:  "Each model's score on the same problems",
		height: rowsHeight(len(labels)),
		panels: rowPanels(labels, scoreAxis()),
	}
	for i, graded := range grades.Entries {
		estimate(f.panels[0].plot, scale{}, -float64(i), &graded.Score, graded.ScoreCI, 0)
	}
	return f
}

func pairedScores(m medium, group compare.Group) *sheet {
	f := pairedDifferences(m, group.Pairs, compare.Score)
	if f != nil && group.Mode == "probe" {
		f.title = "Whether the differences in the probe are real (a probe is not accuracy)"
	}
	return f
}

// pairedDifferences shows neighbours in the ranking: all pairs would be 190 rows for 20 runs.
func pairedDifferences(m medium, all []compare.Pair, figure string) *sheet {
	all = slices.DeleteFunc(slices.Clone(all), func(pair compare.Pair) bool { return pair.Figure != figure })
	pairs := slices.DeleteFunc(slices.Clone(all), func(pair compare.Pair) bool { return !pair.Neighbours })
	if len(pairs) == 0 {
		pairs = all
	}
	if len(pairs) == 0 {
		return nil
	}
	var names []string
	ends := []float64{0}
	for _, pair := range pairs {
		names, ends = append(names, pair.First, pair.Second), extent(ends, &pair.Difference, pair.CI)
	}
	names = sortedSet(names)
	short := m.labels(names, 110)
	labels := each(pairs, func(pair compare.Pair) string {
		return short[slices.Index(names, pair.Second)] + "  minus  " + short[slices.Index(names, pair.First)]
	})
	what, unit := "mean KLD", "nats"
	if figure == compare.Score {
		what, unit = "score", "points"
	}
	x := around("paired difference in "+what+" ("+unit+")", ends).thinned(6)
	f := &sheet{
		title: "Whether the differences in " + what + " are real",
		about: "Paired differences in " + what +
			" between runs, with 95 % intervals and whether each is real or within noise",
		height: rowsHeight(len(pairs)),
		panels: rowPanels(labels, x),
		legend: []entry{
			key("real", 1), key("not shown to be real", 0),
			explain("95 % interval of the pair alone; verdicts allow for all pairs", line(solid(grey))),
		},
		margin: 112,
	}
	p, verdict := f.panels[0].plot, noteStyle
	verdict.YAlign = draw.YCenter
	p.Add(curve{dashed(grey), plotter.XYs{{Y: p.Y.Min}, {Y: p.Y.Max}}})
	for i, pair := range pairs {
		look := 0
		if pair.Verdict == compare.Real {
			look = 1
		}
		estimate(p, scale{}, -float64(i), &pair.Difference, pair.CI, look)
		difference := "0"
		if pair.Difference != 0 {
			difference = fmt.Sprintf("%+.3g", pair.Difference)
		}
		p.Add(caption{x.high, -float64(i), "  " + difference + ", " + m.shorten(pair.Verdict, verdict, 60), verdict})
	}
	return f
}

func runTiers(m medium, group compare.Group) *sheet {
	runs, labels := runsWith(m, group, func(run compare.Entry) bool {
		return run.Tiers != nil && run.Tiers.Hot != nil && run.Tiers.Warm != nil && run.Tiers.Cold != nil
	})
	if len(runs) == 0 {
		return nil
	}
	x := linearAxis("share of routing selections (%)", 0, 100)
	x.high = 101
	f := &sheet{
		title:  "Where each coder's routing lands",
		about:  "Each run's shares of routing selections on hot, warm and cold experts",
		height: rowsHeight(len(runs)) + 10,
		panels: rowPanels(labels, x),
		legend: tierLegend(),
	}
	p := f.panels[0].plot
	var chance, hits plotter.XYs
	for i, run := range runs {
		y, left := -float64(i), 0.0
		for tier, share := range []float64{*run.Tiers.Hot, *run.Tiers.Warm, *run.Tiers.Cold} {
			p.Add(box(left, left+share, y-0.38, y+0.38, tierColours[tier]))
			if share >= 8 {
				p.Add(caption{left + share/2, y, fmt.Sprintf("%.1f", share), onTier(tier)})
			}
			left += share
		}
		if level := run.Tiers.ChanceHotWarm; level != nil {
			chance = append(chance, plotter.XY{X: *level, Y: y + 0.4})
		}
		if hit := run.Tiers.LookAhead; hit != nil {
			hits = append(hits, plotter.XY{X: *hit, Y: y + 0.4})
		}
	}
	for _, mark := range []struct {
		label string
		dots  *plotter.Scatter
	}{
		{"hot + warm by chance", dots(chance, ink, polygon{0, -1.3, 1.2, 0.9, -1.2, 0.9})},
		{"hot, warm or predicted by look-ahead", dots(hits, blue, draw.CircleGlyph{})},
	} {
		if len(mark.dots.XYs) > 0 {
			p.Add(steady{mark.dots})
			f.legend = append(f.legend, explain(mark.label, mark.dots))
		}
	}
	return f.partial(m, len(runs), len(group.Entries))
}
