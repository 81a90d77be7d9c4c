package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results"
)

const mostCostlyLayers = 8

// costs ranks the layers that the command layers has studied.
func (p *sheet) costs(block *results.Block) {
	layers := slices.DeleteFunc(slices.Clone(block.Layers), func(l results.Layer) bool { return l.LayerDetail == nil })
	if len(layers) == 0 {
		return
	}
	cost, note := func(l results.Layer) float64 { return 1 - l.IsolatedStateCos }, "by their own error, with each fed the ref's input"
	if block.Attribution != nil {
		cost, note = func(l results.Layer) float64 { return *l.AttributedKLD }, "by the KLD when only that layer is the coder's; cosines are isolated"
	}
	p.heading("Costliest layers", note)
	studied := len(layers)
	layers = slices.DeleteFunc(layers, func(l results.Layer) bool { return cost(l) == 0 })
	slices.SortStableFunc(layers, func(a, b results.Layer) int { return cmp.Compare(cost(b), cost(a)) })
	if len(layers) > 0 {
		p.costTable(layers[:min(len(layers), mostCostlyLayers)])
	}
	if exact := studied - len(layers); exact > 0 {
		p.line(fmt.Sprintf("  %d of the %s studied add no error of their own.", exact, count(studied, "layer")))
	}
	if a := block.Attribution; a != nil {
		p.line(fmt.Sprintf("  The embedding alone gives %s, and the head %s. The parts studied sum to %s of %s.",
			three(a.Embedding), three(a.Head), three(a.Sum), three(block.MeanKLD)))
	}
	p.worstTensors(block.Layers)
}

func (p *sheet) costTable(layers []results.Layer) {
	rows := [][]string{p.header("layer", "", "", "state", "mixer", "MLP", "", "", "bits")}
	optional := func(column int, title string, value *float64, show func(float64) string) string {
		if value == nil {
			return ""
		}
		rows[0][column] = p.dim(title)
		return show(*value)
	}
	lacking := slices.ContainsFunc(layers, func(l results.Layer) bool { return l.MissingExpertWeight != nil && *l.MissingExpertWeight > 0 })
	for _, l := range layers {
		if l.MoE {
			rows[0][5] = p.dim("MoE")
		}
		row := []string{
			strconv.Itoa(l.Layer), p.bold(optional(1, "KLD alone", l.AttributedKLD, three)), p.dim(span(l.AttributedKLDCI, three)),
			cosine(l.IsolatedStateCos), cosine(l.IsolatedMixerCos), cosine(l.IsolatedMoECos),
			optional(6, "routing", l.IsolatedRoutingOverlap, tenths), "", fmt.Sprintf("%.2f", l.BitsPerWeight),
		}
		if lacking {
			row[7] = optional(7, "lost", l.MissingExpertWeight, tenths)
		}
		rows = append(rows, row)
	}
	p.table("rrlrrrrrr", rows...)
}

// worstTensors lists those whose weights are furthest from the ref's.
func (p *sheet) worstTensors(layers []results.Layer) {
	var tensors []results.Tensor
	for _, layer := range layers {
		if layer.LayerDetail != nil {
			tensors = append(tensors, layer.Tensors...)
		}
	}
	if tensors = slices.DeleteFunc(tensors, func(t results.Tensor) bool { return weightError(t) == 0 }); len(tensors) == 0 {
		return
	}
	slices.SortStableFunc(tensors, func(a, b results.Tensor) int { return cmp.Compare(weightError(b), weightError(a)) })
	p.heading("Worst weights", "relative L2 error")
	var rows [][]string
	for _, t := range tensors[:min(len(tensors), 3)] {
		rows = append(rows, []string{three(100*weightError(t)) + " %", keepStart(t.Format, 12), keepEnd(t.Name, 68)})
	}
	p.table("rll", rows...)
}

func weightError(tensor results.Tensor) float64 { return *cmp.Or(tensor.Error, new(0.0)) }
