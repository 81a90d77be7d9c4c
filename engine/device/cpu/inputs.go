package cpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// This file quantises the inputs of products as their checkpoints declare.

// Quantiser applies a device.InputFormat.
type Quantiser struct {
	format      device.InputFormat
	grid        vector.Grid
	staticScale float32
}

var grids = [...]vector.Grid{device.FP8: vector.E4M3, device.FP4: vector.E2M1, device.Int8: vector.Int8}

// NewQuantiser reads a format's static scale, if it has one.
func NewQuantiser(format device.InputFormat) (Quantiser, error) {
	q := Quantiser{format: format, grid: grids[format.Element]}
	if format.Static == nil {
		return q, nil
	}
	scale, zero, err := format.Static.Read()
	q.staticScale, q.grid = scale, withZero(q.grid, zero)
	return q, err
}

// withZero returns the grid of a code less its zero point.
func withZero(grid vector.Grid, zero float32) vector.Grid {
	grid.Low, grid.High = grid.Low-zero, grid.High-zero
	return grid
}

// Round rounds one token's values in place.
func (q *Quantiser) Round(values []float32) {
	size := q.format.Group
	if size == 0 {
		size = len(values)
	}
	for ; len(values) > 0; values = values[min(size, len(values)):] {
		group := values[:min(size, len(values))]
		if grid, scale := q.fit(group); scale == 0 {
			vector.Scale(group, 0) // which keeps a NaN
		} else {
			grid.Round(group, scale)
		}
	}
}

// leastFP8Scale is vLLM's floor for a dynamic scale.
const leastFP8Scale = 1.0 / (448 * 512)

// fit returns the grid and the scale for values that share them.
func (q *Quantiser) fit(values []float32) (grid vector.Grid, scale float32) {
	grid = q.grid
	switch q.format.Scaling {
	case device.Static:
		return grid, q.staticScale
	case device.ByRange:
		low, high := min(slices.Min(values), 0), max(slices.Max(values), 0)
		scale = (high - low) / (grid.High - grid.Low)
		return withZero(grid, float32(math.RoundToEven(float64(grid.Low-low/scale)))), scale
	}
	largest := vector.LargestMagnitude(values)
	if q.format.Ceiling > 0 {
		largest = min(largest, q.format.Ceiling)
	}
	scale = largest / grid.High
	const mantissa, quarter = 1<<23 - 1, 1 << 21 // in a float32's bits
	switch q.format.Scaling {
	case device.ByPowerAbove:
		scale = powerBelow(scale, mantissa)
	case device.ByNearestPower:
		scale = powerBelow(largest, quarter) / powerBelow(grid.High, 0)
	case device.TwoLevels:
		rounded := [1]float32{scale}
		vector.E4M3.Round(rounded[:], q.staticScale)
		scale = rounded[0]
	default:
		if q.format.Element == device.FP8 {
			scale = max(scale, leastFP8Scale)
		}
	}
	return grid, scale
}

// powerBelow adds to a value's mantissa, and returns the power of two at or below the sum.
func powerBelow(value float32, added uint32) float32 {
	const exponentBits = 0x7f800000
	return math.Float32frombits((math.Float32bits(value) + added) & exponentBits)
}

// quantiser reads nothing on an idle device.
func (w *workspace) quantiser(format device.InputFormat) (q Quantiser) {
	if w.Idle() {
		return q
	}
	q, err := NewQuantiser(format)
	w.Fail(err)
	return q
}

// quantised returns values as a format rounds them, in scratch if it does.
func (w *workspace) quantised(values device.Tensor, format device.InputFormat) device.Tensor {
	if !format.Rounds() {
		return values
	}
	rounded, q := w.Tensor(values.Rows, values.Width), w.quantiser(format)
	w.eachRow(values.Rows, func(_ *thread, row int) {
		copy(rowOf(rounded, row), rowOf(values, row))
		q.Round(rowOf(rounded, row))
	})
	return rounded
}

// inputs is one tensor of activations, made ready once for each format among the matrices that multiply it.
type inputs map[device.InputFormat]tiles.Input

func (w *workspace) inputs(values device.Tensor, matrices ...*device.Matrix) inputs {
	all := inputs{}
	for len(matrices) > 0 {
		format := matrices[0].Input
		var alike, others []*device.Matrix
		for _, matrix := range matrices {
			if matrix.Input == format {
				alike = append(alike, matrix)
			} else {
				others = append(others, matrix)
			}
		}
		all[format], matrices = w.input(values, alike...), others
	}
	return all
}

// roundHidden quantises the hidden values of the members whose down matrices ask for it. That waits until their rows
// are whole, since a scale may depend on all of a row.
func (r *gatedRun) roundHidden(members []member) {
	const pieceTokens = 16
	type span struct {
		*member
		Quantiser
		first, end int
	}
	var spans []span
	for index := range members {
		m := &members[index]
		if format := m.Down.Weights.Input; format.Rounds() {
			q := r.quantiser(format)
			for first := 0; first < len(m.Tokens); first += pieceTokens {
				spans = append(spans, span{m, q, first, min(first+pieceTokens, len(m.Tokens))})
			}
		}
	}
	r.each(len(spans), func(_ *thread, index int) {
		s := &spans[index]
		kind := r.kind(s.Down.Weights)
		for token := s.first; token < s.end; token++ {
			values := part(s.hidden.Floats, token, s.hidden.Stride)
			s.Round(values)
			if kind.Short {
				s.hidden.Set(kind, token, 0, values)
			}
		}
	})
}

// weighInputs returns a row for each of the tokens' choices: the token's input times the routing weight. It points the
// assignments at those rows. Otherwise the weight is applied to the product, which only unrounded inputs allow.
func (w *workspace) weighInputs(input device.Tensor, assignments []assignment, topK int) device.Tensor {
	weighed, rows := w.Tensor(input.Rows*topK, input.Width), w.Indices(input.Rows*topK)
	firsts, first := make([]int, len(assignments)), 0
	for index := range assignments {
		a := &assignments[index]
		firsts[index], a.WeighedRows = first, rows[first:][:len(a.Tokens)]
		first += len(a.Tokens)
	}
	w.each(len(assignments), func(_ *thread, index int) {
		a := &assignments[index]
		for number, token := range a.Tokens {
			row := firsts[index] + number
			a.WeighedRows[number] = int32(row)
			copy(rowOf(weighed, row), rowOf(input, int(token)))
			vector.Scale(rowOf(weighed, row), a.InputWeights[number])
		}
	})
	return weighed
}

// roundsInput reports whether a network's first products quantise their input.
func roundsInput(network device.Gated) bool {
	return network.Up.Weights.Input.Rounds() || network.Gate.Weights != nil && network.Gate.Weights.Input.Rounds()
}
