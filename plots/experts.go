package plots

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/page"
)

// OfExperts returns the figures of a run of the command experts.
func OfExperts(d experts.Document, saved experts.Profile) []Figure {
	subtitle := func(m medium) string {
		data := m.dataName(d.DataSource)
		if len(d.Domains) > 1 && d.DataSource != "sample" {
			data = page.Count(len(d.Domains), "domain")
		}
		facts := separator + data + ", " + page.Count(d.Tokens, "token") + " in " + page.Count(d.Sequences, "sequence")
		return m.shorten(modelName(d.Model), noteStyle, textWidth-noteStyle.Width(facts)) + facts
	}
	var figures gallery
	figures.add("expert-heat-map", subtitle, func(medium) *sheet { return expertMap(saved.Layers) })
	figures.add("hit-rates", subtitle, func(m medium) *sheet { return hitRates(m, d) })
	figures.add("expert-layers", subtitle, func(medium) *sheet { return expertLayers(d) })
	return figures
}

// mostByID is the number of experts beyond which cells in the order of their ids are too thin to read.
const mostByID = 128

func expertMap(layers []experts.ProfileLayer) *sheet {
	byExperts := func(a, b experts.ProfileLayer) int { return len(a.Counts) - len(b.Counts) }
	widest := len(slices.MaxFunc(layers, byExperts).Counts)
	x := columnAxis("expert", nil)
	if widest > mostByID {
		x.label = "each layer's experts, from the most chosen to the least"
	}
	x.high = float64(widest) - 0.5
	for expert := 0; expert < widest; expert += max(1, int(roundStep(float64(widest), 16))) {
		x.ticks = append(x.ticks, plot.Tick{Value: float64(expert), Label: strconv.Itoa(expert)})
	}
	y := layerAxis(layers[0].Layer, layers[len(layers)-1].Layer)
	colours := scale{axis: axis{"selections, as a multiple of an even share (log scale)", -3, 3, nil}}
	for index, label := range []string{"≤ 1/8", "1/4", "1/2", "1", "2", "4", "≥ 8"} {
		colours.ticks = append(colours.ticks, plot.Tick{Value: float64(index - 3), Label: label})
	}

	// Neighbours of one shade are one box, and boxes are drawn shade by shade, which keeps an SVG small.
	var boxes [shades + 1][]plot.Plotter
	for _, layer := range layers {
		steps, row := shadesOf(layer.Counts, colours, widest > mostByID), float64(layer.Layer)
		for start, end := 0, 0; start < len(steps); start = end {
			for end < len(steps) && steps[end] == steps[start] {
				end++
			}
			colour := vermilion
			if steps[start] < shades {
				colour = shade(steps[start])
			}
			// Boxes overlap a little, or their edges would show as pale lines.
			across, up := float64(widest)/2000, 0.5+float64(len(layers))/1000
			boxes[steps[start]] = append(boxes[steps[start]],
				box(float64(start)-0.5-across, float64(end)-0.5+across, row-up, row+up, colour))
		}
	}
	table := newPlot(x, y)
	table.Add(slices.Concat(boxes[:]...)...)
	f := &sheet{
		title: "How often each expert is chosen", about: "A heat map of the routing selections, by layer and expert",
		height: min(480, max(260, 170+8*vg.Length(len(layers)))), margin: 6, body: overBar(table, colours),
	}
	if len(boxes[shades]) > 0 {
		f.legend = []entry{explain("dead: never chosen on this text", area{colour: vermilion})}
	}
	return f
}

// shadesOf gives a dead expert the step after the last shade.
func shadesOf(counts []int64, colours scale, sorted bool) []int {
	var total int64
	for _, count := range counts {
		total += count
	}
	if sorted {
		counts = slices.Sorted(slices.Values(counts))
		slices.Reverse(counts)
	}
	return each(counts, func(count int64) int {
		if count == 0 {
			return shades
		}
		return colours.step(math.Log2(float64(count) * float64(len(counts)) / float64(total)))
	})
}

func hitRates(m medium, d experts.Document) *sheet {
	if len(d.Curve) == 0 {
		return nil
	}
	whole := d.Curve[len(d.Curve)-1]
	x := linearAxis(fmt.Sprintf("experts cached in each layer (all %d take %s)", whole.Experts, page.Size(whole.Bytes)),
		0, float64(max(whole.Experts, 6)))
	x.high = float64(whole.Experts)
	x.ticks = slices.DeleteFunc(x.ticks, func(tick plot.Tick) bool { return tick.Value > x.high })
	view := func(label string) panel {
		p := panel{plot: newPlot(x.padded(), linearAxis(label, 0, 100).padded()), share: 1}
		p.plot.Add(curve{dotted(ink), plotter.XYs{{X: float64(d.CacheExperts)}, {X: float64(d.CacheExperts), Y: 100}}})
		return p
	}
	policies := view("hit rate (%)")
	policies.legend = []entry{
		addRates(policies.plot, "optimal", 2, d.Curve, func(p experts.Point) (*float64, *metrics.Interval) {
			return p.Optimal, p.OptimalCI
		}),
		addRates(policies.plot, "LRU", 0, d.Curve,
			func(p experts.Point) (*float64, *metrics.Interval) { return p.LRU, p.LRUCI }),
		addRates(policies.plot, "static", 1, d.Curve,
			func(p experts.Point) (*float64, *metrics.Interval) { return p.Static, p.StaticCI }),
		explain("chance", line(dashed(grey))),
	}
	chance := each(d.Curve, func(p experts.Point) plotter.XY {
		return plotter.XY{X: float64(p.Experts), Y: *p.ChanceHit}
	})
	policies.plot.Add(curve{dashed(grey), append(plotter.XYs{{}}, chance...)})
	f := &sheet{
		title:  "Hit rate against cache size, out of sample",
		about:  "The hit rates of LRU, a static cache and the optimal policy, by experts cached in each layer",
		panels: []panel{policies},
		legend: []entry{
			explain("95 % interval", area{colour: faint(grey)}),
			explain(fmt.Sprintf("the size of the headline figures, %d", d.CacheExperts), line(dotted(ink))),
		},
	}
	if len(d.Domains) > 1 {
		shown, domains := d.Domains[:min(len(d.Domains), len(palette))], view("LRU's hit rate by domain (%)")
		for index, label := range m.labels(each(shown, func(domain experts.Domain) string { return domain.Name }), 70) {
			domains.legend = append(domains.legend, addRates(domains.plot, label, index+3, shown[index].Curve,
				func(p experts.Point) (*float64, *metrics.Interval) { return p.LRU, nil }))
		}
		f.panels = append(f.panels, domains)
		f.panels[0].share, f.panels[1].share = 0.5, 0.5
		if len(shown) < len(d.Domains) {
			f.note(m, fmt.Sprintf("These are the first %d of %d domains.", len(shown), len(d.Domains)))
		}
	}
	return f
}

// addRates draws a curve over the band of its intervals.
func addRates(
	p *plot.Plot, name string, look int, points []experts.Point, read func(experts.Point) (*float64, *metrics.Interval),
) entry {
	colour, shape := lookOf(look)
	var middle, band plotter.XYs
	for _, point := range points {
		x := float64(point.Experts)
		rate, interval := read(point)
		middle = append(middle, plotter.XY{X: x, Y: *rate})
		if interval != nil {
			band = slices.Concat(plotter.XYs{{X: x, Y: interval[0]}}, band, plotter.XYs{{X: x, Y: interval[1]}})
		}
	}
	if len(band) > 0 {
		p.Add(area{band, faint(colour)})
	}
	marks := dots(middle, colour, shape)
	p.Add(curve{solid(colour), middle}, steady{marks})
	return explain(name, line(solid(colour)), marks)
}

func expertLayers(d experts.Document) *sheet {
	tiers, chance := trace{name: "hot or warm", look: 1}, trace{name: "hot or warm by chance", look: plain}
	cached := trace{name: fmt.Sprintf("hits of an LRU of %d", d.CacheExperts), look: 0}
	predicted := trace{name: "predicted by look-ahead", look: 2}
	for _, layer := range d.Layers {
		tiers.add(layer.Layer, layer.HotWarm)
		chance.add(layer.Layer, layer.ChanceHotWarm)
		cached.add(layer.Layer, layer.LRU)
		predicted.add(layer.Layer, layer.Recall)
	}
	traces := []trace{tiers, cached, predicted, chance}
	if len(valuesOf(traces...)) == 0 {
		return nil
	}
	x := layerAxis(d.Layers[0].Layer, d.Layers[len(d.Layers)-1].Layer)
	y := scale{axis: linearAxis("share of the layer's selections (%)", 0, 100).padded()}
	return &sheet{
		title:  "Tiers, cache and look-ahead by layer",
		about:  "Each layer's share of selections that are hot or warm, cached, and predicted",
		panels: []panel{tracePanel(x, y, 1, traces...)},
	}
}
