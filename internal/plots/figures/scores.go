package figures

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// scoreSections returns the scores to show, in sections from the most general down.
func scoreSections(block *results.Block) (sections [][]results.Score) {
	task, g := block.Task, block.Generation
	own := task.Score
	own.Name = "all problems"
	if g != nil && g.Samples > 1 {
		own.Name = fmt.Sprint("avg@", g.Samples)
	}
	switch {
	case len(task.Groups) == 1 && len(task.Headlines) < 2:
		own.Name = task.Groups[0].Name
		sections = append(sections, []results.Score{own})
	case len(task.Headlines) > 0:
		sections = append(sections, task.Headlines)
	default:
		if len(task.Groups) > 0 && block.LCB == nil && block.AIME == nil {
			own.Name = "mean of the tasks"
		}
		sections = append(sections, []results.Score{own})
	}
	if len(task.Categories) > 1 || len(task.Categories) == 1 && len(task.Groups) > 1 {
		sections = append(sections, task.Categories)
	}
	if len(task.Groups) > 1 {
		sections = append(sections, task.Groups)
	}
	if g != nil && len(g.PassAtK) > 1 {
		sections = append(sections, g.PassAtK[1:])
	}
	return sections
}

func taskScores(block *results.Block) *sheet {
	if block.Task == nil {
		return nil
	}
	sections := scoreSections(block)
	scores := slices.Concat(sections...)
	rows := axis{low: 0.4 - float64(len(scores)), high: 0.6}
	reach := 1.0
	for i, s := range scores {
		label := fmt.Sprintf("%s (%d)", shorten(s.Name, noteStyle, 110), s.Problems)
		rows.ticks = append(rows.ticks, plot.Tick{Value: -float64(i), Label: label})
		for _, end := range append(cmp.Or(s.DeltaCI, &metrics.Interval{})[:], *cmp.Or(s.Delta, new(0.0))) {
			reach = max(reach, end, -end)
		}
	}
	x := linearAxis("score (0 to 100)", 0, 100)
	x.low, x.high = -2, 102
	both := rowPlot(x, rows, sections)
	rows.ticks = nil
	change := rowPlot(linearAxis("coder minus ref, paired (points)", -reach, reach), rows, sections)
	change.Add(line(dashed(grey), plotter.XY{Y: rows.low}, plotter.XY{Y: rows.high}))
	apart := min(0.19, 0.06*float64(len(scores)))
	for i, s := range scores {
		y := -float64(i)
		estimate(both, y+apart, s.Ref, s.RefCI, blue, draw.CircleGlyph{})
		estimate(both, y-apart, s.Coder, s.CoderCI, vermilion, draw.BoxGlyph{})
		estimate(change, y, s.Delta, s.DeltaCI, ink, draw.CircleGlyph{})
		if s.Delta == nil {
			change.Add(caption{reach / 2, y, "requests failed", centred(noteStyle)})
		}
	}

	f := &sheet{
		title:  "Both models' scores, with 95 % intervals over problems",
		height: max(190, 135+17*vg.Length(len(scores))),
		panels: []panel{{plot: both, share: 0.66}, {plot: change, share: 0.34}},
		legend: []entry{
			explain("ref", line(solid(blue)), dots(nil, blue, draw.CircleGlyph{})),
			explain("coder", line(solid(vermilion)), dots(nil, vermilion, draw.BoxGlyph{})),
		},
	}
	if g := block.Generation; g == nil {
		f.title = "Both models' probe, with 95 % intervals (a probe is not accuracy)"
	} else if g.FailedRef+g.FailedCoder > 0 {
		f.legend = append(f.legend, explain(failedRequests(g)))
	}
	if block.Task.Incomplete {
		f.legend = append(f.legend, explain("not every task has a score"))
	}
	return f
}

func failedRequests(g *results.Generation) string {
	return fmt.Sprintf("FAILED requests, in no score: ref %d, coder %d, of %d each", g.FailedRef, g.FailedCoder, g.Requests)
}

// rowPlot has an upright grid, and a rule between its sections of rows.
func rowPlot(x, rows axis, sections [][]results.Score) *plot.Plot {
	p := newPlot(x, rows)
	for _, tick := range x.ticks {
		p.Add(line(draw.LineStyle{Color: rule, Width: 0.6}, plotter.XY{X: tick.Value, Y: rows.low}, plotter.XY{X: tick.Value, Y: rows.high}))
	}
	y := 0.5
	for _, section := range sections[:len(sections)-1] {
		y -= float64(len(section))
		p.Add(line(draw.LineStyle{Color: grey, Width: 0.5}, plotter.XY{X: x.low, Y: y}, plotter.XY{X: x.high, Y: y}))
	}
	return p
}

func estimate(p *plot.Plot, y float64, value *float64, interval *metrics.Interval, colour color.Color, shape draw.GlyphDrawer) {
	if interval != nil {
		p.Add(line(solid(colour), plotter.XY{X: interval[0], Y: y}, plotter.XY{X: interval[1], Y: y}))
	}
	if value != nil {
		p.Add(dots(plotter.XYs{{X: *value, Y: y}}, colour, shape))
	}
}
