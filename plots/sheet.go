package plots

import (
	"cmp"
	"image/color"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

// sheet is a title over panels that stand side by side. Legends have rows of their own, so they
// never cover data.
type sheet struct {
	title    string
	about    string // what it shows, as a sentence without its full stop
	subtitle string
	notes    []string  // lines under the subtitle
	margin   vg.Length // kept free to the right of the panels
	panels   []panel
	legend   []entry           // for all panels
	body     func(draw.Canvas) // draws in place of panels
	height   vg.Length         // 0 for the usual
}

type panel struct {
	plot   *plot.Plot
	share  vg.Length // of the figure's width
	legend []entry
	margin vg.Length // of that share, kept free to the right of the plot
}

// entry is a line of a legend, with the marks that it explains.
type entry struct {
	label string
	marks []plot.Thumbnailer
}

func explain(label string, marks ...plot.Thumbnailer) entry { return entry{label, marks} }

const noteHeight = 13

// note adds what a reader must not miss, on up to three lines.
func (f *sheet) note(m medium, text string) {
	lines := []string{""}
	for _, word := range strings.Split(text, " ") {
		last := &lines[len(lines)-1]
		longer := strings.TrimPrefix(*last+" "+word, " ")
		if *last != "" && len(lines) < 3 && warningStyle.Width(m.legible(longer)) > textWidth {
			lines = append(lines, word)
		} else {
			*last = longer
		}
	}
	for _, line := range lines {
		f.notes = append(f.notes, m.shorten(line, warningStyle, textWidth))
		f.height = cmp.Or(f.height, figureHeight) + noteHeight
	}
}

func (f *sheet) draw(target vg.CanvasSizer) {
	const gap = 16
	canvas := draw.Crop(draw.New(target), margin, -margin, margin-4, -margin)
	canvas.FillText(titleStyle, vg.Point{X: canvas.Min.X, Y: canvas.Max.Y - 12}, f.title)
	canvas.FillText(noteStyle, vg.Point{X: canvas.Min.X, Y: canvas.Max.Y - 27}, f.subtitle)
	canvas.Max.Y -= 36
	for _, note := range f.notes {
		canvas.FillText(warningStyle, vg.Point{X: canvas.Min.X, Y: canvas.Max.Y - 4}, note)
		canvas.Max.Y -= noteHeight
	}
	canvas.Max.Y -= drawLegend(canvas, f.legend)
	canvas.Max.X -= f.margin
	if f.body != nil {
		f.body(canvas)
		return
	}

	width := canvas.Size().X - gap*vg.Length(len(f.panels)-1)
	areas := make([]draw.Canvas, len(f.panels))
	left, tallest := canvas.Min.X, vg.Length(0)
	for i, p := range f.panels {
		areas[i] = canvas
		areas[i].Min.X, areas[i].Max.X = left, left+p.share*width
		left = areas[i].Max.X + gap
		tallest = max(tallest, drawLegend(areas[i], p.legend))
	}
	for i, p := range f.panels {
		p.plot.Draw(draw.Crop(areas[i], 0, -p.margin, 0, -tallest-6))
	}
}

// legendHeight is what a legend takes across the whole figure.
func legendHeight(entries []entry) vg.Length {
	return drawLegend(draw.NewCanvas(new(recorder.Canvas), textWidth, figureHeight), entries)
}

// drawLegend fills rows from the top of a canvas, and returns their height.
func drawLegend(canvas draw.Canvas, entries []entry) vg.Length {
	const row, mark, gap = 14, 16, 12
	if len(entries) == 0 {
		return 0
	}
	style := noteStyle
	style.Color, style.YAlign = ink, draw.YCenter
	at := vg.Point{X: canvas.Min.X, Y: canvas.Max.Y - row/2}
	for _, e := range entries {
		indent := vg.Length(min(1, len(e.marks))) * (mark + 4) // a plain note has no mark
		width := indent + style.Width(e.label)
		if at.X+width > canvas.Max.X && at.X > canvas.Min.X {
			at = vg.Point{X: canvas.Min.X, Y: at.Y - row}
		}
		swatch := canvas
		swatch.Rectangle = vg.Rectangle{Min: at.Add(vg.Point{Y: -4}), Max: at.Add(vg.Point{X: mark, Y: 4})}
		for _, thumbnail := range e.marks {
			thumbnail.Thumbnail(&swatch)
		}
		canvas.FillText(style, at.Add(vg.Point{X: indent}), e.label)
		at.X += width + gap
	}
	return canvas.Max.Y - at.Y + row/2
}

// area is a filled shape without an outline. Unlike gonum's own, it leaves the axes as they were set.
type area struct {
	corners plotter.XYs
	colour  color.Color
}

func box(left, right, bottom, top float64, colour color.Color) area {
	return area{plotter.XYs{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}}, colour}
}

func (a area) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)
	points := each(a.corners, func(corner plotter.XY) vg.Point { return vg.Point{X: x(corner.X), Y: y(corner.Y)} })
	canvas.FillPolygon(a.colour, canvas.ClipPolygonXY(points))
}

func (a area) Thumbnail(canvas *draw.Canvas) {
	canvas.SetColor(a.colour)
	canvas.Fill(canvas.Path())
}

// upright is a legend's mark for an upright line.
type upright struct{ style draw.LineStyle }

func (u upright) Thumbnail(canvas *draw.Canvas) {
	x := canvas.Max.X - 3
	canvas.StrokeLine2(u.style, x, canvas.Min.Y-1, x, canvas.Max.Y+1)
}

// caption is text at a point of the data.
type caption struct {
	x, y  float64
	text  string
	style draw.TextStyle
}

func (c caption) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)
	canvas.FillText(c.style, vg.Point{X: x(c.x), Y: y(c.y)}, c.text)
}

func line(style draw.LineStyle, points ...plotter.XY) *plotter.Line {
	return &plotter.Line{XYs: points, LineStyle: style}
}

// dots shrinks its marks as they crowd.
func dots(points plotter.XYs, colour color.Color, shape draw.GlyphDrawer) *plotter.Scatter {
	radius := min(2.8, max(1.4, 70/vg.Length(len(points)+1)))
	return &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: colour, Radius: radius, Shape: shape}}
}
