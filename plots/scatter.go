package plots

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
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
	return scatterOn(scaleFor("mean KL divergence", "nats", kldsOf(options)), options, label, moreIsBetter)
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
	var front, steps plotter.XYs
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
	slices.SortFunc(front, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	if moreIsBetter {
		slices.Reverse(front)
	}
	for i, at := range front {
		if i > 0 {
			steps = append(steps, plotter.XY{X: at.X, Y: front[i-1].Y})
			corner := steps[len(steps)-1]
			names.lines = append(names.lines, [2]plotter.XY{front[i-1], corner}, [2]plotter.XY{corner, at})
		}
		steps = append(steps, at)
	}
	p.Add(curve{dashed(sky), steps})
	if len(front) > 0 {
		f.legend = append(f.legend, explain("Pareto front", line(dashed(sky)), dots(nil, blue, draw.CircleGlyph{})))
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

// tags names points, each at the nearest place where its text covers no point, line or other text.
type tags struct {
	points plotter.XYs
	texts  []string
	lines  [][2]plotter.XY // upright or level
}

func (t tags) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)
	place := func(at plotter.XY) vg.Point { return vg.Point{X: x(at.X), Y: y(at.Y)} }
	var taken []vg.Rectangle
	for _, at := range t.points {
		taken = append(taken, spanning(place(at), place(at), 4))
	}
	for _, ends := range t.lines {
		taken = append(taken, spanning(place(ends[0]), place(ends[1]), 1.5))
	}
	style := centred(noteStyle)
	style.Color = ink
	for i, text := range t.texts {
		from, half := place(t.points[i]), vg.Point{X: style.Width(text)/2 + 1, Y: 5.5}
		spot := freeSpot(canvas.Rectangle, taken, from, half)
		taken = append(taken, spot)
		nearest := vg.Point{X: min(max(from.X, spot.Min.X), spot.Max.X), Y: min(max(from.Y, spot.Min.Y), spot.Max.Y)}
		if way := nearest.Sub(from); way.Dot(way) > 81 {
			canvas.StrokeLine2(draw.LineStyle{Color: grey, Width: 0.4}, from.X, from.Y, nearest.X, nearest.Y)
		}
		canvas.FillText(style, spot.Min.Add(half), text)
	}
}

// freeSpot returns a box of twice the size half near a point, or the one that overlaps least.
func freeSpot(within vg.Rectangle, taken []vg.Rectangle, from, half vg.Point) (best vg.Rectangle) {
	least := vg.Length(math.Inf(1))
	for distance := vg.Length(5); distance < 100; distance += 11 {
		for _, way := range []vg.Point{{X: 1, Y: 0}, {X: 1, Y: 1}, {X: -1, Y: 0}, {X: -1, Y: -1}, {X: 0, Y: 1},
			{X: 0, Y: -1}, {X: 1, Y: -1}, {X: -1, Y: 1}} {
			slant := 1 - 0.4*max(way.X*way.Y, -way.X*way.Y)
			centre := from.Add(vg.Point{X: way.X * (slant*distance + half.X), Y: way.Y * (slant*distance + half.Y)})
			spot := vg.Rectangle{Min: centre.Sub(half), Max: centre.Add(half)}
			cost := 10 * (overlap(spot, spot) - overlap(spot, within))
			for _, other := range taken {
				cost += overlap(spot, other)
			}
			if cost < 2 {
				return spot
			}
			if cost < least {
				best, least = spot, cost
			}
		}
	}
	return best
}

func spanning(a, b vg.Point, room vg.Length) vg.Rectangle {
	return vg.Rectangle{
		Min: vg.Point{X: min(a.X, b.X) - room, Y: min(a.Y, b.Y) - room},
		Max: vg.Point{X: max(a.X, b.X) + room, Y: max(a.Y, b.Y) + room},
	}
}

func overlap(a, b vg.Rectangle) vg.Length {
	return max(0, min(a.Max.X, b.Max.X)-max(a.Min.X, b.Min.X)) * max(0, min(a.Max.Y, b.Max.Y)-max(a.Min.Y, b.Min.Y))
}
