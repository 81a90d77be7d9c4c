package plots

import (
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// heat is a table of amounts, shown by colour.
type heat struct {
	rows    []string
	tints   map[string]color.Color // of the rows' labels; may be nil
	columns axis                   // column i is at i
	cells   [][]*float64           // by row; nil where there is none
	colours scale
	absent  string // what a cell without an amount means
	digits  int    // significant, for cells with room for a number; -1 for all
}

const shades = 24

// shade runs from pale yellow to dark blue. Its lightness only falls, so it reads without colour too.
func shade(step int) color.NRGBA {
	stops := [][3]float64{{255, 248, 200}, {170, 220, 175}, {65, 175, 195}, {34, 94, 168}, {12, 30, 90}}
	return blend(stops, float64(step)/(shades-1))
}

// blend returns the colour at a share, from 0 to 1, of the way through some stops of red, green and blue.
func blend(stops [][3]float64, share float64) color.NRGBA {
	at := share * float64(len(stops)-1)
	stop := min(int(at), len(stops)-2)
	mix := func(channel int) uint8 {
		return uint8(stops[stop][channel] + (at-float64(stop))*(stops[stop+1][channel]-stops[stop][channel]))
	}
	return color.NRGBA{mix(0), mix(1), mix(2), 255}
}

func amountsOf(cells [][]*float64) (amounts []float64) {
	for _, cell := range slices.Concat(cells...) {
		amounts = extent(amounts, cell, nil)
	}
	return amounts
}

// columnAxis labels as many columns as have room.
func columnAxis(label string, names []string) axis {
	x := axis{label: label, low: -0.5, high: float64(len(names)) - 0.5}
	every := max(1, int(roundStep(float64(len(names)), 24)))
	for i := 0; i < len(names); i += every {
		x.ticks = append(x.ticks, plot.Tick{Value: float64(i), Label: names[i]})
	}
	return x
}

func (h heat) sheet(title, about string) *sheet {
	rows := rowAxis(h.rows)
	rows.low, rows.high = rows.low+0.1, rows.high-0.1
	table := newPlot(h.columns, rows)
	tint(&table.Y.Tick.Label, h.tints)
	f := &sheet{title: title, about: about, height: max(190, 150+(rowHeight(len(h.rows))+2)*vg.Length(len(h.rows)))}
	heights := each(h.columns.ticks, func(tick plot.Tick) vg.Length { return noteStyle.Height(tick.Label) })
	f.height += slices.Max(heights) - 10

	// Cells are drawn shade by shade, which lets an SVG name each colour once.
	var boxes [shades + 1][]plot.Plotter
	var numbers []plot.Plotter
	for i, row := range h.cells {
		for j, amount := range row {
			x, y, half := float64(j), -float64(i), 0.485
			if len(row) > 32 { // thin gaps would shimmer
				half = 0.53
			}
			if amount == nil {
				boxes[shades] = append(boxes[shades], box(x-half, x+half, y-0.47, y+0.47, rule))
				continue
			}
			step := h.colours.step(*amount)
			boxes[step] = append(boxes[step], box(x-half, x+half, y-0.47, y+0.47, shade(step)))
			if len(row) <= 10 || h.digits < 0 && len(row) <= 24 {
				style := centred(noteStyle)
				style.Color = ink
				if step > shades*3/5 {
					style.Color = color.White
				}
				text := strings.Replace(strconv.FormatFloat(*amount, 'g', h.digits, 64), "e-0", "e-", 1)
				if strings.Contains(text, "e+") {
					text = strconv.FormatFloat(*amount, 'f', 0, 64)
				}
				numbers = append(numbers, caption{x, y, text, style})
			}
		}
	}
	table.Add(slices.Concat(append(boxes[:], numbers)...)...)
	if len(boxes[shades]) > 0 {
		f.legend = append(f.legend, explain(h.absent, area{colour: rule}))
		f.height += 14
	}
	f.body = overBar(table, h.colours)
	return f
}

// step returns the shade of an amount.
func (s scale) step(amount float64) int {
	return min(shades-1, max(0, int(math.Floor(shades*(s.at(amount)-s.low)/(s.high-s.low)))))
}

// overBar draws a table of shades above the bar that explains them.
func overBar(table *plot.Plot, colours scale) func(draw.Canvas) {
	const barHeight = 46
	bar := newPlot(colours.axis, axis{high: 1})
	bar.Y.Width = 0
	for step, width := 0, (colours.high-colours.low)/shades; step < shades; step++ {
		left := colours.low + float64(step)*width
		bar.Add(box(left, left+1.1*width, 0, 1, shade(step)))
	}
	return func(canvas draw.Canvas) {
		table.Draw(draw.Crop(canvas, 0, 0, barHeight+8, -4))
		canvas.Max.Y = canvas.Min.Y + barHeight - 4
		bar.Draw(draw.Crop(canvas, textWidth/5, -textWidth/5, 0, 0))
	}
}
