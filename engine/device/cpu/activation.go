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
	case device.BoundedSwiGLU:
		expose(gates)
		expose(values)
		vector.Clamp(gates, -infinity, activation.GateBound)
		vector.Clamp(values, -activation.ValueBound, activation.ValueBound)
		vector.GateSiLU(gates, values)
	case device.BoundedAfterSiLU:
		expose(gates)
		expose(values)
		vector.SiLU(gates)
		vector.Clamp(gates, -infinity, activation.GateBound)
		vector.Clamp(values, -activation.ValueBound, activation.ValueBound)
		vector.MultiplyScaled(gates, gates, values, 1)
	case device.GeGLU:
		gelu(gates)
		vector.MultiplyScaled(gates, gates, values, 1)
	case device.SquaredReLU:
		expose(values)
		vector.Clamp(values, 0, infinity)
		vector.MultiplyScaled(gates, values, values, 1)
	}
}

// gelu uses that (1 + tanh(z)) / 2 is sigmoid(2z), with z = √(2/π) × (x + 0.044715 x³).
func gelu(values []float32) {
	const twiceRoot, cubic = 2 * math.Sqrt2 / math.SqrtPi, 0.044715
	var scratch [256]float32
	for len(values) > 0 {
		own := values[:min(len(values), len(scratch))]
		inner := scratch[:len(own)]
		vector.MultiplyScaled(inner, own, own, 1)
		vector.MultiplyScaled(inner, inner, own, cubic)
		vector.AddScaled(inner, own, 1)
		vector.Sigmoid(inner, twiceRoot)
		vector.MultiplyScaled(own, own, inner, 1)
		values = values[len(own):]
	}
}

func softplus(z float32) float32 {
	return max(z, 0) + float32(math.Log1p(math.Exp(-math.Abs(float64(z)))))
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
