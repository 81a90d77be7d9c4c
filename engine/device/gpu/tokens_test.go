//go:build gpu

package gpu

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/evals/evalstest"
)

func batchOfLengths(lengths ...int) *device.Batch {
	segments := make([]device.Segment, len(lengths))
	for index, length := range lengths {
		segments[index].Length = length
	}
	return batchOfSegments(segments...)
}

func TestAttentionOfEveryShape(t *testing.T) {
	batch := batchOfLengths(1, 131, 64, 33)
	for _, shape := range []device.Causal{
		{Heads: 21, KeyValueHeads: 3, KeySize: 256, ValueSize: 256, Scale: 0.06}, // more than a software dispatch
		{Heads: 2, KeyValueHeads: 2, KeySize: 192, ValueSize: 128, Scale: 0.07, Chunk: 50},
		{Heads: 35, KeyValueHeads: 1, KeySize: 3, ValueSize: 1, Scale: 9, Window: 70},
		{Heads: 4, KeyValueHeads: 2, KeySize: 33, ValueSize: 65, Scale: 0.2, Window: 1},
	} {
		passAll(t, check{name: fmt.Sprint(shape), tolerance: 2e-5, run: func(t *trial) {
			a := t.attention(len(batch.Tokens), shape, shape.KeySize/3)
			a.Sinks = t.matrix("F32", 1, shape.Heads)
			output := t.Tensor(len(batch.Tokens), shape.Heads*shape.ValueSize)
			t.Attend(output, batch, a)
			t.keep(output)
		}})
	}
}

func TestAttentionSeesOnlyWhatIsVisible(t *testing.T) {
	const rows, words = 75, 3
	for _, masks := range []int{1, 2} {
		passAll(t, check{name: fmt.Sprint(masks), tolerance: 2e-5, run: func(t *trial) {
			a := t.attention(rows, device.Causal{Heads: 4, KeyValueHeads: 2, KeySize: 8, ValueSize: 8, Scale: 1}, 0)
			bits := make([]float32, rows*masks*words)
			for index := range bits {
				if index/(masks*words) != 40 { // that token sees nothing
					bits[index] = math.Float32frombits(t.rand.Uint32() | 1)
				}
			}
			a.Visible, a.VisibleByHead = t.tensor(rows, masks*words, bits), masks > 1
			t.Attend(a.Queries, batchOfLengths(5, 70), a)
			t.keep(a.Queries)
		}})
	}
}

func TestRoutingAmongManyExpertsAndByTable(t *testing.T) {
	const tokens = 61
	batch := batchOfLengths(tokens)
	batch.Tokens[3] = 1
	passAll(t, check{name: "Route", tolerance: 1e-5, run: func(t *trial) {
		for _, router := range []device.Router{
			{TopK: 70, Scale: 1, Renormalise: true},
			{TopK: 8, Scale: 1, Groups: 512, KeptGroups: 100},
			{TopK: 2, Scale: 1, Scoring: device.BySqrtSoftplus, Table: []int32{5, 1023, 9, 0}},
		} {
			routing := t.routed(t.random(tokens, mostRoutedExperts), &router, batch)
			note(t, routing.Experts...)
			t.keep(routing.Weights)
		}
	}})
}

func TestFaultyLogitsStillChooseDistinctExperts(t *testing.T) {
	dev := &trial{Device: openDevice(t.Context(), t, backendFor(t, cramped), 1<<20)}
	nan, infinity := float32(math.NaN()), float32(math.Inf(1))
	logits := dev.tensor(2, 4, []float32{nan, -nan, nan, nan, 1, infinity, -infinity, 2})
	routing := dev.routed(logits, &device.Router{TopK: 4, Scale: 1, Groups: 2, KeptGroups: 2}, batchOfLengths(2))
	for token := range 2 {
		if got := slices.Sorted(slices.Values(routing.Of(token))); !slices.Equal(got, []int32{0, 1, 2, 3}) {
			t.Errorf("token %d has the experts %v", token, got)
		}
	}
	if weights := dev.Download(routing.Weights); slices.ContainsFunc(weights, finite) {
		t.Errorf("got the weights %v", weights)
	}
}

func TestRecurrenceOverSeveralDispatches(t *testing.T) {
	batch := batchOfSegments(
		device.Segment{Length: 1}, device.Segment{Length: deltaTokens + 9}, device.Segment{Length: 17, Earlier: 1},
		device.Segment{Length: deltaTokens + 1, Earlier: 9})
	for _, sizes := range [][3]int{{128, 128, 128}, {5, 64, 1}} {
		passAll(t, check{name: fmt.Sprint(sizes), tolerance: 5e-5, run: func(t *trial) {
			rule := t.deltaRule(batch, sizes[0], sizes[1], sizes[2])
			rule.After[0], rule.After[3] = t.Tensor(3, rule.StateSize()), rule.Before[3]
			t.Recur(batch, rule)
			t.keep(rule.Gates, rule.After[0], rule.After[3])
		}})
	}
}

// A sequence goes through each operation alone, and then between two that are all NaN.
func TestNeighboursChangeNoBit(t *testing.T) {
	const length, width = 70, 24
	through := func(batch *device.Batch, start int) [][]float32 {
		results, err := check{run: func(t *trial) {
			input := func(width int) device.Tensor {
				tensor := t.Tensor(len(batch.Tokens), width)
				t.Upload(tensor, slices.Repeat([]float32{float32(math.NaN())}, extent(tensor)))
				t.Upload(tensor.Slice(start, length), t.normal(length*width, 1))
				return tensor
			}
			a := device.Attention{
				Causal:  &device.Causal{Heads: 3, KeyValueHeads: 1, KeySize: 8, ValueSize: 8, Scale: 1},
				Queries: input(width), Keys: device.History{Tensor: input(8)}, Values: device.History{Tensor: input(8)},
			}
			t.PrepareHeads(batch, &device.Rope{Frequencies: []float64{1, 0.1}, Magnitude: 1},
				device.Heads{Values: a.Queries, Size: 8, Norm: device.Norm{Size: 8}})
			t.Attend(a.Queries, batch, a)
			routing := t.routed(a.Queries, &device.Router{TopK: 3, Scale: 1}, batch)

			rule := t.deltaRule(batchOfLengths(1, 1, 1), 4, 8, 1)
			rule.Queries.Input.Tensor, rule.Keys.Input.Tensor = input(8), input(8)
			rule.Values.Input.Tensor, rule.Gates = input(width), input(width)
			rule.Betas, rule.Decays = input(3), input(3)
			t.Recur(batch, rule)
			for _, output := range []device.Tensor{a.Queries, routing.Weights, rule.Gates} {
				t.keep(output.Slice(start, length))
			}
		}}.resultsOn(t.Context(), backendFor(t, cramped), false)
		evalstest.Must(t, err)
		return results
	}
	alone, among := through(batchOfLengths(length), 0), through(batchOfLengths(13, length, 90), 13)
	for index := range alone {
		if !slices.Equal(alone[index], among[index]) { // which no NaN passes
			t.Errorf("result %d depends on the other sequences", index)
		}
	}
}
