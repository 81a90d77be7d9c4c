//go:build gpu

package gpu

import (
	"testing"

	"github.com/moeval/moeval/engine/device"
)

func TestInputsAreSummed(t *testing.T) {
	passAll(t, check{name: "SumInputs", tolerance: 1e-5, fallsBack: true, run: func(t *trial) {
		matrix, squares := t.matrix("F32", 5, 33), device.Squares{Sums: make([]float32, 33), Tokens: new(int64)}
		t.SumInputs(map[*device.Matrix]*device.Squares{matrix: &squares})
		t.keep(device.Linear{Weights: matrix}.Apply(t, t.random(7, 33)))
		note(t, squares.Sums...)
		note(t, *squares.Tokens)
	}})
}
