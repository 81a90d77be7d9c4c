package plots

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

func within(value, share float64) *metrics.Interval {
	return &metrics.Interval{value * (1 - share), value * (1 + share)}
}

// faultyLayers makes up layers of which layer 2 is by far the worst, unless damage is 0.
func faultyLayers(count int, damage float64) (layers []results.Layer) {
	inherited := 0.0
	for number := range count {
		own := damage * (1.3 + math.Sin(float64(number)))
		if number == 2 {
			own *= 4
		}
		inherited = math.Hypot(0.9*inherited, own)
		layers = append(layers, results.Layer{Layer: number, MoE: true, StateCos: 1 - inherited*inherited/2,
			MoECos: new(1 - inherited*inherited), LayerDetail: &results.LayerDetail{
				IsolatedStateCos: 1 - own*own/2, StateError: new(inherited), IsolatedStateError: &own,
				IsolatedMixerError: new(2 * own), IsolatedMoEError: new(3 * own),
				RoutingOverlap: new(100 - 90*inherited), IsolatedRoutingOverlap: new(100 - 90*own),
				MissingExpertWeight: new(50 * own),
				AttributedKLD:       new(own * own), AttributedKLDCI: within(own*own, 0.2),
				BitsPerWeight: 4.5 + float64(number%2),
				Tensors: []results.Tensor{
					{Weights: 300, Error: &own}, {Weights: 100, Error: new(3 * own)}, {Weights: 7},
				},
			}})
	}
	return layers
}

func TestLayerFigures(t *testing.T) {
	some := faultyLayers(24, 0.02)
	for number := range some {
		if !slices.Contains([]int{1, 2, 15}, number) {
			some[number].LayerDetail = nil
		}
	}
	for name, layers := range map[string][]results.Layer{"4": faultyLayers(4, 0.02), "93": faultyLayers(93, 0.02),
		"some": some, "same": faultyLayers(4, 0)} {
		t.Run(name, func(t *testing.T) {
			own := *layers[1].AttributedKLD
			block := &results.Block{
				DataSource: "sample", Layers: layers, Attribution: &results.Attribution{Embedding: own, Head: 2 * own},
			}
			figures, err := OfRun(results.Folder{Document: results.Document{Model: "量子化<script>", BaseModel: "big",
				KLD: block}})
			drawn := read(t, figures, err)
			got := fmt.Sprint(slices.Sorted(maps.Keys(drawn)))
			if got != "[layer-attribution layer-cosines layer-errors layer-routing layer-weights]" {
				t.Errorf("drew %s", got)
			}
			for _, figure := range []string{"layer-attribution", "layer-errors"} {
				if d := drawn[figure]; d.has("largest: layer 2") != (name != "same") ||
					!d.has("量子化<script> against the reference") {
					t.Errorf("%s says %v", figure, d.Texts)
				}
			}
		})
	}
}

func TestWeightErrorIsWeightedBySize(t *testing.T) {
	mean, worst := weightErrors([]results.Tensor{
		{Weights: 300, Error: new(0.25)}, {Weights: 100, Error: new(0.75)}, {Weights: 999},
	})
	if *mean != 37.5 || *worst != 75 {
		t.Errorf("got %v and %v", *mean, *worst)
	}
	if mean, _ := weightErrors([]results.Tensor{{Weights: 999}}); mean != nil {
		t.Errorf("got %v from no measurement", *mean)
	}
}
