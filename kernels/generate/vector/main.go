// Command vector writes the amd64 assembly of kernels/vector.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// step is the number of values in one turn of every loop.
const step = 16

func main() {
	simd.Begin()
	for _, width := range []simd.Width{simd.AVX2, simd.AVX512} {
		for _, routine := range []func(simd.Width){
			addScaled, multiplyScaled, rotate, largest, sumSquares, products, exponentiate, gateSiLU, divergence,
			multiplyAdd, sigmoid, softClip, clamp, deltaStep, largestMagnitude, roundToGrid,
		} {
			routine(width)
		}
	}
	build.Generate()
}

func function(name string, width simd.Width, signature string) {
	simd.Function(name+width.Name, signature, "equals "+name+", for a positive multiple of 16 values.")
}

// each runs body on every register's worth of values. at addresses them in an array, and part counts
// the registers within one turn of the loop. laneBytes is 8 where values are widened to float64.
func each(width simd.Width, laneBytes int, body func(at func(reg.Register) operand.Mem, part int)) {
	lanes := width.Bytes / laneBytes
	simd.Loop("values", simd.Argument("count"), step, func(index reg.Register) {
		for part := range step / lanes {
			body(func(base reg.Register) operand.Mem { return simd.Indexed(base, index, 4, 4*lanes*part) }, part)
		}
	})
}

func widen(width simd.Width, source operand.Mem) reg.VecVirtual {
	vector := width.Vector()
	if width == simd.AVX512 {
		build.VCVTPS2PD(source, vector)
	} else {
		narrow := build.XMM()
		build.VMOVUPS(source, narrow)
		build.VCVTPS2PD(narrow, vector)
	}
	return vector
}

func returnDoubleSums(width simd.Width, sums ...reg.VecVirtual) {
	for index, sum := range sums {
		build.VMOVSD(width.Reduce(sum, 8, build.VADDPD), simd.Result(index))
	}
	simd.Return()
}
