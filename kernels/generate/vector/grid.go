package main

import (
	"github.com/mmcloughlin/avo/build"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

func largestMagnitude(width simd.Width) {
	function("largestMagnitude", width, "func(values *float32, count int) float32")
	values, best, unsigned := simd.Argument("values"), width.Zero(), width.Broadcast(simd.Word(0x7fffffff))
	each(width, 4, func(at addresser, _ int) {
		magnitude := width.Vector()
		build.VANDPS(at(values), unsigned, magnitude)
		build.VMAXPS(best, magnitude, best) // in this order, a NaN is passed over
	})
	build.VMOVSS(width.Reduce(best, 4, build.VMAXPS), simd.Result(0))
	simd.Return()
}

func roundToGrid(width simd.Width) {
	function("roundToGrid", width, "func(values *float32, count int, scale, low, high, leastNormal, shift float32)")
	values, zero, exponent := simd.Argument("values"), width.Zero(), width.Broadcast(simd.Word(0x7f800000))
	scale, shift := width.Broadcast(simd.Slot("scale")), width.Broadcast(simd.Slot("shift"))
	low, high := width.Broadcast(simd.Slot("low")), width.Broadcast(simd.Slot("high"))
	leastNormal := width.Broadcast(simd.Slot("leastNormal"))
	each(width, 4, func(at addresser, _ int) {
		value, shifter := width.Load(at(values)), width.Vector()
		build.VFMADD231PS(value, zero, value)
		build.VDIVPS(scale, value, value)
		build.VMAXPS(value, low, value) // in this order, a NaN stays
		build.VMINPS(value, high, value)
		build.VANDPS(value, exponent, shifter)
		build.VMAXPS(leastNormal, shifter, shifter)
		build.VMULPS(shift, shifter, shifter)
		build.VADDPS(shifter, value, value)
		build.VSUBPS(shifter, value, value)
		build.VMULPS(scale, value, value)
		build.VMOVUPS(value, at(values))
	})
	simd.Return()
}
