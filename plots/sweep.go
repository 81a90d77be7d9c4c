package plots

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results/compare"
)

// layerTable reads an amount for each run that has one, and each layer for which some run has.
func layerTable(m medium, group compare.Group, read func(compare.Layer) *float64) (h heat, runs []compare.Entry) {
	runs, h.rows = runsWith(m, group, func(run compare.Entry) bool {
		return slices.ContainsFunc(run.Layers, func(layer compare.Layer) bool { return read(layer) != nil })
	})
	var numbers []int
	for _, run := range runs {
		for _, layer := range run.Layers {
			if read(layer) != nil {
				numbers = append(numbers, layer.Layer)
			}
		}
	}
	numbers = sortedSet(numbers)
	for _, run := range runs {
		row := make([]*float64, len(numbers))
		for _, layer := range run.Layers {
			if column, found := slices.BinarySearch(numbers, layer.Layer); found {
				row[column] = read(layer)
			}
		}
		h.cells = append(h.cells, row)
	}
	if len(runs) > 0 {
		h.columns, h.absent, h.digits = columnAxis("layer", each(numbers, strconv.Itoa)), "not measured", 2
	}
	return h, runs
}

func attributionMap(m medium, group compare.Group) *sheet {
	h, runs := layerTable(m, group, func(layer compare.Layer) *float64 {
		if layer.LayerDetail == nil {
			return nil
		}
		return layer.AttributedKLD
	})
	if len(runs) == 0 {
		return nil
	}
	h.colours = scaleFor("mean KLD with only that layer the coder's", "nats", amountsOf(h.cells))
	return h.sheet("What each layer costs in each checkpoint",
		"A heat map of the attributed KL divergence, by layer and checkpoint").
		partial(m, len(runs), len(group.Entries))
}

// errorMap shows isolated errors where they were measured, and else, for several runs, propagated ones.
func errorMap(m medium, group compare.Group) *sheet {
	title, kind := "Each layer's own error in each checkpoint", "isolated"
	h, runs := layerTable(m, group, func(layer compare.Layer) *float64 {
		if layer.LayerDetail == nil {
			return nil
		}
		return new(max(0, 1-layer.IsolatedStateCos))
	})
	if len(runs) == 0 {
		title, kind = "The error after each layer in each checkpoint, with what it inherits", "propagated"
		h, runs = layerTable(m, group, func(layer compare.Layer) *float64 { return new(max(0, 1-layer.StateCos)) })
		if len(runs) < 2 {
			return nil
		}
	}
	h.colours = scaleFor("hidden state's "+kind+" error", "1 − cosine", amountsOf(h.cells))
	return h.sheet(title, "A heat map of the hidden state's "+kind+" error, by layer and checkpoint").
		partial(m, len(runs), len(group.Entries))
}

func runCosines(m medium, group compare.Group) *sheet {
	runs, labels := runsWith(m, group, func(run compare.Entry) bool { return len(run.Layers) > 0 })
	if len(runs) == 0 {
		return nil
	}
	shown := min(len(runs), len(palette))
	var states, outputs []trace
	first, last := runs[0].Layers[0].Layer, 0
	for look := range shown {
		i := look * (len(runs) - 1) / max(1, shown-1)
		state, output := trace{name: labels[i], look: look}, trace{name: labels[i], look: look}
		for _, layer := range runs[i].Layers {
			state.add(layer.Layer, &layer.StateCos)
			output.add(layer.Layer, layer.MoECos)
			first, last = min(first, layer.Layer), max(last, layer.Layer)
		}
		states, outputs = append(states, state), append(outputs, output)
	}
	view := func(label string, traces []trace) panel {
		low := slices.Min(append(valuesOf(traces...), 1))
		if low > 1-1e-8 {
			low = 0.99
		}
		return tracePanel(layerAxis(first, last).thinned(10), scale{axis: linearAxis(label, low, 1).padded()}, 0.5,
			traces...)
	}
	f := &sheet{
		title: "How closely each layer follows the ref (1 = same direction)",
		about: "Each run's mean cosine with the ref by layer, of the hidden state and of the feed-forward output",
		panels: []panel{
			view("hidden state's mean cosine", states), view("feed-forward or MoE output's mean cosine", outputs),
		},
	}
	f.legend, f.panels[0].legend, f.panels[1].legend = f.panels[0].legend, nil, nil
	f.height = figureHeight + legendHeight(f.legend) - 14
	if shown < len(runs) {
		f.note(m, fmt.Sprintf("These are %d of %d runs, evenly spaced from the first to the last.", shown, len(runs)))
	}
	return f.partial(m, len(runs), len(group.Entries))
}
