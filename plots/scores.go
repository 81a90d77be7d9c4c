package plots

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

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

func taskScores(m medium, block *results.Block) *sheet {
	if block.Task == nil {
		return nil
	}
	sections := scoreSections(block)
	scores := slices.Concat(sections...)
	labels := each(scores, func(s results.Score) string {
		return fmt.Sprintf("%s (%d)", m.shorten(s.Name, noteStyle, 110), min(s.AnsweredRef, s.AnsweredCoder))
	})
	f := scoreRows{
		scores: scores, labels: labels, look: func(int) int { return 1 }, noDifference: "requests failed",
		sections: each(sections, func(section []results.Score) int { return len(section) }),
	}.sheet()
	f.legend = append(f.legend, key("this model", 1))
	f.title = "Both models' scores, with 95 % intervals over problems"
	f.about = "Both models' scores by group of problems, beside their paired difference"
	if g := block.Generation; g == nil {
		f.title = "Both models' quick check, with 95 % intervals (it is not accuracy)"
	} else if g.FailedRef+g.FailedCoder > 0 {
		f.legend = append(f.legend, explain(failedRequests(g)))
	}
	if block.Task.Incomplete {
		f.legend = append(f.legend, explain("not every task has a score"))
	}
	return f
}

func failedRequests(g *results.Generation) string {
	return fmt.Sprintf("FAILED requests, in no score: reference %d, this model %d, of %d each",
		g.FailedRef, g.FailedCoder, g.Requests)
}

// scoreRows are both models' scores, to be shown beside their difference.
type scoreRows struct {
	scores       []results.Score
	labels       []string
	sections     []int             // as in rowPlot
	look         func(row int) int // of the coder's marks
	noDifference string            // stands in for a difference that is missing
}

func (r scoreRows) sheet() *sheet {
	reach, names := 1.0, vg.Length(0)
	for i, s := range r.scores {
		for _, end := range extent(nil, s.Delta, s.DeltaCI) {
			reach = max(reach, end, -end)
		}
		names = max(names, noteStyle.Width(r.labels[i])/textWidth)
	}
	rows := rowAxis(r.labels)
	both := rowPlot(scoreAxis(), rows, r.sections)
	rows.ticks = nil
	change := rowPlot(linearAxis("change from the reference (points)", -reach, reach).padded(), rows, r.sections)
	change.Add(line(dashed(grey), plotter.XY{Y: rows.low}, plotter.XY{Y: rows.high}))
	reference := hollow{draw.CircleGlyph{}}
	apart := min(0.19, 0.06*float64(len(r.scores)+1))
	for i, s := range r.scores {
		y := -float64(i)
		estimateAs(both, scale{}, y+apart, s.Ref, s.RefCI, silver, reference)
		estimate(both, scale{}, y-apart, s.Coder, s.CoderCI, r.look(i))
		estimate(change, scale{}, y, s.Delta, s.DeltaCI, r.look(i))
		if s.Delta == nil {
			change.Add(caption{reach / 2, y, r.noDifference, centred(noteStyle)})
		}
	}
	share := max(0.66, 0.55+names/2)
	return &sheet{
		height: max(190, 135+17*vg.Length(len(r.scores))),
		panels: []panel{{plot: both, share: share}, {plot: change, share: 1 - share}},
		legend: []entry{explain("reference", dots(nil, silver, reference))},
	}
}
