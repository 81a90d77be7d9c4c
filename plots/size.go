package plots

import (
	"cmp"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/label"
)

// mostTagged is the number of marks beyond which only those on the front are named.
const mostTagged = 48

// kldAgainstSize is the figure of a model card.
func kldAgainstSize(m medium, group compare.Group) *sheet {
	sizeOf := func(run compare.Entry) float64 {
		size := group.Size(run)
		return float64(cmp.Or(size.File, size.Weights))
	}
	l := runsWith(m, group, func(run compare.Entry) bool { return run.MeanKLD != nil && sizeOf(run) > 0 })
	if len(l.runs) == 0 {
		return nil
	}
	var klds []float64
	quantity, files := "size", 0
	for _, run := range l.runs {
		klds = nearExtent(klds, *run.MeanKLD, run.MeanKLDCI)
		if run.FileBytes > 0 {
			files++
		}
	}
	if files == len(l.runs) {
		quantity = "file size"
	}
	x, place := sizeAxis(quantity, each(l.runs, sizeOf))
	y := logScale(meanKLD, klds)
	y.label += ", lower is better"
	y.high += (y.high - y.low) / 30 // for names above the highest marks
	p := newPlot(x, y.axis)
	addUprightGrid(p, x, y.axis)
	points := each(l.runs, func(run compare.Entry) plotter.XY {
		return plotter.XY{X: place(sizeOf(run)), Y: y.at(*run.MeanKLD)}
	})
	f := &sheet{
		title:  "KL divergence against " + quantity,
		about:  "Each model's mean KL divergence from the reference against its size, and the best for each size",
		panels: []panel{{plot: p, share: 1}},
		legend: append(l.legend(), addChoices(p, y, l, points)...),
	}
	f.height = min(410, max(320, 240+8*vg.Length(len(l.runs)))) + legendHeight(f.legend)
	if name := label.Title(group.Ref); name != "" {
		f.title = m.shorten(name, titleStyle, textWidth-titleStyle.Width(": "+f.title)) + ": " + f.title
	}
	if 0 < files && files < len(l.runs) {
		f.note(m, "Where a model has no known file, the size is estimated from its weights.")
	}
	if len(l.runs) > mostTagged {
		f.note(m, "With so many models, those that are behind another have no name.")
	}
	return l.qualify(f)
}

// addChoices draws the runs' front, intervals, marks and names, and returns what explains them.
func addChoices(p *plot.Plot, y scale, l lineup, points plotter.XYs) (legend []entry) {
	names := tags{points: points, texts: l.shortLabels(130)}
	var front plotter.XYs
	var intervals, others, best []plot.Plotter
	someBeaten := false
	for i, run := range l.runs {
		onFront := run.Pareto
		colour, _ := lookOf(l.look(i))
		if l.publishers != nil {
			names.colours = append(names.colours, colour)
		}
		if span := run.MeanKLDCI; span != nil {
			bar := [2]plotter.XY{{X: points[i].X, Y: y.at(span[0])}, {X: points[i].X, Y: y.at(span[1])}}
			names.lines, intervals = append(names.lines, bar), append(intervals, curve{whisker(colour), bar[:]})
		}
		beaten := onFront != nil && !*onFront
		someBeaten = someBeaten || beaten
		if beaten && len(l.runs) > mostTagged {
			names.texts[i] = ""
		}
		mark := steady{choiceMark(points[i:i+1], l.look(i), beaten)}
		if onFront != nil && *onFront {
			front, best = append(front, points[i]), append(best, mark)
		} else {
			others = append(others, mark)
		}
	}
	frontLine, look := draw.LineStyle{Color: silver, Width: 0.9, Dashes: []vg.Length{3, 2.5}}, 0
	p.Add(curve{frontLine, names.steps(front, false)})
	p.Add(slices.Concat(intervals, others, best)...)
	p.Add(names)

	if l.publishers != nil {
		look = plain
	}
	if front != nil {
		legend = append(legend, explain("best for its size", line(frontLine), choiceMark(nil, look, false)))
	}
	if someBeaten {
		legend = append(legend, explain("behind one that is no larger", choiceMark(nil, look, true)))
	}
	if intervals != nil {
		colour, _ := lookOf(look)
		legend = append(legend, explain("95 % interval", upright{whisker(colour)}))
	}
	return legend
}

func choiceMark(points plotter.XYs, look int, beaten bool) *plotter.Scatter {
	colour, shape := lookOf(look)
	if beaten {
		shape = hollow{shape}
	}
	return &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: colour, Radius: 3.2, Shape: shape}}
}

// hollow is the outline of a mark.
type hollow struct{ draw.GlyphDrawer }

func (h hollow) DrawGlyph(canvas *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	h.GlyphDrawer.DrawGlyph(canvas, style, at)
	style.Color, style.Radius = color.White, 0.62*style.Radius
	canvas.SetColor(style.Color)
	h.GlyphDrawer.DrawGlyph(canvas, style, at)
}

// sizeAxis returns an axis in decimal units, as the Hub shows them, and the place on it of a number of bytes. It has
// room for names at both ends, and a log scale if the small files would otherwise crowd together.
func sizeAxis(quantity string, sizes []float64) (axis, func(bytes float64) float64) {
	const room = 0.13 // of the sizes' range
	unit, name := 1e9, "GB"
	switch largest := slices.Max(sizes); {
	case largest < 1e6:
		unit, name = 1e3, "kB"
	case largest < 1e9:
		unit, name = 1e6, "MB"
	}
	low, high := slices.Min(sizes)/unit, slices.Max(sizes)/unit
	if high > 3*low {
		low, high = math.Log10(low), math.Log10(high)
		low, high = low-room*(high-low), high+room*(high-low)
		x := axis{quantity + " (" + name + ", log scale)", low, high, roundLogTicks(low, high, 13)}
		return x, func(bytes float64) float64 { return math.Log10(bytes / unit) }
	}
	spare := max(room*(high-low), high/100)
	x := linearAxisOf(quantity+" ("+name+")", low-spare, high+spare, 10).cut(low-spare, high+spare)
	return x, func(bytes float64) float64 { return bytes / unit }
}
