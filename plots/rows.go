package plots

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/metrics"
)

// rowAxis puts row i at -i, so that the first is on top.
func rowAxis(labels []string) axis {
	rows := axis{low: 0.4 - float64(len(labels)), high: 0.6}
	for i, label := range labels {
		rows.ticks = append(rows.ticks, plot.Tick{Value: -float64(i), Label: label})
	}
	return rows
}

func rowsHeight(rows int) vg.Length { return max(150, 115+rowHeight(rows)*vg.Length(rows)) }

// rowHeight is less in a long list, so that it fits a screen.
func rowHeight(rows int) vg.Length { return min(17, max(13, 21-vg.Length(rows)/3)) }

// rowPanels stands plots of equal width side by side, with the rows' labels before the first.
func rowPanels(labels []string, axes ...axis) []panel { return ruledPanels(labels, nil, axes) }

// ruledPanels is rowPanels with sections, as in rowPlot.
func ruledPanels(labels []string, sections []int, axes []axis) []panel {
	rows, names := rowAxis(labels), vg.Length(0)
	for _, label := range labels {
		names = max(names, noteStyle.Width(label)/textWidth)
	}
	panels := make([]panel, len(axes))
	for i, x := range axes {
		if len(axes) > 1 {
			x = x.thinned(10 - 2*len(axes))
		}
		panels[i] = panel{plot: rowPlot(x, rows, sections), share: (1 - names) / vg.Length(len(axes))}
		rows.ticks = nil
	}
	panels[0].share += names
	return panels
}

// rowPlot has an upright grid, and a rule under each section but the last; sections are counts of rows.
func rowPlot(x, rows axis, sections []int) *plot.Plot {
	p := newPlot(x, rows)
	addUprightGrid(p, x, rows)
	y := 0.5
	for i := 1; i < len(sections); i++ {
		y -= float64(sections[i-1])
		p.Add(line(draw.LineStyle{Color: grey, Width: 0.5}, plotter.XY{X: x.low, Y: y}, plotter.XY{X: x.high, Y: y}))
	}
	return p
}

// estimate marks a value in a row, on its interval; either may be nil.
func estimate(p *plot.Plot, x scale, y float64, value *float64, interval *metrics.Interval, look int) {
	colour, shape := lookOf(look)
	estimateAs(p, x, y, value, interval, colour, shape)
}

func estimateAs(
	p *plot.Plot, x scale, y float64, value *float64, interval *metrics.Interval, colour color.Color,
	shape draw.GlyphDrawer,
) {
	if interval != nil {
		p.Add(curve{solid(colour), plotter.XYs{{X: x.at(interval[0]), Y: y}, {X: x.at(interval[1]), Y: y}}})
	}
	if value != nil {
		p.Add(steady{dots(plotter.XYs{{X: x.at(*value), Y: y}}, colour, shape)})
	}
}

// key explains the marks of a look.
func key(label string, look int) entry {
	colour, shape := lookOf(look)
	return explain(label, dots(nil, colour, shape))
}

// extent appends a value and the ends of its interval, as far as they are known.
func extent(values []float64, value *float64, interval *metrics.Interval) []float64 {
	if value != nil {
		values = append(values, *value)
	}
	if interval != nil {
		values = append(values, interval[1])
		if interval[0] != 0 { // cut off there, so it says nothing about the scale
			values = append(values, interval[0])
		}
	}
	return values
}

// nearExtent is extent for a log scale, which an interval that reaches almost to 0 must not stretch.
func nearExtent(values []float64, value float64, interval *metrics.Interval) []float64 {
	if interval != nil {
		values = append(values, max(interval[0], value/4), interval[1])
	}
	return append(values, value)
}

func scoreAxis() axis { return linearAxis("score (0 to 100)", 0, 100).padded() }
