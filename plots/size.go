package plots

import (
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

// sizeOf returns the bytes of a run's files; or of its weights, if it has no file or is from an earlier release.
func sizeOf(run compare.Entry) float64 {
	if run.FileBytes == 0 && run.Bytes != nil {
		return float64(*run.Bytes)
	}
	return float64(run.FileBytes)
}

func onFront(run compare.Entry) bool { return run.Pareto != nil && *run.Pareto }

// kldAgainstSize is the figure of a model card.
func kldAgainstSize(m medium, group compare.Group) *sheet {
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
	p := newPlot(x, y.axis)
	addUprightGrid(p, x, y.axis)
	points := each(l.runs, func(run compare.Entry) plotter.XY {
		return plotter.XY{X: place(sizeOf(run)), Y: y.at(*run.MeanKLD)}
	})
	f := &sheet{
		title:  "KL divergence against " + quantity,
		about:  "Each model's mean KL divergence from the original against its size, and which are best for their size",
		height: min(420, max(figureHeight, 250+8*vg.Length(len(l.runs)))),
		panels: []panel{{plot: p, share: 1}},
		legend: append(l.legend(), addChoices(p, y, l, points)...),
	}
	if name := label.Title(group.Ref); name != "" {
		f.title = m.shorten(name, titleStyle, textWidth-titleStyle.Width(": "+f.title)) + ": " + f.title
	}
	if 0 < files && files < len(l.runs) {
		f.note(m, "Where a model has no known file, the size is that of its weights.")
	}
	if len(l.runs) > mostTagged {
		f.note(m, "Only the models that are best for their size are named.")
	}
	return l.qualify(f)
}

// addChoices draws the runs' intervals, front, marks and names, and returns what explains them.
func addChoices(p *plot.Plot, y scale, l lineup, points plotter.XYs) (legend []entry) {
	names := tags{points: points, texts: l.shortLabels(130)}
	hasFront := slices.ContainsFunc(l.runs, onFront)
	var front plotter.XYs
	var beaten, best []plot.Plotter
	for i, run := range l.runs {
		colour, _ := lookOf(l.look(i))
		if l.publishers != nil {
			names.colours = append(names.colours, colour)
		}
		if span := run.MeanKLDCI; span != nil {
			bar := [2]plotter.XY{{X: points[i].X, Y: y.at(span[0])}, {X: points[i].X, Y: y.at(span[1])}}
			names.lines = append(names.lines, bar)
			p.Add(curve{whisker(colour), bar[:]})
		}
		mark := choiceMark(points[i:i+1], l.look(i), hasFront && !onFront(run))
		switch {
		case onFront(run):
			front, best = append(front, points[i]), append(best, steady{mark})
		case len(l.runs) > mostTagged:
			names.texts[i] = ""
			fallthrough
		default:
			beaten = append(beaten, steady{mark})
		}
	}
	frontLine, look := draw.LineStyle{Color: silver, Width: 1}, 0
	if l.publishers != nil {
		look = plain
	}
	if hasFront {
		legend = append(legend, explain("best for its size", line(frontLine), choiceMark(nil, look, false)))
	}
	if hasFront && len(beaten) > 0 {
		legend = append(legend, explain("beaten by one that is no larger", choiceMark(nil, look, true)))
	}
	if len(names.lines) > 0 {
		colour, _ := lookOf(look)
		legend = append(legend, explain("95 % interval", upright{whisker(colour)}))
	}
	p.Add(curve{frontLine, names.steps(front, false)})
	p.Add(slices.Concat(beaten, best)...)
	p.Add(names)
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
