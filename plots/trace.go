package plots

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// trace is a figure across the layers that have it.
type trace struct {
	name   string
	look   int
	points plotter.XYs
}

// add takes a layer's value, which is nil if it was not measured.
func (t *trace) add(layer int, value *float64) {
	if value != nil {
		t.points = append(t.points, plotter.XY{X: float64(layer), Y: *value})
	}
}

func valuesOf(traces ...trace) (values []float64) {
	for _, t := range traces {
		for _, point := range t.points {
			values = append(values, point.Y)
		}
	}
	return values
}

// join draws a line between neighbours, and only dots across what was not measured. It returns the points' places.
func (t trace) join(p *plot.Plot, y scale, style draw.LineStyle) plotter.XYs {
	points := slices.Clone(t.points)
	start := 0
	for i := range points {
		points[i].Y = y.at(points[i].Y)
		if i > 0 && points[i].X-points[i-1].X > 1 {
			p.Add(curve{style, points[start:i]}, curve{dotted(style.Color), points[i-1 : i+1]})
			start = i
		}
	}
	p.Add(curve{style, points[start:]})
	return points
}

func (t trace) addTo(p *plot.Plot, y scale) entry {
	colour, shape := lookOf(t.look)
	marks := dots(t.join(p, y, solid(colour)), colour, shape)
	p.Add(steady{marks})
	return explain(t.name, line(solid(colour)), marks)
}

// tracePanel draws the first trace on top, and leaves out those without points.
func tracePanel(x axis, y scale, share vg.Length, traces ...trace) panel {
	view := panel{plot: newPlot(x, y.axis), share: share}
	for _, t := range slices.Backward(traces) {
		if len(t.points) > 0 {
			view.legend = slices.Insert(view.legend, 0, t.addTo(view.plot, y))
		}
	}
	return view
}

// curve is a line that leaves the axes as they were set, and ends at their edges.
type curve struct {
	style  draw.LineStyle
	points plotter.XYs
}

func (c curve) Plot(canvas draw.Canvas, p *plot.Plot) {
	if len(c.points) > 1 {
		line(c.style, c.points...).Plot(canvas, p)
	}
}

// steady keeps a plotter from changing the axes or the margins.
type steady struct{ plot.Plotter }

// plain is the look of what belongs to no series.
const plain = -1

// lookOf tells 30 series apart, by both colour and shape.
func lookOf(index int) (color.NRGBA, draw.GlyphDrawer) {
	if index == plain {
		return ink, draw.CircleGlyph{}
	}
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, polygon{0, 1.3, -1.2, -0.9, 1.2, -0.9},
		polygon{0, 1.3, -1.3, 0, 0, -1.3, 1.3, 0}, polygon{0, -1.3, 1.2, 0.9, -1.2, 0.9}}
	return palette[index%len(palette)], shapes[index%len(shapes)]
}

// polygon is a filled mark: x and y of each corner, in radii.
type polygon []vg.Length

func (p polygon) DrawGlyph(canvas *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	var corners []vg.Point
	for corner := range slices.Chunk(p, 2) {
		corners = append(corners, at.Add(vg.Point{X: corner[0], Y: corner[1]}.Scale(style.Radius)))
	}
	canvas.FillPolygon(style.Color, corners)
}
