package plots

import (
	"image/color"
	"math"
	"strconv"
	"strings"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A figure is 1,600 pixels wide: two for each of a README's.
const (
	figureWidth  = 8 * vg.Inch
	figureHeight = 4.2 * vg.Inch
	dotsPerInch  = 200
	margin       = vg.Length(14)
	textWidth    = figureWidth - 2*margin
	nameWidth    = vg.Length(170) // the most that a run's name takes
)

// The hues are Okabe and Ito's, which stay apart under the common kinds of colour blindness.
var (
	blue      = color.NRGBA{0, 114, 178, 255}
	vermilion = color.NRGBA{213, 94, 0, 255}
	green     = color.NRGBA{0, 158, 115, 255}
	orange    = color.NRGBA{230, 159, 0, 255}
	purple    = color.NRGBA{204, 121, 167, 255}
	sky       = color.NRGBA{86, 180, 233, 255}
	palette   = []color.NRGBA{blue, vermilion, green, orange, purple, sky}

	ink    = color.NRGBA{30, 33, 38, 255}
	grey   = color.NRGBA{95, 101, 110, 255}
	silver = color.NRGBA{160, 166, 175, 255}
	rule   = color.NRGBA{228, 231, 235, 255}
	haze   = color.NRGBA{120, 128, 140, 26}
)

var (
	titleStyle   = textStyle(13, ink, xfont.WeightBold)
	noteStyle    = textStyle(9, grey, xfont.WeightNormal)
	warningStyle = textStyle(9, color.NRGBA{165, 62, 0, 255}, xfont.WeightNormal)
	labelStyle   = textStyle(9.5, ink, xfont.WeightNormal)
	tagStyle     = textStyle(8.5, ink, xfont.WeightNormal)
	smallStyle   = textStyle(7.5, grey, xfont.WeightNormal)
)

// meanKLD has no unit: model cards give the figure bare, as llama.cpp prints it.
const meanKLD = "mean KL divergence"

func textStyle(size vg.Length, colour color.Color, weight xfont.Weight) text.Style {
	return text.Style{
		Color:   colour,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Weight: weight, Size: size},
		Handler: setter{text.Plain{Fonts: font.DefaultCache}},
	}
}

func centred(style text.Style) text.Style {
	style.XAlign, style.YAlign = draw.XCenter, draw.YCenter
	return style
}

func solid(colour color.Color) draw.LineStyle { return draw.LineStyle{Color: colour, Width: 1.5} }

func dashed(colour color.Color) draw.LineStyle {
	return draw.LineStyle{Color: colour, Width: 1.1, Dashes: []vg.Length{4, 3}}
}

func dotted(colour color.Color) draw.LineStyle {
	return draw.LineStyle{Color: colour, Width: 0.8, Dashes: []vg.Length{1, 2.5}}
}

func faint(colour color.NRGBA) color.NRGBA {
	colour.A = 50
	return colour
}

// whisker is the line of an interval that must not draw the eye from its mark.
func whisker(colour color.NRGBA) draw.LineStyle {
	colour.A = 120
	return draw.LineStyle{Color: colour, Width: 1}
}

// forText darkens a light colour, in which small letters would be hard to read.
func forText(colour color.NRGBA) color.NRGBA {
	const lightest = 108
	dim := func(channel uint8) uint8 { return uint8(float64(channel) * lightest / max(luma(colour), lightest)) }
	return color.NRGBA{dim(colour.R), dim(colour.G), dim(colour.B), 255}
}

// luma is a colour's lightness, from 0 to 255.
func luma(colour color.NRGBA) float64 {
	return 0.299*float64(colour.R) + 0.587*float64(colour.G) + 0.114*float64(colour.B)
}

// axis is a labelled range with its ticks.
type axis struct {
	label     string
	low, high float64
	ticks     []plot.Tick
}

func newPlot(x, y axis) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	for target, from := range map[*plot.Axis]axis{&p.X: x, &p.Y: y} {
		target.Min, target.Max, target.Padding = from.low, from.high, 0
		target.Label.Text, target.Label.Padding = from.label, 6
		target.Label.TextStyle.Font, target.Label.TextStyle.Color = labelStyle.Font, ink
		target.Tick.Label.Font, target.Tick.Label.Color = noteStyle.Font, grey
		target.Label.TextStyle.Handler, target.Tick.Label.Handler = noteStyle.Handler, noteStyle.Handler
		target.Color, target.Tick.Color, target.Tick.Length = grey, grey, 3
		target.Tick.Marker = plot.ConstantTicks(from.ticks)
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color, grid.Horizontal.Width = nil, rule, 0.6
	p.Add(grid)
	return p
}

func addUprightGrid(p *plot.Plot, x, y axis) {
	for _, tick := range x.ticks {
		p.Add(line(draw.LineStyle{Color: rule, Width: 0.6}, plotter.XY{X: tick.Value, Y: y.low},
			plotter.XY{X: tick.Value, Y: y.high}))
	}
}

// roundStep returns 1, 2 or 5 times a power of ten, such that a span has at most so many steps.
func roundStep(span, steps float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(span/steps)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*steps >= span {
			return factor * power
		}
	}
	return 10 * power
}

// linearAxis widens a range, which must not be empty, to round numbers.
func linearAxis(label string, low, high float64) axis { return linearAxisOf(label, low, high, 6) }

// linearAxisOf has at most about so many steps.
func linearAxisOf(label string, low, high, steps float64) axis {
	step := roundStep(high-low, steps)
	const slack = 1e-6 // of a step, for ends that are round already
	first, last := math.Floor(low/step+slack), math.Ceil(high/step-slack)
	a := axis{label: label, low: first * step, high: last * step}
	decimals := max(0, int(-math.Floor(math.Log10(step)+slack)))
	for i := first; i <= last; i++ {
		label := strconv.FormatFloat(i*step, 'f', decimals, 64)
		if max(high, -low) < 1e-3 { // a row of zeros is hard to count
			label = strings.Replace(strconv.FormatFloat(i*step, 'g', 6, 64), "e-0", "e-", 1)
		}
		a.ticks = append(a.ticks, plot.Tick{Value: i * step, Label: label})
	}
	return a
}

// logAxis runs between two powers of ten. Its values are the logarithms.
func logAxis(label string, low, high int) axis {
	a := axis{label: label, low: float64(low), high: float64(high)}
	every := (high-low)/7 + 1
	for power := low; power <= high; power++ {
		tick := plot.Tick{Value: float64(power)}
		if power%every == 0 {
			tick.Label = "1e" + strconv.Itoa(power)
			if -4 < power && power < 4 {
				tick.Label = strconv.FormatFloat(math.Pow10(power), 'f', -1, 64)
			}
		}
		a.ticks = append(a.ticks, tick)
	}
	return a
}

func layerAxis(first, last int) axis {
	a := axis{label: "layer", low: float64(first) - 0.6, high: float64(last) + 0.6}
	step := max(1, int(roundStep(float64(last-first+1), 14)))
	for layer := (first + step - 1) / step * step; layer <= last; layer += step {
		a.ticks = append(a.ticks, plot.Tick{Value: float64(layer), Label: strconv.Itoa(layer)})
	}
	return a
}
