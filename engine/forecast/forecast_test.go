package forecast_test

import (
	"maps"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/forecast"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

func TestTheWorkIsWhatTheConfigImplies(t *testing.T) {
	options := stream.Options{Threads: 1, Memory: 1 << 30}
	path := modeltest.Oracle(t, "mixtral", "ref")
	models, err := engine.Open(t.Context(), path, []string{path}, llm.Options{Options: options})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()

	const window, layers, hidden, vocabulary, experts, topK = 40, 4, 64, 512, 8, 3
	const attention, expert, head = hidden * (64 + 32 + 32 + 64), 3 * 32 * hidden, vocabulary * hidden
	// The coder applies each router after the first twice, to look ahead.
	const routers = (2*layers + layers - 1) * experts * hidden
	multiplyAdds, weights, attending := forecast.Count(forecast.Job(models.Models[0].Network, 1, window, options))
	want := map[string]float64{
		"BF16": 2 * (window*layers*(attention+topK*expert) + (window-1)*head), "float32": window * routers,
	}
	if !maps.Equal(multiplyAdds, want) {
		t.Errorf("the multiply-adds are %v, want %v", multiplyAdds, want)
	}
	want = map[string]float64{"BF16": 2 * (layers*(attention+experts*expert) + head), "float32": routers}
	if !maps.Equal(weights, want) || attending != 2*layers {
		t.Errorf("%v weights are unpacked and %d layers attend, want %v and %d", weights, attending, want, 2*layers)
	}
}

func TestPairsOfQueriesAndKeys(t *testing.T) {
	for _, reach := range []int{0, 1, 7, 20, 99} {
		var want float64
		for query := range 20 {
			for key := 0; key <= query; key++ {
				if reach == 0 || query-key < reach {
					want++
				}
			}
		}
		if got := forecast.Pairs(20, device.Causal{Window: reach}); got != want {
			t.Errorf("with a reach of %d there are %v pairs, want %v", reach, got, want)
		}
	}
}
