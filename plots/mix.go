package plots

import (
	"cmp"
	"image/color"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results/mix"
	"github.com/moeval/moeval/results/page"
)

// OfMixes returns the figures of a run of the command mix. Each coder's folder has those of its own measurements.
func OfMixes(report mix.Report) ([]Figure, error) {
	compared, err := OfComparison(report.Comparison)
	figures := gallery(slices.DeleteFunc(compared, func(f Figure) bool {
		return !slices.Contains([]string{"kld-size", "paired-kld", "kld-tails"}, f.Name)
	}))
	layout := newTensorMap(*report.Sensitivities)
	types := typesBySize(report)
	for _, own := range report.Document.Mixes {
		size := page.Size(own.Bytes) + ", " + page.TwoDecimals(own.BitsPerWeight) + " bits per weight"
		figures.add(own.TypesFigure(), fitted(report.Title+separator+size),
			func(m medium) *sheet { return layout.types(m, own, types) })
	}
	tokens := "from " + page.Count(int(report.Sensitivities.ProbedTokens), "token") + " of calibration text"
	figures.add(mix.SensitivitiesFigure, fitted(report.Title+separator+tokens), layout.sensitivities)
	return figures, err
}

// tensorMap has a row for each role, and a column for each layer. A tensor outside the layers fills its row.
type tensorMap struct {
	found  mix.Sensitivities
	labels []string
	cells  [][]*mix.Tensor // nil where a layer lacks a role
	layers []string
}

func newTensorMap(found mix.Sensitivities) tensorMap {
	roles := found.Roles()
	t := tensorMap{found: found, labels: slices.Clone(roles), layers: []string{"0"}}
	for _, tensor := range found.Tensors {
		for tensor.Layer != nil && len(t.layers) <= *tensor.Layer {
			t.layers = append(t.layers, strconv.Itoa(len(t.layers)))
		}
	}
	t.cells = each(roles, func(string) []*mix.Tensor { return make([]*mix.Tensor, len(t.layers)) })
	for _, tensor := range found.Tensors {
		row := slices.Index(roles, tensor.Role)
		if tensor.Layer != nil {
			t.cells[row][*tensor.Layer] = &tensor
			continue
		}
		t.cells[row], t.labels[row] = slices.Repeat([]*mix.Tensor{&tensor}, len(t.layers)), tensor.Role+" (in no layer)"
	}
	return t
}

func (t tensorMap) sensitivities(m medium) *sheet {
	common := t.found.CommonType()
	if common == "" {
		return nil
	}
	h := heat{
		rows: m.labels(t.labels, nameWidth), columns: columnAxis("layer", t.layers), digits: 3,
		absent: "no such tensor, or no prediction",
	}
	for _, row := range t.cells {
		h.cells = append(h.cells, each(row, func(tensor *mix.Tensor) *float64 {
			if tensor == nil {
				return nil
			}
			return tensor.PerBillion(common)
		}))
	}
	h.colours = logScale("predicted KL divergence per billion weights, at "+common, amountsOf(h.cells))
	return h.sheet("Where rounding hurts most, weight for weight",
		"A heat map, by role and layer, of the KL divergence that is predicted if one tensor alone is rounded to "+
			common+", divided by its number of weights")
}

// typesBySize lists those of all the mixes, so that a type has one colour in every figure.
func typesBySize(report mix.Report) []string {
	bits := map[string]float64{}
	for _, tensor := range report.Sensitivities.Tensors {
		for _, cost := range tensor.Types {
			bits[cost.Type] = 8 * float64(cost.Bytes) / float64(tensor.Weights)
		}
	}
	used := map[string]bool{}
	for _, own := range report.Document.Mixes {
		for _, choice := range own.Tensors {
			used[choice.Type] = true
		}
	}
	return slices.SortedFunc(maps.Keys(used), func(a, b string) int {
		return cmp.Or(cmp.Compare(bits[a], bits[b]), cmp.Compare(a, b))
	})
}

// typeColour runs from red, for the smallest of some types, through yellow to dark blue.
func typeColour(place, count int) color.NRGBA {
	stops := [][3]float64{
		{200, 70, 40}, {245, 165, 80}, {255, 240, 170}, {150, 210, 190}, {65, 150, 200}, {30, 55, 135},
	}
	return blend(stops, float64(place)/float64(max(count-1, 1)))
}

// types draws neighbouring layers of one type as one bar, which gives most of them room for a name.
func (t tensorMap) types(m medium, own mix.Result, types []string) *sheet {
	chosen := map[string]string{}
	for _, choice := range own.Tensors {
		chosen[choice.Name] = choice.Type
	}
	rows := rowAxis(m.labels(t.labels, nameWidth))
	rows.low, rows.high = rows.low+0.1, rows.high-0.1
	p := newPlot(columnAxis("layer", t.layers), rows)
	shown := map[string]bool{}
	for row, tensors := range t.cells {
		names := each(tensors, func(tensor *mix.Tensor) string { return chosen[cmp.Or(tensor, new(mix.Tensor)).Name] })
		for first, end := 0, 0; first < len(names); first = end {
			for end < len(names) && names[end] == names[first] {
				end++
			}
			if name := names[first]; name != "" {
				p.Add(typeBar{row, first, end, name, typeColour(slices.Index(types, name), len(types))})
				shown[name] = true
			}
		}
	}
	f := &sheet{
		title: "The type of each tensor in " + own.Name, panels: []panel{{plot: p, share: 1}},
		about:  "A map of the types that " + own.Name + " gives to the tensors, by role and layer",
		legend: []entry{explain("From the fewest bits to the most:")},
	}
	for place, name := range types {
		if shown[name] {
			f.legend = append(f.legend, explain(name, area{colour: typeColour(place, len(types))}))
		}
	}
	f.height = 100 + 17*vg.Length(len(t.labels)) + legendHeight(f.legend)
	return f
}

// typeBar covers the layers from first to before end, in one row.
type typeBar struct {
	row, first, end int
	name            string
	colour          color.NRGBA
}

func (b typeBar) Plot(canvas draw.Canvas, p *plot.Plot) {
	left, right, y := float64(b.first)-0.47, float64(b.end)-0.53, -float64(b.row)
	box(left, right, y-0.46, y+0.46, b.colour).Plot(canvas, p)
	style := centred(smallStyle)
	style.Color = ink
	if luma(b.colour) < 130 {
		style.Color = color.White
	}
	x, _ := p.Transforms(&canvas)
	// Q8_0 keeps its underscore, or it would read as eighty.
	short := strings.NewReplacer("_0", "_0", "_1", "_1", "_", "").Replace(strings.TrimLeft(b.name, "IQ"))
	for _, text := range []string{b.name, short} {
		if style.Width(text)+1 <= x(right)-x(left) {
			caption{(left + right) / 2, y, text, style}.Plot(canvas, p)
			return
		}
	}
}
