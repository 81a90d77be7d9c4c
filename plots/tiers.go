package plots

import (
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results"
)

// Hot, warm and cold also differ in lightness.
var tierColours = [3]color.NRGBA{vermilion, {240, 190, 90, 255}, {190, 222, 244, 255}}

func tierLegend() (legend []entry) {
	for tier, name := range []string{"hot experts", "warm", "cold"} {
		legend = append(legend, explain(name, area{colour: tierColours[tier]}))
	}
	return legend
}

// onTier is the style of a number on a tier's colour.
func onTier(tier int) draw.TextStyle {
	style := centred(labelStyle)
	if tier == 0 {
		style.Color = color.White
	}
	return style
}

// stack adds a bar of hot, warm and cold shares.
func stack(p *plot.Plot, x, width float64, shares [3]float64, labelled bool) {
	bottom := 0.0
	for tier, share := range shares {
		p.Add(box(x-width/2, x+width/2, bottom, bottom+share, tierColours[tier]))
		if labelled && share >= 5 {
			p.Add(caption{x, bottom + share/2, fmt.Sprintf("%.1f", share), onTier(tier)})
		}
		bottom += share
	}
}

func tierShares(m medium, block *results.Block) *sheet {
	tiers := block.Tiers
	if tiers == nil {
		return nil
	}
	y := linearAxis("share of routing selections (%)", 0, 100)
	y.high = 102
	overall := newPlot(axis{"all layers", -0.55, 1.55,
		[]plot.Tick{{Value: 0, Label: "measured"}, {Value: 1, Label: "chance"}}}, y)
	stack(overall, 0, 0.8, [3]float64{tiers.Hot, tiers.Warm, tiers.Cold}, true)
	stack(overall, 1, 0.8,
		[3]float64{tiers.ChanceHot, tiers.ChanceHotWarm - tiers.ChanceHot, 100 - tiers.ChanceHotWarm}, true)
	f := &sheet{title: "Where the routing lands, against chance", panels: []panel{{plot: overall, share: 1}}}
	f.about = "Stacked shares of routing selections on hot, warm and cold experts, overall and by layer"
	if tiers.Source != "" {
		f.title += " (tiers: " + m.shorten(tiers.Source, titleStyle, 120) + ")"
	}
	f.legend = tierLegend()

	routed := slices.DeleteFunc(slices.Clone(block.Layers), func(l results.Layer) bool { return l.Tiers == nil })
	if len(routed) == 0 {
		return f
	}
	y.label = ""
	p := newPlot(layerAxis(routed[0].Layer, routed[len(routed)-1].Layer), y)
	width := 0.84
	if len(routed) > 48 { // thin gaps would shimmer
		width = 1.03
	}
	var chance, hits plotter.XYs
	for _, layer := range routed {
		x, shares := float64(layer.Layer), layer.Tiers
		stack(p, x, width, [3]float64{shares.Hot, shares.Warm, shares.Cold}, false)
		chance = append(chance, plotter.XY{X: x - 0.5, Y: shares.ChanceHotWarm},
			plotter.XY{X: x + 0.5, Y: shares.ChanceHotWarm})
		if shares.LookAhead != nil {
			hits = append(hits, plotter.XY{X: x, Y: *shares.LookAhead})
		}
	}
	level := line(dashed(ink), chance...)
	p.Add(level)
	f.legend = append(f.legend, explain("hot + warm by chance", level))
	if len(hits) > 0 {
		marks := dots(hits, blue, draw.CircleGlyph{})
		p.Add(marks)
		f.legend = append(f.legend, explain("hot, warm or predicted by look-ahead", marks))
	}
	f.panels = []panel{{plot: overall, share: 0.26}, {plot: p, share: 0.74}}
	return f
}
