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

func detailsOf(block *results.Block) details {
	return slices.DeleteFunc(slices.Clone(block.Layers), func(layer results.Layer) bool {
		return layer.LayerDetail == nil
	})
}

func (d details) axis() axis { return layerAxis(d[0].Layer, d[len(d)-1].Layer) }

// halfAxis has fewer ticks, for a panel of half the width.
func (d details) halfAxis() axis { return d.axis().thinned(10) }

func (d details) trace(name string, look int, read func(results.Layer) *float64) trace {
	return traceOf(name, look, d, func(layer results.Layer) (int, *float64) { return layer.Layer, read(layer) })
}

func percent(share *float64) *float64 {
	if share == nil {
		return nil
	}
	return new(100 * *share)
}

func highest(points plotter.XYs) plotter.XY {
	return slices.MaxFunc(points, func(a, b plotter.XY) int { return cmp.Compare(a.Y, b.Y) })
}

func layerErrors(block *results.Block) *sheet {
	d := detailsOf(block)
	own := d.trace("isolated: fed the ref's input", 1, func(l results.Layer) *float64 {
		return percent(l.IsolatedStateError)
	})
	all := d.trace("propagated: on the coder's own states", 0, func(l results.Layer) *float64 {
		return percent(l.StateError)
	})
	mixer := d.trace("token mixer, isolated", 2, func(l results.Layer) *float64 {
		return percent(l.IsolatedMixerError)
	})
	output := d.trace("feed-forward or MoE block, isolated", 3, func(l results.Layer) *float64 {
		return percent(l.IsolatedMoEError)
	})
	if len(own.points) == 0 {
		return nil
	}
	f := &sheet{
		title: "Each layer's own error, apart from what it inherits",
		about: "The relative error of the hidden state by layer, isolated and propagated, beside that of each " +
			"layer's two blocks",
		panels: []panel{
			tracePanel(d.halfAxis(), scaleFor("hidden state's relative L2 error", "%", valuesOf(own, all)), 0.5,
				own, all),
			tracePanel(d.halfAxis(), scaleFor("block's relative L2 error", "%", valuesOf(mixer, output)), 0.5,
				mixer, output),
		},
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
	d := slices.DeleteFunc(detailsOf(block), func(layer results.Layer) bool { return layer.AttributedKLD == nil })
	if len(d) == 0 {
		return nil
	}
	var parts []part
	for i, layer := range d {
		parts = append(parts, part{
			fmt.Sprint("layer ", layer.Layer), float64(i), *layer.AttributedKLD, layer.AttributedKLDCI, sky,
		})
	}
	// The bars stand side by side: a gap for a layer that was not measured would read as 0.
	x := columnAxis("layer", each(d, func(layer results.Layer) string { return fmt.Sprint(layer.Layer) })).padded()
	f := &sheet{
		title: "The KL divergence when only one part is the coder's",
		about: "Bars of the mean KL divergence of the ref with a single layer taken from the coder, with 95 % " +
			"intervals",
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
	y := fromZero("mean KL divergence", "nats", reach) // bars are lengths, so never on a log scale
	y.low = 0
	p, whisker := newPlot(x, y.axis), solid(ink)
	whisker.Width = 0.8
	for _, part := range parts {
		p.Add(box(part.x-0.4, part.x+0.4, 0, part.kld, part.colour))
		if part.kld == 0 && worst.kld > 0 && len(parts) <= 50 {
			p.Add(caption{part.x, y.high / 30, "0", centred(noteStyle)})
		}
	}
	for _, part := range parts {
		if part.interval != nil {
			p.Add(curve{whisker, plotter.XYs{{X: part.x, Y: part.interval[0]}, {X: part.x, Y: part.interval[1]}}})
		}
	}
	if worst.interval != nil {
		f.legend = append(f.legend, explain("95 % interval", line(whisker)))
	}
	if worst.kld > 0 {
		f.title += " (largest: " + worst.name + ")"
	} else {
		p.Add(caption{(x.low + x.high) / 2, y.high / 2, "It is 0 for every part.", centred(labelStyle)})
	}
	if block.Attribution != nil && block.Divergence != nil && worst.kld > 0 {
		f.legend = append(f.legend,
			explain(fmt.Sprintf("sum of these: %.3g; the whole coder: %.3g", block.Attribution.Sum, block.MeanKLD)))
	}
	f.panels = []panel{{plot: p, share: 1}}
	return f
}

func layerRouting(block *results.Block) *sheet {
	d := detailsOf(block)
	own := d.trace("isolated", 1, func(l results.Layer) *float64 { return l.IsolatedRoutingOverlap })
	all := d.trace("propagated", 0, func(l results.Layer) *float64 { return l.RoutingOverlap })
	missing := d.trace("sent to experts that the coder lacks", 2, func(l results.Layer) *float64 {
		return l.MissingExpertWeight
	})
	if len(valuesOf(own, all)) == 0 {
		return nil
	}
	overlap := scale{axis: linearAxis("ref's choices that the coder makes too (%)",
		min(99, slices.Min(valuesOf(own, all))), 100).padded()}
	f := &sheet{
		title: "Whether the coder chooses the ref's experts",
		about: "The overlap of the two models' chosen experts by layer, and the ref's routing weight on experts " +
			"that the coder lacks",
	}
	if len(missing.points) > 0 && highest(missing.points).Y > 0 {
		f.panels = []panel{
			tracePanel(d.halfAxis(), overlap, 0.5, own, all),
			tracePanel(d.halfAxis(), fromZero("ref's routing weight", "%", highest(missing.points).Y), 0.5, missing),
		}
		return f
	}
	f.panels = []panel{tracePanel(d.axis(), overlap, 1, own, all)}
	if len(missing.points) > 0 {
		f.panels[0].legend = append(f.panels[0].legend,
			explain("no routing weight goes to experts that the coder lacks"))
	}
	return f
}

func layerWeights(block *results.Block) *sheet {
	d := slices.DeleteFunc(detailsOf(block), func(layer results.Layer) bool { return len(layer.Tensors) == 0 })
	if len(d) == 0 {
		return nil
	}
	bits := d.trace("the coder's whole layer", 0, func(l results.Layer) *float64 { return &l.BitsPerWeight })
	mean := d.trace("mean, by tensor size", 0, func(l results.Layer) *float64 {
		mean, _ := weightErrors(l.Tensors)
		return mean
	})
	worst := d.trace("worst tensor", 1, func(l results.Layer) *float64 {
		_, worst := weightErrors(l.Tensors)
		return worst
	})
	f := &sheet{
		title:  "How each layer is stored, and how far its weights are from the ref's",
		about:  "The coder's bits per weight by layer, beside the relative error of its tensors",
		panels: []panel{tracePanel(d.axis(), fromZero("size", "bits per weight", highest(bits.points).Y), 1, bits)},
	}
	if len(mean.points) > 0 {
		f.panels = []panel{
			tracePanel(d.halfAxis(), fromZero("size", "bits per weight", highest(bits.points).Y), 0.5, bits),
			tracePanel(d.halfAxis(), scaleFor("weights' relative L2 error", "%", valuesOf(mean, worst)), 0.5,
				mean, worst),
		}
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
