package summary

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
)

const sparkWidth = 32

func (p *sheet) layers(layers []results.Layer) {
	if len(layers) == 0 {
		return
	}
	if !slices.ContainsFunc(layers, func(l results.Layer) bool { return l.StateCos < 1 || l.MoECos < 1 }) {
		p.heading("Layers", "")
		p.line("  Both cosines are 1 in every layer.")
		return
	}
	note := fmt.Sprintf("%d to %d; a taller bar is further from the ref", layers[0].Layer, layers[len(layers)-1].Layer)
	perBar := (len(layers) + sparkWidth - 1) / sparkWidth
	if perBar > 1 {
		note += fmt.Sprintf(", and shows the worst of %d layers", perBar)
	}
	p.heading("Layers", note)
	row := func(label string, of func(results.Layer) float64) []string {
		distances := make([]float64, len(layers))
		for i, layer := range layers {
			distances[i] = 1 - of(layer)
		}
		ranked := slices.Clone(layers)
		slices.SortStableFunc(ranked, func(a, b results.Layer) int { return cmp.Compare(of(a), of(b)) })
		var worst []string
		for _, layer := range ranked[:min(len(ranked), 2)] {
			worst = append(worst, fmt.Sprintf("%s at %d", cosine(of(layer)), layer.Layer))
		}
		return []string{label, p.accent(sparkline(distances, perBar)), p.dim("lowest ") + strings.Join(worst, ", ")}
	}
	output := "MLP cosine"
	if slices.ContainsFunc(layers, func(l results.Layer) bool { return l.MoE }) {
		output = "MoE cosine"
	}
	p.table("lll",
		row("State cosine", func(l results.Layer) float64 { return l.StateCos }),
		row(output, func(l results.Layer) float64 { return l.MoECos }))
}

// sparkline scales from zero to the largest value. With few values, each bar is several columns wide.
func sparkline(values []float64, perBar int) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	largest := slices.Max(values)
	var out strings.Builder
	for group := range slices.Chunk(values, perBar) {
		height := 0
		if largest > 0 {
			height = int(math.Round(max(0, slices.Max(group)) / largest * float64(len(bars)-1)))
		}
		out.WriteString(strings.Repeat(string(bars[height]), min(3, max(1, sparkWidth/len(values)))))
	}
	return out.String()
}

func (p *sheet) tiers(tiers *results.Tiers) {
	if tiers == nil {
		return
	}
	p.heading("Expert tiers", "share of the coder's routing; tiers: "+escape(tiers.Source))
	deep := fmt.Sprintf("in layers %d-%d", tiers.DeepFirst, tiers.DeepLast)
	rows := [][]string{
		p.header("", "hot", "warm", "cold", "hot + warm", deep),
		{"Measured", tenths(tiers.Hot), tenths(tiers.Warm), tenths(tiers.Cold), p.bold(tenths(tiers.HotWarm)), tenths(tiers.Deep)},
		append([]string{"Chance"}, p.header(tenths(tiers.ChanceHot), tenths(tiers.ChanceHotWarm-tiers.ChanceHot),
			tenths(100-tiers.ChanceHotWarm), tenths(tiers.ChanceHotWarm), "")...),
	}
	if tiers.LookAhead != nil {
		rows[0], rows[1], rows[2] = append(rows[0], p.dim("with look-ahead")), append(rows[1], tenths(*tiers.LookAhead)), append(rows[2], "")
	}
	p.table("lrrrrrr"[:len(rows[0])], rows...)
}
