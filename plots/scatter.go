package plots

import (
	"cmp"
	"slices"
	"strconv"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/metrics"
)

// option is one thing to choose among: a KLD at some size or speed.
type option struct {
	label    string
	x, kld   float64
	interval *metrics.Interval
	onFront  bool
}

const mostNamed = 8 // beyond this, marks are numbered and the legend has their names

// scatter draws options with their front, as steps: no option lies on the line between two others.
func scatter(options []option, label string, moreIsBetter bool) *sheet {
	return scatterOn(scaleFor(meanKLD, "", kldsOf(options)), options, label, moreIsBetter)
}

func kldsOf(options []option) (klds []float64) {
	for _, o := range options {
		klds = extent(klds, &o.kld, o.interval)
	}
	return klds
}

func scatterOn(y scale, options []option, label string, moreIsBetter bool) *sheet {
	p := newPlot(around(label, each(options, func(o option) float64 { return o.x })), y.axis)
	f := &sheet{panels: []panel{{plot: p, share: 1}}, height: figureHeight}

	var names tags
	var front plotter.XYs
	for i, o := range options {
		at := plotter.XY{X: o.x, Y: y.at(o.kld)}
		if len(options) > mostNamed {
			f.panels[0].legend = append(f.panels[0].legend, explain(strconv.Itoa(i+1)+": "+o.label))
			o.label = strconv.Itoa(i + 1)
		}
		names.points, names.texts = append(names.points, at), append(names.texts, o.label)
		if o.onFront {
			front = append(front, at)
		}
	}
	p.Add(curve{dashed(sky), names.steps(front, moreIsBetter)})
	if len(front) > 0 {
		f.legend = append(f.legend,
			explain("best trade-offs", line(dashed(sky)), dots(nil, blue, draw.CircleGlyph{})))
	}
	if len(front) > 0 && len(front) < len(options) {
		f.legend = append(f.legend, key("beaten on both by another", 1))
	}
	for i, o := range options {
		colour, shape := lookOf(0)
		if len(front) > 0 && !o.onFront {
			colour, shape = lookOf(1)
		}
		if o.interval != nil {
			bar := [2]plotter.XY{{X: o.x, Y: y.at(o.interval[0])}, {X: o.x, Y: y.at(o.interval[1])}}
			names.lines = append(names.lines, bar)
			p.Add(curve{draw.LineStyle{Color: ink, Width: 0.8}, bar[:]},
				steady{dots(bar[:], ink, polygon{-1.5, 0.15, -1.5, -0.15, 1.5, -0.15, 1.5, 0.15})})
		}
		p.Add(steady{dots(names.points[i:i+1], colour, shape)})
	}
	if slices.ContainsFunc(options, func(o option) bool { return o.interval != nil }) {
		f.legend = append(f.legend, explain("95 % interval", line(draw.LineStyle{Color: ink, Width: 0.8})))
	}
	p.Add(names)
	f.height += legendHeight(f.panels[0].legend)
	return f
}

// steps returns the line through a front, and keeps the tags off it.
func (t *tags) steps(front plotter.XYs, moreIsBetter bool) (steps plotter.XYs) {
	slices.SortFunc(front, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	if moreIsBetter {
		slices.Reverse(front)
	}
	for i, at := range front {
		if i > 0 {
			corner := plotter.XY{X: at.X, Y: front[i-1].Y}
			steps = append(steps, corner)
			t.lines = append(t.lines, [2]plotter.XY{front[i-1], corner}, [2]plotter.XY{corner, at})
		}
		steps = append(steps, at)
	}
	return steps
}
