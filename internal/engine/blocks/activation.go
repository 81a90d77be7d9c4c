package blocks

import (
	"math"

	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/vector"
)

var infinity = float32(math.Inf(1))

// SwiGLU is the compute.Activation gate × sigmoid(gate) × value.
func SwiGLU(gates, values []float32) { vector.GateSiLU(gates, values) }

// SigmoidGate is the compute.Activation sigmoid(gate) × value.
func SigmoidGate(gates, values []float32) {
	vector.Sigmoid(gates, 1)
	vector.MultiplyScaled(gates, gates, values, 1)
}

// SiTU is SwiGLU with the linear factors bounded softly, by tanh. A valueBound of 0 is none.
func SiTU(gateBound, valueBound float32) compute.Activation {
	return func(gates, values []float32) {
		if valueBound != 0 {
			vector.SoftClip(values, valueBound)
		}
		var buffer [64]float32
		for ; len(gates) > 0; gates, values = gates[min(len(buffer), len(gates)):], values[min(len(buffer), len(gates)):] {
			clipped := buffer[:copy(buffer[:], gates)]
			vector.SoftClip(clipped, gateBound)
			vector.MultiplyScaled(clipped, clipped, values, 1)
			SigmoidGate(gates[:len(clipped)], clipped)
		}
	}
}

// ClampedSwiGLU is gate × sigmoid(sharpness × gate) × (value + 1), with the gate bounded above and the
// value on both sides.
func ClampedSwiGLU(sharpness, limit float32) compute.Activation {
	return func(gates, values []float32) {
		vector.Clamp(gates, -infinity, limit)
		vector.Clamp(values, -limit, limit)
		vector.MultiplyScaled(values, values, gates, 1)
		vector.AddScaled(values, gates, 1)
		vector.Sigmoid(gates, sharpness)
		vector.MultiplyScaled(gates, gates, values, 1)
	}
}
