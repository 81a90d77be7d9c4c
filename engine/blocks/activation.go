package blocks

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

var infinity = float32(math.Inf(1))

// expose fills values with NaN unless all are finite. It comes before a function that levels off, and would
// turn the infinity from a damaged weight into a plausible number.
func expose(values []float32) {
	if total := vector.SumSquares(values); total-total != 0 {
		vector.Scale(values, float32(math.NaN()))
	}
}

func sigmoid(values []float32, factor float32) {
	expose(values)
	vector.Sigmoid(values, factor)
}

// SwiGLU is the device.Activation gate × sigmoid(gate) × value.
func SwiGLU(gates, values []float32) { vector.GateSiLU(gates, values) }

// SigmoidGate is the device.Activation sigmoid(gate) × value.
func SigmoidGate(gates, values []float32) {
	sigmoid(gates, 1)
	vector.MultiplyScaled(gates, gates, values, 1)
}

// SiTU is SwiGLU with the linear factors bounded softly, by tanh. A valueBound of 0 is none.
func SiTU(gateBound, valueBound float32) device.Activation {
	return func(gates, values []float32) {
		if expose(gates); valueBound != 0 {
			expose(values)
			vector.SoftClip(values, valueBound)
		}
		var buffer [64]float32
		for ; len(gates) > 0; gates, values = gates[min(len(buffer), len(gates)):], values[min(len(buffer), len(gates)):] {
			clipped := buffer[:copy(buffer[:], gates)]
			vector.SoftClip(clipped, gateBound)
			vector.MultiplyScaled(clipped, clipped, values, 1)
			vector.Sigmoid(gates[:len(clipped)], 1)
			vector.MultiplyScaled(gates[:len(clipped)], gates, clipped, 1)
		}
	}
}

// ClampedSwiGLU is gate × sigmoid(sharpness × gate) × (value + 1), with the gate bounded above and the
// value on both sides.
func ClampedSwiGLU(sharpness, limit float32) device.Activation {
	return func(gates, values []float32) {
		expose(gates)
		expose(values)
		vector.Clamp(gates, -infinity, limit)
		vector.Clamp(values, -limit, limit)
		vector.MultiplyScaled(values, values, gates, 1)
		vector.AddScaled(values, gates, 1)
		vector.Sigmoid(gates, sharpness)
		vector.MultiplyScaled(gates, gates, values, 1)
	}
}
