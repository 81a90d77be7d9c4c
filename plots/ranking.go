package plots

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

func meanKLDs(m medium, group compare.Group) *sheet {
	l := runsWith(m, group, func(run compare.Entry) bool { return run.MeanKLD != nil })
	if len(l.runs) == 0 {
		return nil
	}
	var klds []float64
	agreements := []float64{100}
	for _, run := range l.runs {
		klds, agreements = extent(klds, run.MeanKLD, run.MeanKLDCI), extent(agreements, run.Top1, run.Top1CI)
	}
	x := scaleFor(meanKLD, "", klds)
	f := &sheet{
		title:  "How far each model is from the reference",
		about:  "Each model's mean KL divergence, and how often its top token is the reference's",
		height: rowsHeight(len(l.runs)),
		panels: l.rowPanels(x.axis, linearAxis("same top token (%)", min(99, slices.Min(agreements)), 100).padded()),
		legend: l.legend(),
	}
	for i, run := range l.runs {
		estimate(f.panels[0].plot, x, -float64(i), run.MeanKLD, run.MeanKLDCI, l.look(i))
		estimate(f.panels[1].plot, scale{}, -float64(i), run.Top1, run.Top1CI, l.look(i))
	}
	if slices.ContainsFunc(l.runs, func(run compare.Entry) bool { return run.MeanKLDCI != nil }) {
		f.legend = append(f.legend, explain("95 % interval", line(solid(grey))))
	}
	return l.qualify(f)
}

// kldTails tells percentiles apart by shape, and also by colour unless that shows the publisher.
func kldTails(m medium, group compare.Group) *sheet {
	l := runsWith(m, group, func(run compare.Entry) bool { return len(run.Tail) > 0 })
	if len(l.runs) == 0 {
		return nil
	}
	var klds, percents []float64
	for _, run := range l.runs {
		for _, point := range run.Tail {
			klds, percents = extent(klds, &point.KLD, point.CI), append(percents, point.Percent)
		}
	}
	percents = sortedSet(percents)
	x := scaleFor("KL divergence per token", "", klds)
	f := &sheet{
		title:  "The rare, large errors that a mean hides",
		about:  "Each model's KL divergence per token, from the median to the maximum",
		height: rowsHeight(len(l.runs)),
		panels: l.rowPanels(x.axis),
		legend: l.legendOfColours(),
	}
	for look, percent := range percents {
		name := cmp.Or(map[float64]string{50: "median", 100: "maximum"}[percent], fmt.Sprintf("%g %% point", percent))
		colour, shape := lookOf(look)
		if l.publishers != nil {
			colour = grey
		}
		f.legend = append(f.legend, explain(name, dots(nil, colour, shape)))
	}
	intervals := false
	for i, run := range l.runs {
		for _, point := range run.Tail {
			colour, shape := lookOf(slices.Index(percents, point.Percent))
			if l.publishers != nil {
				colour, _ = lookOf(l.look(i))
			}
			if span := point.CI; span != nil {
				bar := plotter.XYs{{X: x.at(span[0]), Y: -float64(i)}, {X: x.at(span[1]), Y: -float64(i)}}
				f.panels[0].plot.Add(curve{whisker(colour), bar})
				intervals = true
			}
			estimateAs(f.panels[0].plot, x, -float64(i), &point.KLD, nil, colour, shape)
		}
	}
	if intervals {
		f.legend = append(f.legend, explain("95 % interval", line(whisker(grey))))
	}
	f.height += legendHeight(f.legend) - 14
	return l.qualify(f)
}

func runScores(m medium, group compare.Group) *sheet {
	l := runsWith(m, group, func(run compare.Entry) bool { return len(run.Scores) > 0 })
	if len(l.runs) == 0 {
		return nil
	}
	rows := scoreRows{
		scores: each(l.runs, func(run compare.Entry) results.Score { return run.Scores[0] }),
		labels: l.labels(nameWidth), look: l.look, noDifference: "not known",
	}
	if only := l.runs[0]; len(l.runs) == 1 && len(only.Scores) > 1 { // there is room for its groups
		names := each(only.Scores[1:], func(score results.Score) string { return score.Name })
		rows.scores, rows.labels = only.Scores, append(rows.labels, m.labels(names, nameWidth)...)
		rows.look = func(int) int { return l.look(0) }
	}
	f := rows.sheet()
	tint(&f.panels[0].plot.Y.Tick.Label, l.tints(rows.labels))
	f.title = "Each model's score beside the reference's"
	f.about = "Each model's score and the reference's, beside their difference"
	if group.Mode == "probe" {
		f.title = "Each model's quick check beside the reference's (it is not accuracy)"
	}
	f.legend = append(f.legend, l.legend()...)
	if l.publishers == nil {
		f.legend = append(f.legend, key("each model", 0))
	}
	if slices.ContainsFunc(rows.scores, func(score results.Score) bool { return score.CoderCI != nil }) {
		f.legend = append(f.legend, explain("lines are 95 % intervals over problems"))
	}
	return l.partial(f)
}

// gradedLabels are in the order of the entries. A grading knows no model, so it is named after its folder. Where
// several have that name, theirs hold their paths, and the folder above stands in for those.
func gradedLabels(m medium, grades compare.Grades, width vg.Length) []string {
	return m.labels(each(grades.Entries, func(graded compare.Graded) string {
		own, hasPath := strings.CutSuffix(graded.Name, " ("+graded.Source+")")
		if !hasPath {
			return graded.Name
		}
		end := strings.LastIndex(filepath.ToSlash(graded.Source), "/"+own)
		if end <= 0 {
			return own
		}
		return own + " (" + page.LastElement(graded.Source[:end]) + ")"
	}), width)
}

func gradeScores(m medium, grades compare.Grades) *sheet {
	if len(grades.Entries) == 0 {
		return nil
	}
	labels := gradedLabels(m, grades, nameWidth)
	for i, graded := range grades.Entries {
		if graded.Failed > 0 {
			labels[i] += fmt.Sprintf(" (%d FAILED)", graded.Failed)
		}
	}
	f := &sheet{
		title:  "Scores of the graded responses",
		about:  "Each model's score on the same problems",
		height: rowsHeight(len(labels)),
		panels: rowPanels(labels, scoreAxis()),
	}
	for i, graded := range grades.Entries {
		estimate(f.panels[0].plot, scale{}, -float64(i), &graded.Score, graded.ScoreCI, 0)
	}
	if slices.ContainsFunc(grades.Entries, func(graded compare.Graded) bool { return graded.ScoreCI != nil }) {
		f.title += ", with 95 % intervals over problems"
	}
	return f
}

func runTiers(m medium, group compare.Group) *sheet {
	l := runsWith(m, group, func(run compare.Entry) bool {
		return run.Tiers != nil && run.Tiers.Hot != nil && run.Tiers.Warm != nil && run.Tiers.Cold != nil
	})
	if len(l.runs) == 0 {
		return nil
	}
	x := linearAxis("share of routing selections (%)", 0, 100)
	x.high = 101
	f := &sheet{
		title:  "Where each model's routing lands",
		about:  "Each model's shares of routing selections on hot, warm and cold experts",
		height: rowsHeight(len(l.runs)) + 10 + 3*vg.Length(len(l.runs)),
		panels: l.rowPanels(x),
		legend: tierLegend(),
	}
	p := f.panels[0].plot
	var chance, hits plotter.XYs
	for i, run := range l.runs {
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
	return l.partial(f)
}
