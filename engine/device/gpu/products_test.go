//go:build gpu

package gpu

import (
	"fmt"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/evals/evalstest"
)

// cardResults runs some work on the card alone.
func cardResults(t *testing.T, tuning Tuning, sixteenBits bool, run func(*trial)) [][]float32 {
	t.Helper()
	results, err := check{run: run}.resultsOn(t.Context(), backendFor(t, tuning), sixteenBits)
	evalstest.Must(t, err)
	return results
}

func TestProjectionsOfRaggedSizes(t *testing.T) {
	for _, size := range [][3]int{{1, 1, 1}, {64, 64, 32}, {65, 129, 33}, {130, 200, 131}} {
		tokens, rows, columns := size[0], size[1], size[2]
		passAll(t, inBothForms(fmt.Sprint(size), func(t *trial) {
			input := t.random(tokens+1, columns).Slice(1, tokens)
			t.keep(device.ApplyAll(t, input, t.linear(rows, columns, true), t.linear(7, columns, false))...)
		})...)
	}
}

func TestRoutersStayInFloat32AndCrossOnce(t *testing.T) {
	b := passes(t, cramped, check{name: "Project", tolerance: floatTolerance, sixteenBits: true, run: func(t *trial) {
		router := t.linear(9, 40, false)
		router.Weights.Role = device.RouterWeights
		t.keep(router.Apply(t, t.random(5, 40)), router.Apply(t, t.random(3, 40)))
	}})
	if got := b.Traffic().Matrices["F32 [9, 40]"]; got != 4*9*40 {
		t.Errorf("%d bytes of the router crossed", got)
	}
}

func TestMatricesThatRoundTheirInputsGoToTheCPU(t *testing.T) {
	b := passes(t, cramped, check{name: "rounding", fallsBack: true, run: func(t *trial) {
		sums, input, experts := t.random(5, 32), t.random(5, 32), t.experts(2, 32, 32, 5, 1)
		down := experts.Networks[1].Down
		down.Weights.Input = device.InputFormat{Element: device.FP8, Scaling: device.ByLargest}
		t.AddExperts(sums, input, experts)
		t.AddGated(sums, input, &experts.Networks[1], device.Activation{}, device.Tensor{})
		t.keep(sums, down.Apply(t, input))
	}})
	if got := b.FellBack(); !slices.Equal(got, []string{"AddExperts", "AddGated", "Project"}) {
		t.Errorf("%v fell back", got)
	}
}

func TestEveryActivation(t *testing.T) {
	passAll(t, inBothForms("AddGated", func(t *trial) {
		input, network := t.random(9, 35), t.experts(1, 35, 70, 1, 1).Networks[0]
		for kind := range device.SquaredReLU + 1 {
			if kind == device.SquaredReLU {
				network.Gate = device.Linear{}
			}
			sums := t.random(9, 35)
			activation := device.Activation{Kind: kind, GateBound: 1.5, ValueBound: 2, Sharpness: 1.7}
			t.AddGated(sums, input, &network, activation, t.random(9, 1))
			t.keep(sums)
		}
	})...)
}

func TestExperts(t *testing.T) {
	// The last has an expert with more rows than a group.
	for _, size := range [][5]int{{7, 37, 45, 150, 3}, {3, 100, 130, 9, 2}, {2, 3, 2, 2100, 4}} {
		count, hidden, width, tokens, topK := size[0], size[1], size[2], size[3], size[4]
		for _, weighsInputs := range []bool{false, true} {
			passAll(t, inBothForms(fmt.Sprint(size, weighsInputs), func(t *trial) {
				sums, input := t.random(tokens, hidden), t.random(tokens, hidden)
				experts := t.experts(count, hidden, width, tokens, topK)
				if experts.WeighsInputs = weighsInputs; weighsInputs {
					experts.Norms = device.Tensor{} // the CPU has one norm for an expert that is named twice
				}
				t.AddExperts(sums, input, experts)
				t.keep(sums, experts.Norms)
			})...)
		}
	}
}

func TestExpertsInputsAreSummed(t *testing.T) {
	for _, weighsInputs := range []bool{false, true} {
		passAll(t, check{name: fmt.Sprint(weighsInputs), tolerance: floatTolerance, run: func(t *trial) {
			experts := t.experts(5, 67, 33, 20, 1)
			experts.WeighsInputs = weighsInputs
			var matrices []*device.Matrix
			for _, network := range experts.Networks[1:] {
				matrices = append(matrices, weightsOf(network.Linears())...)
			}
			defer t.sumInputs(matrices...)()
			t.AddExperts(t.random(20, 67), t.random(20, 67), experts)
			t.keep(experts.Norms)
		}})
	}
}

func TestOnlyChosenExpertsCrossAndOnce(t *testing.T) {
	b := passes(t, cramped, check{name: "AddExperts", tolerance: floatTolerance, run: func(t *trial) {
		sums, experts := t.random(70, 40), t.experts(5, 40, 50, 70, 2)
		for index, network := range experts.Networks {
			network.Up.Weights.Name = fmt.Sprint("up ", index)
		}
		for choice := range experts.Routing.Experts {
			experts.Routing.Experts[choice] = int32(choice % 3 * 2)
		}
		t.AddExperts(sums, t.random(70, 40), experts)
		t.keep(sums)
	}})
	for index, want := range []int64{8000, 0, 8000, 0, 8000} {
		if got := b.Traffic().Matrices[fmt.Sprint("up ", index)]; got != want {
			t.Errorf("%d bytes of expert %d crossed, want %d", got, index, want)
		}
	}
}

func TestARowsBitsDependOnNoOtherRow(t *testing.T) {
	const tokens, hidden, topK, kept = 90, 70, 3, 77
	from := func(first, count int) func(*trial) {
		return func(t *trial) {
			sums, input := t.random(tokens, hidden), t.random(tokens, hidden)
			t.Upload(input.Slice(kept+1, 1), t.normal(hidden, 1e9))
			linear, experts := t.linear(150, hidden, true), t.experts(5, hidden, 40, tokens, topK)
			experts.Routing.Experts = experts.Routing.Experts[first*topK:][:count*topK]
			experts.Routing.Weights = experts.Routing.Weights.Slice(first, count)
			t.AddExperts(sums.Slice(first, count), input.Slice(first, count), experts)
			t.keep(sums.Slice(kept, 1), linear.Apply(t, input.Slice(first, count)).Slice(kept-first, 1))
		}
	}
	for _, sixteenBits := range []bool{false, true} {
		among := cardResults(t, Tuning{}, sixteenBits, from(0, tokens))
		alone := cardResults(t, cramped, sixteenBits, from(kept, 1))
		if difference := firstDifference(alone, among, 0); difference != "" {
			t.Errorf("with sixteen bits %v: %s", sixteenBits, difference)
		}
	}
}
