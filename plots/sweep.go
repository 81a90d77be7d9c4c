package plots

import (
	"slices"
	"strconv"

	"gonum.org/v1/plot/vg"

	"github.com/moeval/moeval/results/compare"
)

// layerTable reads an amount for each run that has one, and each layer for which some run has.
func layerTable(m medium, group compare.Group, read func(compare.Layer) *float64) (h heat, l lineup) {
	l = runsWith(m, group, func(run compare.Entry) bool {
		return slices.ContainsFunc(run.Layers, func(layer compare.Layer) bool { return read(layer) != nil })
	})
	h.rows = l.labels(nameWidth)
	h.tints = l.tints(h.rows)
	var numbers []int
	for _, run := range l.runs {
		for _, layer := range run.Layers {
			if read(layer) != nil {
				numbers = append(numbers, layer.Layer)
			}
		}
	}
	numbers = sortedSet(numbers)
	for _, run := range l.runs {
		row := make([]*float64, len(numbers))
		for _, layer := range run.Layers {
			if column, found := slices.BinarySearch(numbers, layer.Layer); found {
				row[column] = read(layer)
			}
		}
		h.cells = append(h.cells, row)
	}
	if len(l.runs) > 0 {
		h.columns, h.absent, h.digits = columnAxis("layer", each(numbers, strconv.Itoa)), "not measured", 2
	}
	return h, l
}

func attributionMap(m medium, group compare.Group) *sheet {
	h, l := layerTable(m, group, func(layer compare.Layer) *float64 {
		if layer.LayerDetail == nil {
			return nil
		}
		return layer.AttributedKLD
	})
	if len(l.runs) == 0 {
		return nil
	}
	h.colours = scaleFor("mean KL divergence with only that layer changed", "", amountsOf(h.cells))
	return l.partial(h.sheet("What each layer costs in each model",
		"A heat map of the KL divergence that each layer causes alone, by layer and model"))
}

// errorMap shows isolated errors where they were measured, and else, for several runs, propagated ones.
func errorMap(m medium, group compare.Group) *sheet {
	title, kind := "Each layer's own error in each model", "isolated"
	h, l := layerTable(m, group, func(layer compare.Layer) *float64 {
		if layer.LayerDetail == nil {
			return nil
		}
		return new(max(0, 1-layer.IsolatedStateCos))
	})
	if len(l.runs) == 0 {
		title, kind = "The error after each layer in each model, with what it inherits", "propagated"
		h, l = layerTable(m, group, func(layer compare.Layer) *float64 { return new(max(0, 1-layer.StateCos)) })
		if len(l.runs) < 2 {
			return nil
		}
	}
	h.colours = scaleFor("hidden state's "+kind+" error", "1 − cosine", amountsOf(h.cells))
	return l.partial(h.sheet(title, "A heat map of the hidden state's "+kind+" error, by layer and model"))
}

// runCosines shows 1 − cosine on a log scale: as cosines, all but the worst runs would be one line.
func runCosines(m medium, group compare.Group) *sheet {
	l := runsWith(m, group, func(run compare.Entry) bool { return len(run.Layers) > 0 })
	if len(l.runs) == 0 {
		return nil
	}
	states, outputs := make([]trace, len(l.runs)), make([]trace, len(l.runs))
	first, last := l.runs[0].Layers[0].Layer, 0
	for i, run := range l.runs {
		for _, layer := range run.Layers {
			states[i].add(layer.Layer, new(max(0, 1-layer.StateCos)))
			if layer.MoECos != nil {
				outputs[i].add(layer.Layer, new(max(0, 1-*layer.MoECos)))
			}
			first, last = min(first, layer.Layer), max(last, layer.Layer)
		}
	}
	f := &sheet{
		title: "How far each layer's output is from the reference's",
		about: "One minus each model's mean cosine with the reference by layer, of the hidden state and of the " +
			"feed-forward output",
		height: linesHeight(len(l.runs)), legend: l.legend(),
	}
	add := func(what string, traces []trace) {
		if values := valuesOf(traces...); len(values) > 0 {
			y := logScale(what+": 1 − cosine", values)
			f.panels = append(f.panels, l.linesPanel(newPlot(layerAxis(first, last).thinned(5), y.axis), y, traces, 84))
		}
	}
	add("hidden state", states)
	add("feed-forward output", outputs)
	for i := range f.panels {
		f.panels[i].share /= vg.Length(len(f.panels))
	}
	return l.partial(f)
}
