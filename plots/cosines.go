package plots

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// series is one cosine across the layers.
type series struct {
	name               string
	colour             color.NRGBA
	shape              draw.GlyphDrawer
	values, low, upper plotter.XYs
}

func (s *series) add(layer int, value float64, interval *metrics.Interval) {
	x := float64(layer)
	s.values = append(s.values, plotter.XY{X: x, Y: value})
	if interval != nil {
		s.low = append(s.low, plotter.XY{X: x, Y: interval[0]})
		s.upper = append(s.upper, plotter.XY{X: x, Y: interval[1]})
	}
}

// lowest is at most 1.
func lowest(points plotter.XYs) plotter.XY {
	return slices.MinFunc(append(plotter.XYs{{Y: 1}}, points...), byHeight)
}

func layerCosines(block *results.Block) *sheet {
	if len(block.Layers) == 0 {
		return nil
	}
	state := series{name: "hidden state", colour: blue, shape: draw.CircleGlyph{}}
	output := series{name: "feed-forward output", colour: vermilion, shape: draw.BoxGlyph{}}
	for _, layer := range block.Layers {
		state.add(layer.Layer, layer.StateCos, layer.StateCosCI)
		if layer.MoECos != nil {
			output.add(layer.Layer, *layer.MoECos, layer.MoECosCI)
		}
		if layer.MoE {
			output.name = "MoE output"
		}
	}
	// An interval from few sequences can be so wide that the lines would be flat beside it.
	reach := 1 - lowest(slices.Concat(state.values, output.values)).Y
	reach = max(reach*1.03, min(2*reach, 1-lowest(slices.Concat(state.low, output.low)).Y))
	if reach == 0 {
		reach = 0.01
	}
	y := linearAxis("mean cosine (1 = same direction)", max(-1, 1-max(reach, 1e-8)), 1)
	y.high += (y.high - y.low) / 50
	p := newPlot(layerAxis(block.Layers[0].Layer, block.Layers[len(block.Layers)-1].Layer), y)

	f := &sheet{title: "How closely each layer follows the reference", panels: []panel{{plot: p, share: 1}}}
	f.about = "The mean cosine between the two models' hidden states, and between their feed-forward outputs, by layer"
	for _, s := range []series{output, state} {
		slices.Reverse(s.upper)
		if len(s.low) > 1 {
			p.Add(area{slices.Concat(s.low, s.upper), faint(s.colour)})
		}
		curve, marks := line(solid(s.colour), s.values...), dots(s.values, s.colour, s.shape)
		p.Add(curve, marks)
		label := s.name + " (1 in every layer)"
		if worst := lowest(s.values); worst.Y < 1 {
			decimals := min(10, max(3, 1-int(math.Floor(math.Log10(1-worst.Y)))))
			label = fmt.Sprintf("%s (lowest: %.*f, layer %.0f)", s.name, decimals, worst.Y, worst.X)
		}
		f.legend = slices.Insert(f.legend, 0, explain(label, curve, marks))
	}
	if len(state.low) > 1 {
		f.legend = append(f.legend, explain("95 % interval", area{colour: faint(grey)}))
	}
	return f
}
