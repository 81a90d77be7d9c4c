package cpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

var infinity = float32(math.Inf(1))

func finite(values []float32) bool {
	total := vector.SumSquares(values)
	return total-total == 0
}

// expose fills values with NaN unless all are finite. It comes before a function that levels off, and would
// turn the infinity from a damaged weight into a plausible number.
func expose(values []float32) {
	if !finite(values) {
		vector.Scale(values, float32(math.NaN()))
	}
}

func sigmoid(values []float32, factor float32) {
	expose(values)
	vector.Sigmoid(values, factor)
}

// Activate replaces each gate by its combination with the value beside it. It may change the values.
func Activate(activation device.Activation, gates, values []float32) {
	switch activation.Kind {
	case device.SwiGLU:
		vector.GateSiLU(gates, values)
	case device.SigmoidGate:
		sigmoid(gates, 1)
		vector.MultiplyScaled(gates, gates, values, 1)
	case device.SiTU:
		siTU(activation, gates, values)
	case device.ClampedSwiGLU:
		expose(gates)
		expose(values)
		vector.Clamp(gates, -infinity, activation.GateBound)
		vector.Clamp(values, -activation.ValueBound, activation.ValueBound)
		vector.MultiplyScaled(values, values, gates, 1)
		vector.AddScaled(values, gates, 1)
		vector.Sigmoid(gates, activation.Sharpness)
		vector.MultiplyScaled(gates, gates, values, 1)
	}
}

func siTU(activation device.Activation, gates, values []float32) {
	expose(gates)
	if activation.ValueBound != 0 {
		expose(values)
		vector.SoftClip(values, activation.ValueBound)
	}
	var scratch [64]float32
	for len(gates) > 0 {
		count := copy(scratch[:], gates)
		clipped := scratch[:count]
		vector.SoftClip(clipped, activation.GateBound)
		vector.MultiplyScaled(clipped, clipped, values, 1)
		vector.Sigmoid(gates[:count], 1)
		vector.MultiplyScaled(gates[:count], gates, clipped, 1)
		gates, values = gates[count:], values[count:]
	}
}
