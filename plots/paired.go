package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results/compare"
)

const pairedNameWidth = 110

// pairing is some pairs, and how to show the names in them.
type pairing struct {
	pairs  []compare.Pair
	labels map[string]string      // by name
	tints  map[string]color.Color // by label
}

func pairingOfRuns(m medium, group compare.Group) pairing {
	l := runsWith(m, group, func(compare.Entry) bool { return true })
	labels := l.labels(pairedNameWidth)
	p := pairing{group.Pairs, map[string]string{}, l.tints(labels)}
	for i, run := range l.runs {
		p.labels[run.Name] = labels[i]
	}
	return p
}

func pairingOfGrades(m medium, grades compare.Grades) pairing {
	p := pairing{pairs: grades.Pairs, labels: map[string]string{}}
	for i, label := range gradedLabels(m, grades, pairedNameWidth) {
		p.labels[grades.Entries[i].Name] = label
	}
	return p
}

func pairedScores(m medium, group compare.Group) *sheet {
	f := pairingOfRuns(m, group).sheet(m, compare.Score)
	if f != nil && group.Mode == "probe" {
		f.title = "Whether the differences in the quick check are real (it is not accuracy)"
	}
	return f
}

// sheet shows neighbours in the ranking: all pairs would be 190 rows for 20 runs.
func (own pairing) sheet(m medium, figure string) *sheet {
	all := slices.DeleteFunc(slices.Clone(own.pairs), func(pair compare.Pair) bool { return pair.Figure != figure })
	pairs := slices.DeleteFunc(slices.Clone(all), func(pair compare.Pair) bool { return !pair.Neighbours })
	if len(pairs) == 0 {
		pairs = all
	}
	if len(pairs) == 0 {
		return nil
	}
	differences := []float64{0}
	for _, pair := range pairs {
		differences = extent(differences, &pair.Difference, pair.CI)
	}
	label := func(name string) string { return cmp.Or(own.labels[name], m.shorten(name, noteStyle, pairedNameWidth)) }
	labels := each(pairs, func(pair compare.Pair) string { return label(pair.Second) + minus + label(pair.First) })
	what, unit := meanKLD, ""
	if figure == compare.Score {
		what, unit = "score", "points"
	}
	x := around(withUnit("difference in "+what, unit), differences).thinned(5)
	solidMark, openMark := draw.CircleGlyph{}, hollow{draw.CircleGlyph{}}
	f := &sheet{
		title: "Whether the differences in " + what + " are real",
		about: "Paired differences in " + what +
			" between neighbours in the ranking, with 95 % intervals and whether each is real or within noise",
		height: rowsHeight(len(pairs)),
		panels: rowPanels(labels, x),
		legend: []entry{
			explain("real", dots(nil, ink, solidMark)), explain("not shown to be real", dots(nil, silver, openMark)),
			explain("95 % interval of the pair alone; verdicts allow for all pairs", line(solid(grey))),
		},
		margin: 112,
	}
	p, verdict := f.panels[0].plot, noteStyle
	tint(&p.Y.Tick.Label, own.tints)
	verdict.YAlign = draw.YCenter
	p.Add(curve{dashed(grey), plotter.XYs{{Y: p.Y.Min}, {Y: p.Y.Max}}})
	for i, pair := range pairs {
		if pair.Verdict == compare.Real {
			estimateAs(p, scale{}, -float64(i), &pair.Difference, pair.CI, ink, solidMark)
		} else {
			estimateAs(p, scale{}, -float64(i), &pair.Difference, pair.CI, silver, openMark)
		}
		difference := "0"
		if pair.Difference != 0 {
			difference = fmt.Sprintf("%+.3g", pair.Difference)
		}
		p.Add(caption{x.high, -float64(i), "  " + difference + ", " + m.shorten(pair.Verdict, verdict, 60), verdict})
	}
	return f
}
