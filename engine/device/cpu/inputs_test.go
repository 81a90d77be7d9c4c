package cpu

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

type fixedScale float32

func (s fixedScale) Read() (scale, zero float32, err error) { return float32(s), 0, nil }

func (fixedScale) KeepExperts([]int32) {}

// Each matrix has a format of its own here, and the routing weights, as in Llama 4, go in before the rounding.
func TestExpertsRoundWhatTheyMultiply(t *testing.T) {
	const width, tokens = 64, 20
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(count int, size float64) (values []float32) {
		for range count {
			values = append(values, float32(size*random.NormFloat64()))
		}
		return values
	}
	linear := func(format device.InputFormat) device.Linear {
		weights := matrix(width, draw(width*width, 0.125)...)
		weights.Input = format
		return device.Linear{Weights: weights}
	}
	apply := func(l device.Linear, input []float32) (output []float32) {
		input = slices.Clone(input)
		if l.Weights.Input.Rounds() {
			q, _ := NewQuantiser(l.Weights.Input)
			q.Round(input)
		}
		for row := range slices.Chunk(l.Weights.Source.(literal), width) {
			product, _, _ := vector.Products(row, input)
			output = append(output, float32(product))
		}
		return output
	}
	static := device.InputFormat{Element: device.Int8, Static: fixedScale(0.01)}
	micro := device.InputFormat{Element: device.FP4, Scaling: device.ByNearestPower, Group: 32}
	networks := []device.Gated{
		{Gate: linear(static), Up: linear(micro), Down: linear(micro)},
		{Gate: linear(device.InputFormat{}), Up: linear(static), Down: linear(device.InputFormat{})},
	}
	input, weights := draw(tokens*width, 1), draw(2*tokens, 0.5)
	want := make([]float32, tokens*width)
	for choice, weight := range weights {
		network, values := networks[choice%2], slices.Clone(part(input, choice/2, width))
		vector.Scale(values, weight)
		hidden := apply(network.Gate, values)
		Activate(device.Activation{}, hidden, apply(network.Up, values))
		vector.AddScaled(part(want, choice/2, width), apply(network.Down, hidden), 1)
	}

	// Rounding to 16 bits leaves 4e-9 of a square, and leaving out one format's rounding 1e-2.
	for sixteenBits, limit := range map[bool]float64{false: 1e-11, true: 1e-6} {
		w, got := open(t), make([]float32, tokens*width)
		w.settings.SixteenBits = sixteenBits
		w.AddExperts(tensor(width, got...), tensor(width, input...), device.Experts{
			Networks: networks, Order: []int{0, 1}, WeighsInputs: true,
			Routing: device.Routing{Experts: slices.Repeat([]int32{0, 1}, tokens), Weights: tensor(2, weights...)},
		})
		vector.AddScaled(got, want, -1)
		if share := vector.SumSquares(got) / vector.SumSquares(want); !(share <= limit) || w.Err() != nil {
			t.Errorf("with 16 bits %v: got a squared error of %v, and %v", sixteenBits, share, w.Err())
		}
	}
}
