package generate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/llm"
)

func TestSampleFollowsTheDistribution(t *testing.T) {
	probabilities := []float64{0.1, 0.4, 0.05, 0.3, 0.15}
	for _, c := range []struct {
		settings llm.Sampling
		want     []float64 // up to a factor
	}{
		{llm.Sampling{}, []float64{0, 1, 0, 0, 0}},
		{llm.Sampling{Temperature: 1}, probabilities},
		{llm.Sampling{Temperature: 0.5}, []float64{0.01, 0.16, 0.0025, 0.09, 0.0225}},
		{llm.Sampling{Temperature: 1e-30}, []float64{0, 1, 0, 0, 0}},
		{llm.Sampling{Temperature: 1, TopK: 2}, []float64{0, 4, 0, 3, 0}},
		{llm.Sampling{Temperature: 1, TopP: 0.75}, []float64{0, 4, 0, 3, 1.5}},
		// Of the best three, the first two hold 82 %.
		{llm.Sampling{Temperature: 1, TopK: 3, TopP: 0.8}, []float64{0, 4, 0, 3, 0}},
		{llm.Sampling{Temperature: 1, TopK: 99, TopP: 1}, probabilities},
		// 0.3 of the best is 0.12.
		{llm.Sampling{Temperature: 1, MinP: 0.3}, []float64{0, 4, 0, 3, 1.5}},
		// It follows the temperature: 0.3 of 0.16 is 0.048.
		{llm.Sampling{Temperature: 0.5, MinP: 0.3}, []float64{0, 16, 0, 9, 0}},
		{llm.Sampling{Temperature: 1, MinP: 1}, []float64{0, 1, 0, 0, 0}},
	} {
		const draws = 2000
		counts, total := make([]float64, len(c.want)), 0.0
		for draw := range draws {
			var logits []float32
			for _, probability := range probabilities {
				logits = append(logits, float32(math.Log(probability)+7))
			}
			counts[sample(logits, make([]int32, len(logits)), c.settings, (float64(draw)+0.5)/draws)]++
		}
		for _, weight := range c.want {
			total += weight
		}
		for id, count := range counts {
			if want := draws * c.want[id] / total; math.Abs(count-want) > 1 || want == 0 && count > 0 {
				t.Errorf("%+v drew token %d %v times, want %.1f", c.settings, id, count, want)
			}
		}
	}
}

func TestQualifyEqualsAFullSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		weights, spread := make([]float32, 1+random.IntN(400)), 30*random.Float64()
		order := make([]int32, len(weights))
		for id := range weights {
			weights[id], order[id] = float32(math.Exp(-spread*random.Float64())), int32(id)
		}
		weights[random.IntN(len(weights))] = 1
		settings := llm.Sampling{
			TopK: random.IntN(2) * random.IntN(500), TopP: float64(random.IntN(2)) * random.Float64(),
		}

		slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(weights[b], weights[a]) })
		if settings.TopK > 0 {
			order = order[:min(settings.TopK, len(order))]
		}
		count := len(order)
		for settings.TopP > 0 && count > 1 && sum(weights, order[:count-1]) >= settings.TopP*sum(weights, order) {
			count--
		}
		want := slices.Sorted(slices.Values(order[:count]))
		if got := qualify(weights, nil, settings); !slices.Equal(got, want) {
			t.Fatalf("%+v keeps %v, want %v", settings, got, want)
		}
	}
}

func TestRepetitionPenaltyCoversPromptAndResponse(t *testing.T) {
	request := llm.Request{Tokens: []int32{0, 0, 9}, Sampling: llm.Sampling{RepetitionPenalty: 2}}
	// Once penalised, the positive logits are 2.5, 2 and 1.5, and the negative ones -2, -3 and -3.6.
	for _, logits := range [][]float32{{5, 4, 3, 1}, {-1, -1.5, -1.8, -4}} {
		r := newWriter(0, &request)
		var got []int32
		for range 4 {
			got = append(got, r.draw(slices.Clone(logits), make([]int32, len(logits))))
		}
		if want := []int32{1, 2, 0, 0}; !slices.Equal(got, want) {
			t.Errorf("%v: drew %v, want %v", logits, got, want)
		}
	}
}
