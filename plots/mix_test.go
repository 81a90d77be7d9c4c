package plots

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/mix"
)

// searched has an embedding, and roles of which every third is only in every fourth layer.
func searched(layers, roles int) mix.Report {
	types := []string{"Q2_K", "Q3_K", "IQ4_XS", "Q4_K", "Q5_K", "Q6_K", "Q8_0"}
	random, found := rand.New(rand.NewPCG(1, 2)), &mix.Sensitivities{ProbedTokens: 8192}
	own := mix.Result{Name: "mix 14GB", Mix: mix.Mix{Model: "mix:14GB", Bytes: 14e9, BitsPerWeight: 4.5}}
	add := func(role string, layer *int, level float64) {
		tensor := mix.Tensor{Name: fmt.Sprint(len(found.Tensors)), Role: role, Layer: layer, Weights: 1e7}
		for index, name := range types {
			kld := 1e-4 * math.Pow(4, level-float64(index))
			tensor.Types = append(tensor.Types, mix.Cost{Type: name, Bytes: int64(index+3) * 1e6, PredictedKLD: &kld})
		}
		found.Tensors = append(found.Tensors, tensor)
		own.Tensors = append(own.Tensors, mix.Choice{Name: tensor.Name, Type: types[int(level)]})
	}
	add("token_embd", nil, 5)
	for layer := range layers {
		for role := range roles {
			if role%3 != 2 || layer%4 == 3 {
				add(fmt.Sprintf("ffn_role_%02d", role), &layer, float64(role%6)+1.2*random.Float64())
			}
		}
	}
	return mix.Report{Title: "Example-8B", Sensitivities: found, Document: mix.Document{Mixes: []mix.Result{own}}}
}

func TestEveryRoleHasItsRowInAMixsMaps(t *testing.T) {
	for _, size := range [][2]int{{1, 2}, {93, 25}} {
		t.Run(fmt.Sprint(size[0]), func(t *testing.T) {
			figures, err := OfMixes(searched(size[0], size[1]))
			drawn := read(t, figures, err)
			for _, name := range []string{"types-14GB", "sensitivities"} {
				if !drawn[name].has("token_embd") || !drawn[name].has(fmt.Sprintf("ffn_role_%02d", size[1]-1)) {
					t.Errorf("%s lacks a role", name)
				}
			}
			if !drawn["sensitivities"].has("predicted KL divergence per billion weights, at Q4_K") {
				t.Error("the heat map does not say what it shows")
			}
		})
	}
}

func TestMixesStandOutFromTheLadder(t *testing.T) {
	group := ladder(8)
	group.Entries[2].Model = "mix:14GB"
	drawn := compared(t, compare.Comparison{Groups: []compare.Group{group}})["kld-size"]
	labelled := map[string][]string{} // by colour
	colour := ""
	for _, text := range drawn.Texts {
		labelled[text.Fill] = append(labelled[text.Fill], text.Text)
		if text.Text == "mix 14GB" {
			colour = text.Fill
		}
	}
	if len(labelled[colour]) != 1 || !drawn.has(mixPublisher) {
		t.Errorf("the mix's colour is that of %q", labelled[colour])
	}
}
