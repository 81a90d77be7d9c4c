package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// details are the layers that the command layers was asked about.
type details []results.Layer

func (d details) axis() axis { return layerAxis(d[0].Layer, d[len(d)-1].Layer) }

// halfAxis has fewer ticks, for a panel of half the width.
func (d details) halfAxis() axis { return d.axis().thinned(10) }

// errors is a panel of half the width, for percentages.
func (d details) errors(whose string, traces ...trace) panel {
	return tracePanel(d.halfAxis(), scaleFor(whose+" relative L2 error", "%", valuesOf(traces...)), 0.5, traces...)
}

func percent(share *float64) *float64 {
	if share == nil {
		return nil
	}
	return new(100 * *share)
}

func byHeight(a, b plotter.XY) int { return cmp.Compare(a.Y, b.Y) }

func highest(points plotter.XYs) plotter.XY { return slices.MaxFunc(points, byHeight) }

func layerErrors(block *results.Block) *sheet {
	d := details(results.Detailed(block.Layers))
	own := trace{name: "isolated: fed the reference's input", look: 1}
	all := trace{name: "propagated: on this model's own states", look: 0}
	mixer := trace{name: "token mixer, isolated", look: 2}
	output := trace{name: "feed-forward or MoE block, isolated", look: 3}
	for _, l := range d {
		own.add(l.Layer, percent(l.IsolatedStateError))
		all.add(l.Layer, percent(l.StateError))
		mixer.add(l.Layer, percent(l.IsolatedMixerError))
		output.add(l.Layer, percent(l.IsolatedMoEError))
	}
	if len(own.points) == 0 {
		return nil
	}
	f := &sheet{
		title: "Each layer's own error, apart from what it inherits",
		about: "The relative error of the hidden state by layer, isolated and propagated, beside that of each " +
			"layer's two blocks",
		panels: []panel{d.errors("hidden state's", own, all), d.errors("block's", mixer, output)},
	}
	if worst := highest(own.points); worst.Y > 0 {
		f.title += fmt.Sprintf(" (largest: layer %.0f)", worst.X)
	}
	return f
}

func layerAttribution(block *results.Block) *sheet {
	type part struct {
		name     string
		x, kld   float64
		interval *metrics.Interval
		colour   color.NRGBA
	}
	d := slices.DeleteFunc(results.Detailed(block.Layers), func(l results.Layer) bool { return l.AttributedKLD == nil })
	if len(d) == 0 {
		return nil
	}
	var parts []part
	for i, layer := range d {
		name := fmt.Sprint("layer ", layer.Layer)
		parts = append(parts, part{name, float64(i), *layer.AttributedKLD, layer.AttributedKLDCI, sky})
	}
	// The bars stand side by side: a gap for a layer that was not measured would read as 0.
	x := columnAxis("layer", each(d, func(layer results.Layer) string { return fmt.Sprint(layer.Layer) })).padded()
	f := &sheet{
		title: "The KL divergence when only one part is changed",
		about: "Bars of the mean KL divergence of the reference with a single layer taken from this model, " +
			"with 95 % intervals",
		legend: []entry{explain("layer", area{colour: sky})},
	}
	if outer := block.Attribution; outer != nil {
		room := max(0.6, (x.high-x.low)/18)
		first, last := x.low-room, x.high+room
		parts = append(parts, part{"embedding", first, outer.Embedding, outer.EmbeddingCI, orange},
			part{"head", last, outer.Head, outer.HeadCI, orange})
		x.low = first - room
		x.high = last + room
		x.ticks = append(x.ticks, plot.Tick{Value: first, Label: "embedding"}, plot.Tick{Value: last, Label: "head"})
		f.legend = append(f.legend, explain("embedding and head", area{colour: orange}))
	}
	worst := slices.MaxFunc(parts, func(a, b part) int { return cmp.Compare(a.kld, b.kld) })
	reach := worst.kld
	for _, part := range parts {
		reach = max(reach, cmp.Or(part.interval, &metrics.Interval{})[1])
	}
	y := fromZero(meanKLD, "", reach) // bars are lengths, so never on a log scale
	y.low = 0
	p, bar := newPlot(x, y.axis), solid(ink)
	bar.Width = 0.8
	for _, part := range parts {
		p.Add(box(part.x-0.4, part.x+0.4, 0, part.kld, part.colour))
		if part.kld == 0 && worst.kld > 0 && len(parts) <= 50 {
			p.Add(caption{part.x, y.high / 30, "0", centred(noteStyle)})
		}
	}
	for _, part := range parts {
		if part.interval != nil {
			p.Add(curve{bar, plotter.XYs{{X: part.x, Y: part.interval[0]}, {X: part.x, Y: part.interval[1]}}})
		}
	}
	if worst.interval != nil {
		f.legend = append(f.legend, explain("95 % interval", line(bar)))
	}
	if worst.kld > 0 {
		f.title += " (largest: " + worst.name + ")"
	} else {
		p.Add(caption{(x.low + x.high) / 2, y.high / 2, "It is 0 for every part.", centred(labelStyle)})
	}
	if block.Attribution != nil && block.Divergence != nil && worst.kld > 0 {
		f.legend = append(f.legend,
			explain(fmt.Sprintf("sum of these: %.3g; the whole model: %.3g", block.Attribution.Sum, block.MeanKLD)))
	}
	f.panels = []panel{{plot: p, share: 1}}
	return f
}

func layerRouting(block *results.Block) *sheet {
	d := details(results.Detailed(block.Layers))
	own, all := trace{name: "isolated", look: 1}, trace{name: "propagated", look: 0}
	missing := trace{name: "sent to experts that this model lacks", look: 2}
	for _, l := range d {
		own.add(l.Layer, l.IsolatedRoutingOverlap)
		all.add(l.Layer, l.RoutingOverlap)
		missing.add(l.Layer, l.MissingExpertWeight)
	}
	if len(valuesOf(own, all)) == 0 {
		return nil
	}
	overlap := scale{axis: linearAxis("reference's choices that this model makes too (%)",
		min(99, slices.Min(valuesOf(own, all))), 100).padded()}
	f := &sheet{
		title: "Whether this model chooses the reference's experts",
		about: "The overlap of the two models' chosen experts by layer, and the reference's routing weight on " +
			"experts that this model lacks",
	}
	if len(missing.points) > 0 && highest(missing.points).Y > 0 {
		weight := fromZero("reference's routing weight", "%", highest(missing.points).Y)
		f.panels = []panel{
			tracePanel(d.halfAxis(), overlap, 0.5, own, all),
			tracePanel(d.halfAxis(), weight, 0.5, missing),
		}
		return f
	}
	f.panels = []panel{tracePanel(d.axis(), overlap, 1, own, all)}
	if len(missing.points) > 0 {
		f.panels[0].legend = append(f.panels[0].legend,
			explain("no routing weight goes to experts that this model lacks"))
	}
	return f
}

func layerWeights(block *results.Block) *sheet {
	d := details(results.Detailed(block.Layers))
	d = slices.DeleteFunc(d, func(l results.Layer) bool { return len(l.Tensors) == 0 })
	if len(d) == 0 {
		return nil
	}
	bits := trace{name: "the whole layer", look: 0}
	mean, worst := trace{name: "mean, by tensor size", look: 0}, trace{name: "worst tensor", look: 1}
	for _, layer := range d {
		bits.add(layer.Layer, &layer.BitsPerWeight)
		ofAll, ofWorst := weightErrors(layer.Tensors)
		mean.add(layer.Layer, ofAll)
		worst.add(layer.Layer, ofWorst)
	}
	size := fromZero("size", "bits per weight", highest(bits.points).Y)
	f := &sheet{
		title:  "How each layer is stored, and how far its weights are from the reference's",
		about:  "The bits per weight by layer, beside the relative error of its tensors",
		panels: []panel{tracePanel(d.axis(), size, 1, bits)},
	}
	if len(mean.points) > 0 {
		f.panels = []panel{tracePanel(d.halfAxis(), size, 0.5, bits), d.errors("weights'", mean, worst)}
	}
	return f
}

// weightErrors returns percentages, over the tensors that have a counterpart in the ref; nil if none has.
func weightErrors(tensors []results.Tensor) (mean, worst *float64) {
	var sum, weights, largest float64
	for _, tensor := range tensors {
		if tensor.Error != nil {
			sum += *tensor.Error * float64(tensor.Weights)
			weights += float64(tensor.Weights)
			largest = max(largest, *tensor.Error)
		}
	}
	if weights == 0 {
		return nil, nil
	}
	return new(100 * sum / weights), new(100 * largest)
}
