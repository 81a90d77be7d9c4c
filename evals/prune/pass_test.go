package prune

import (
	"slices"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/experts"
)

func TestCachesStartWithTheMostChosenSurvivors(t *testing.T) {
	models, err := engine.Open(t.Context(), "demo", []string{"prune:4,reap_l2_sum"}, llm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = models.Close() })
	// Experts 3, 5, 9 and 12 survive as 0 to 3. Expert 0, the most chosen, does not.
	usage := slices.Repeat([]llm.Usage{{
		Counts:       []int64{0: 100, 3: 1, 5: 7, 9: 2, 12: 9, 15: 0},
		SaliencySums: []float64{3: 1, 5: 1, 9: 1, 12: 1, 15: 0},
	}}, len(models.Models[0].Network.Layers))
	if err := models.Rank(usage); err != nil {
		t.Fatal(err)
	}
	s := &Sweep{calibration: &experts.Calibration{Usage: usage}}
	for model, want := range [][]int32{{0, 12, 5}, {3, 1, 2}} {
		v := &variant{model: &models.Models[model]}
		v.Capacity = 3
		got := s.warm(v)
		if !slices.Equal(got[4], want) {
			t.Errorf("model %d starts with %v, want %v", model, got[4], want)
		}
	}
}
