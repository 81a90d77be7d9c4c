package compare

import (
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/resultstest"
)

func TestALayerWithoutErrorIsNotRanked(t *testing.T) {
	for name, detail := range map[string]func(cost float64) *results.LayerDetail{
		"isolated": func(cost float64) *results.LayerDetail {
			return &results.LayerDetail{IsolatedStateCos: 1 - cost}
		},
		"attributed": func(cost float64) *results.LayerDetail { return &results.LayerDetail{AttributedKLD: &cost} },
	} {
		exact, faulty := text(t, "exact", 1), text(t, "faulty", 2)
		for layer, cost := range []float64{0, 0.25} {
			exact.Document.KLD.Layers[layer].LayerDetail = detail(0)
			faulty.Document.KLD.Layers[layer].LayerDetail = detail(cost)
		}
		c := compared(t, exact, faulty)
		entries := c.Groups[0].Entries
		if len(entries[0].CostliestLayers) > 0 || !slices.Equal(entries[1].CostliestLayers, []int{1}) ||
			!strings.HasSuffix(c.Verdict[len(c.Verdict)-1], "costs most is 1 in faulty.") {
			t.Errorf("%s: got %v and %v, and %q",
				name, entries[0].CostliestLayers, entries[1].CostliestLayers, c.Verdict)
		}
		tables := c.Tables()
		layers := tables[slices.IndexFunc(tables, func(t page.Table) bool { return t.Name == "layers" })]
		column := slices.IndexFunc(layers.Columns, func(c page.Column) bool { return c.Key == "cost_rank" })
		for i, row := range layers.Rows {
			if ranked := row[column].Number != nil; ranked != (i == 3) {
				t.Errorf("%s: row %d has the rank %q", name, i, row[column].Text)
			}
		}
	}
}

func TestTiersOfOtherSizesAreFlagged(t *testing.T) {
	tiered := func(name string, hot float64) results.Folder {
		in := resultstest.Input(resultstest.Shape{Layers: 2, Experts: 8, Sequences: 10, Length: 20, Damage: 0.02})
		in.Coder.Name = name
		content := resultstest.Folder(t, in)
		content.Run.Settings = map[string]any{"tiers": []float64{hot, 30}}
		return content
	}
	for hot, want := range map[float64]bool{15: false, 40: true} {
		warnings := compared(t, tiered("a", 15), tiered("b", hot)).Warnings
		if strings.Contains(strings.Join(warnings, "\n"), "--tiers differs between a and b") != want {
			t.Errorf("with %v %% hot: got %q", hot, warnings)
		}
	}
}

func TestALayerWithoutAFeedForwardBlockIsCompared(t *testing.T) {
	hybrid := text(t, "hybrid", 1)
	hybrid.Document.KLD.Layers[0].MoECos = nil
	layers := compared(t, hybrid, text(t, "other", 2)).Groups[0].Entries[0].Layers
	if len(layers) != 2 || layers[0].MoECos != nil || layers[1].MoECos == nil {
		t.Errorf("got %+v", layers)
	}
}
