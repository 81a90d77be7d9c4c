//go:build gpu

package gpu

import (
	"iter"
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

// workPerValue is that of reading a value, and writing one.
const workPerValue = 8 * vulkan.WorkPerByte

// rowRuns cuts rows into runs that one dispatch can take, and gives the first row and the count of each.
func (w *workspace) rowRuns(rows, workPerRow int) iter.Seq2[int, int] {
	step := max(int(w.mostWork())/max(workPerRow, 1), 1)
	return func(yield func(first, count int) bool) {
		for first := 0; first < rows; first += step {
			if !yield(first, min(step, rows-first)) {
				return
			}
		}
	}
}

// The actions of pointwise.comp.
const (
	mapValues = iota
	multiplyValues
	activateValues
)

// pointwise is an action with its parameters.
type pointwise struct {
	action, kind int // kind is a device.Function or a device.ActivationKind
	factor       float32
	activation   device.Activation
}

func (w *workspace) pointwise(p pointwise, values, operands device.Tensor) {
	run, workPerRow := values.Width/max(operands.Width, 1), workPerValue*values.Width
	for first, count := range w.rowRuns(values.Rows, workPerRow) {
		w.run(dispatch{
			shader: "pointwise", groups: [3]int{transferGroups(count * values.Width), 1, 1},
			work:    float64(count * workPerRow),
			tensors: []binding{writes(values.Slice(first, count)), reads(operands.Slice(first, count))},
			push: []any{
				count, values.Width, run, p.action, p.kind,
				p.factor, p.activation.GateBound, p.activation.ValueBound, p.activation.Sharpness,
			},
		})
	}
}

func (w *workspace) Map(values device.Tensor, function device.Function, factor float32) {
	w.pointwise(pointwise{action: mapValues, kind: int(function), factor: factor}, values, device.Tensor{})
}

func (w *workspace) Multiply(values, factors device.Tensor) {
	w.pointwise(pointwise{action: multiplyValues}, values, factors)
}

// activateGates replaces each gate by its combination with the value beside it.
func (w *workspace) activateGates(activation device.Activation, gates, values device.Tensor) {
	w.pointwise(pointwise{action: activateValues, kind: int(activation.Kind), activation: activation}, gates, values)
}

// set changes one value of a tensor.
func (t *trial) set(tensor device.Tensor, row, column int, value float64) {
	t.Upload(tensor.Slice(row, 1).Columns(column, 1), []float32{float32(value)})
}

// noteFaults adds a result of 1 for each row that is not all finite, and 0 for the others. How far a fault spreads
// within its row is up to the device.
func (t *trial) noteFaults(tensor device.Tensor) {
	counts := make([]int, tensor.Rows)
	for row := range counts {
		_, counts[row] = t.FaultyRows(tensor.Slice(row, 1))
	}
	note(t, counts...)
}

var _ = register(check{name: "Map and Multiply", tolerance: 1e-5, run: func(t *trial) {
	for function := device.Identity; function <= device.Tanh; function++ {
		values, damaged := t.random(5, 70), t.random(4, 3)
		t.Map(values.Columns(3, 65), function, -2.5)
		t.keep(values)

		t.set(damaged, 0, 1, math.Inf(1))
		t.set(damaged, 1, 0, math.Inf(-1))
		t.set(damaged, 3, 2, math.NaN())
		t.Map(damaged, function, 1)
		t.noteFaults(damaged)
	}
	for _, factors := range []int{1, 5, 65} {
		values := t.random(19, 70)
		t.Multiply(values.Columns(3, 65), t.random(19, 67).Columns(1, factors))
		t.keep(values)
	}
}})
