package cpu

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels"
)

// literal is a device.Source for weights in memory.
type literal []float32

func (l literal) Load(stage *device.Stage, firstRow, rows int, _ bool) error {
	for row := range rows {
		target := stage.Band.Floats(row)
		copy(target, l[(firstRow+row)*len(target):])
	}
	return nil
}

func (literal) Prefetch() {}

func matrix(columns int, values ...float32) *device.Matrix {
	return &device.Matrix{Rows: len(values) / columns, Columns: columns, Source: literal(values)}
}

func tensor(width int, values ...float32) device.Tensor {
	return device.Tensor{Rows: len(values) / width, Width: width, Stride: width, Buffer: &buffer{values}}
}

func open(t *testing.T) *workspace {
	dev, err := Backend{}.Open(t.Context(), device.Settings{Threads: 2, Exact: true}, device.Room{Host: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dev.Close)
	return dev.(*workspace)
}

func near(t *testing.T, what string, got []float32, want ...float64) {
	t.Helper()
	for index, value := range want {
		if !(math.Abs(float64(got[index])-value) <= 1e-6*max(1, math.Abs(value))) {
			t.Errorf("%s under %s: got %v, want %v", what, kernels.Active(), got[index], value)
		}
	}
}

// The expected values are worked from the formulas of Kimi K3.
func TestSpotValues(t *testing.T) {
	kernels.Each(func(kernels.Tier) {
		// Enough values for whole vectors and a remainder.
		gates, values := slices.Repeat([]float32{1, -2, 10}, 25), slices.Repeat([]float32{2, 30, -100}, 25)
		Activate(device.Activation{Kind: device.SiTU, GateBound: 4, ValueBound: 25}, gates, values)
		near(t, "SiTU", gates, slices.Repeat([]float64{1.429351, -4.592246, -98.590782}, 25)...)

		w, one := open(t), tensor(1, 1)
		ones := device.Convolved{
			Convolution: device.Convolution{Taps: matrix(1, 1), Dilation: 1}, Input: device.Recent{Tensor: one},
		}
		run := w.newDeltaRun(device.DeltaRule{
			KeySize: 1, ValueSize: 1, KeyHeadOf: []int{0}, LowerBound: -5, Queries: ones, Keys: ones, Values: ones,
			Betas: one, Decays: one, DecayBias: matrix(1, -2), DecayRate: matrix(1, float32(math.Exp(0.5))),
		})
		token := deltaToken{[]float32{0}, []float32{0}, []float32{0}, []float32{0}, []float32{0}, 0}
		run.prepare(&token, segment{}, 0, 0)
		near(t, "the decay", token.decay, 0.446458)

		mixed := w.Tensor(1, 2)
		w.MixDepth(mixed, tensor(4, 3, -1, 1, 2), matrix(2, 0.5, -0.25), device.Norm{})
		near(t, "the mixture of sums", floats(mixed), 2.372490, -0.058735)
	})
}

func TestNthLargestAgreesWithASort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		values, distinct := make([]float32, 1+random.IntN(60)), 1+random.IntN(80)
		for index := range values {
			values[index] = float32(random.IntN(distinct) - distinct/2)
		}
		sorted := slices.Sorted(slices.Values(values))
		for nth := 1; nth <= len(values); nth++ {
			if got := nthLargest(slices.Clone(values), nth); got != sorted[len(values)-nth] {
				t.Fatalf("number %d of %v is not %v", nth, values, got)
			}
		}
	}
}

// Small whole numbers make scores exact, and give many ties, at 0 and elsewhere, and negative scores.
func TestIndexerAgreesWithAStableSort(t *testing.T) {
	const tokens, budget = 90, 7
	random, w := rand.New(rand.NewPCG(3, 4)), open(t)
	input := w.Tensor(tokens, 5) // a key, two queries, two weights
	for index := range floats(input) {
		floats(input)[index] = float32(random.IntN(5) - 2)
	}
	batch, visible := &device.Batch{Segments: []device.Segment{{Length: tokens}}}, w.Tensor(tokens, 3)
	for _, pool := range []int{1, 4} {
		w.Select(visible, batch, device.Selection{
			Heads: 2, Pool: pool, Budget: budget,
			Keys: device.History{Tensor: input.Columns(0, 1)}, Queries: input.Columns(1, 2),
			Weights: input.Columns(3, 2),
		})
		for token := range tokens {
			own, groups := rowOf(input, token), (token+1)/pool
			scores, order := make([]float32, groups), make([]int, groups)
			for group := range groups {
				var key float32
				for member := range pool {
					key += rowOf(input, group*pool+member)[0]
				}
				order[group], scores[group] = group, own[3]*max(0, own[1]*key)+own[4]*max(0, own[2]*key)
			}
			slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
			for position := range token + 1 {
				want := position/pool == groups || slices.Contains(order[:min(budget, groups)], position/pool)
				if got := bitsOf(visible, token)[position/32]>>(position%32)&1 == 1; got != want {
					t.Fatalf("in groups of %d, token %d sees position %d: %v, want %v", pool, token, position,
						got, want)
				}
			}
		}
	}
}

func TestAttentionDoesNotHideAnInfinity(t *testing.T) {
	const tokens = 17 // so that the scores end within a vector, and at the end of one
	batch := &device.Batch{Tokens: make([]int32, tokens), Segments: []device.Segment{{Length: tokens, Reach: tokens}}}
	column := func(value float32) device.Tensor { return tensor(1, slices.Repeat([]float32{value}, tokens)...) }
	for name, broken := range map[string]struct {
		query float32
		sinks *device.Matrix
	}{
		"a query of -Inf":              {-infinity, nil},
		"a query of -Inf, with a sink": {-infinity, matrix(1, 0.5)},
		"a query of +Inf, with a sink": {infinity, matrix(1, 0.5)},
		"a sink of +Inf":               {1, matrix(1, infinity)},
	} {
		kernels.Each(func(tier kernels.Tier) {
			output := column(0)
			open(t).Attend(output, batch, device.Attention{
				Causal:  &device.Causal{Heads: 1, KeyValueHeads: 1, KeySize: 1, ValueSize: 1, Scale: 1},
				Queries: column(broken.query),
				Keys:    device.History{Tensor: column(1)},
				Values:  device.History{Tensor: column(1)},
				Sinks:   broken.sinks,
			})
			isNumber := func(value float32) bool { return !math.IsNaN(float64(value)) }
			if slices.ContainsFunc(floats(output), isNumber) {
				t.Errorf("%s under %s: got %v, want NaN throughout", name, tier, floats(output))
			}
		})
	}
}
