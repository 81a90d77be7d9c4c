package plots

import (
	"cmp"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	// mostMarked is the number of lines beyond which marks would hide them.
	mostMarked = 8
	endsGap    = 22 // between the plot and the names of its lines
)

// linesHeight is that of a figure that has room to name so many lines.
func linesHeight(lines int) vg.Length { return max(figureHeight, 135+(tagHeight+1)*vg.Length(lines)) }

// lineLook is the look of a run's line: its publisher's, or with only one, another than its neighbours'.
func (l lineup) lineLook(run int) int {
	if l.publishers == nil {
		return l.places[run]
	}
	return l.look(run)
}

// linesPanel draws a trace for each run, and names each where it ends: no legend could tell 30 lines apart.
func (l lineup) linesPanel(p *plot.Plot, y scale, traces []trace, labelWidth vg.Length) panel {
	view := panel{plot: p, share: 1}
	var names ends
	drawn := map[color.NRGBA]int{} // the lines so far of each colour
	for run, label := range l.shortLabels(labelWidth) {
		if len(traces[run].points) == 0 {
			continue
		}
		colour, shape := lookOf(l.lineLook(run))
		style := solid(colour)
		if len(l.runs) > mostMarked {
			style.Width = 0.9
		}
		if drawn[colour]%2 == 1 { // or it could not be told from the last of its colour
			style.Dashes = []vg.Length{4, 2.5}
		}
		drawn[colour]++
		points := traces[run].join(p, y, style)
		marked := points[len(points)-1:]
		if len(l.runs) <= mostMarked && len(points) <= 16 {
			marked = points
		}
		marks := dots(marked, colour, shape)
		marks.Radius = 2
		p.Add(steady{marks})
		names = append(names, end{points[len(points)-1], label, colour})
		view.margin = max(view.margin, endsGap+tagStyle.Width(label))
	}
	p.Add(names)
	return view
}

// ends names lines in a column to the right of the plot, in the order in which they end.
type ends []end

type end struct {
	at     plotter.XY
	text   string
	colour color.NRGBA
}

func (e ends) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)
	sorted := slices.Clone(e)
	slices.SortStableFunc(sorted, func(a, b end) int { return cmp.Compare(a.at.Y, b.at.Y) })
	wanted := each(sorted, func(own end) vg.Length { return y(own.at.Y) })
	style := tagStyle
	style.YAlign = draw.YCenter
	for i, height := range spread(wanted, tagHeight+0.5, canvas.Min.Y+tagHeight/2, canvas.Max.Y) {
		own, left := sorted[i], canvas.Max.X+endsGap
		canvas.StrokeLines(draw.LineStyle{Color: own.colour, Width: 0.4}, []vg.Point{
			{X: x(own.at.X), Y: wanted[i]}, {X: canvas.Max.X, Y: wanted[i]}, {X: left - 2, Y: height},
		})
		style.Color = forText(own.colour)
		canvas.FillText(style, vg.Point{X: left, Y: height}.Add(tagLift), own.text)
	}
}

// spread moves ascending places as little as it can, by least squares, to be a gap apart and between low and high.
func spread(wanted []vg.Length, gap, low, high vg.Length) (places []vg.Length) {
	// With i gaps taken off place i, the places need only ascend. Neighbours that do not are pooled at their mean.
	type pool struct{ sum, count vg.Length }
	var pools []pool
	for i, place := range wanted {
		own := pool{place - vg.Length(i)*gap, 1}
		for len(pools) > 0 {
			last := pools[len(pools)-1]
			if last.sum/last.count <= own.sum/own.count {
				break
			}
			own, pools = pool{own.sum + last.sum, own.count + last.count}, pools[:len(pools)-1]
		}
		pools = append(pools, own)
	}
	for _, own := range pools {
		base := max(low, min(own.sum/own.count, high-vg.Length(len(wanted)-1)*gap))
		for range int(own.count) {
			places = append(places, base+vg.Length(len(places))*gap)
		}
	}
	return places
}
