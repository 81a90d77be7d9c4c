package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

type addresser = func(reg.Register) operand.Mem

func addScaled(width simd.Width) {
	function("addScaled", width, "func(sums, values *float32, count int, factor float32)")
	sums, values, factor := simd.Argument("sums"), simd.Argument("values"), width.Broadcast(simd.Slot("factor"))
	each(width, 4, func(at addresser, _ int) {
		sum := width.Load(at(sums))
		build.VFMADD231PS(at(values), factor, sum)
		build.VMOVUPS(sum, at(sums))
	})
	simd.Return()
}

func multiplyScaled(width simd.Width) {
	function("multiplyScaled", width, "func(target, values, weights *float32, count int, factor float32)")
	target, values, weights := simd.Argument("target"), simd.Argument("values"), simd.Argument("weights")
	factor := width.Broadcast(simd.Slot("factor"))
	each(width, 4, func(at addresser, _ int) {
		product := width.Vector()
		build.VMULPS(at(values), factor, product)
		build.VMULPS(at(weights), product, product)
		build.VMOVUPS(product, at(target))
	})
	simd.Return()
}

func rotate(width simd.Width) {
	function("rotate", width, "func(xs, ys, cosines, sines *float32, count int)")
	xs, ys, cosines, sines := simd.Argument("xs"), simd.Argument("ys"), simd.Argument("cosines"), simd.Argument("sines")
	each(width, 4, func(at addresser, _ int) {
		x, y, cosine, sine := width.Load(at(xs)), width.Load(at(ys)), width.Load(at(cosines)), width.Load(at(sines))
		turned := width.Vector()
		build.VMULPS(x, cosine, turned)
		build.VFNMADD231PS(y, sine, turned)
		build.VMULPS(y, cosine, y)
		build.VFMADD231PS(x, sine, y)
		build.VMOVUPS(turned, at(xs))
		build.VMOVUPS(y, at(ys))
	})
	simd.Return()
}

func clamp(width simd.Width) {
	function("clamp", width, "func(values *float32, count int, low, high float32)")
	values, low, high := simd.Argument("values"), width.Broadcast(simd.Slot("low")), width.Broadcast(simd.Slot("high"))
	each(width, 4, func(at addresser, _ int) {
		value := width.Load(at(values))
		build.VMAXPS(value, low, value) // in this order, a NaN stays
		build.VMINPS(value, high, value)
		build.VMOVUPS(value, at(values))
	})
	simd.Return()
}

func largest(width simd.Width) {
	function("largest", width, "func(values *float32, count int) float32")
	values, best := simd.Argument("values"), width.Broadcast(simd.Word(0xff800000))
	each(width, 4, func(at addresser, _ int) {
		// With a NaN the instruction returns its first operand here, so NaNs are passed over.
		build.VMAXPS(best, width.Load(at(values)), best)
	})
	build.VMOVSS(width.Reduce(best, 4, build.VMAXPS), simd.Result(0))
	simd.Return()
}

func sumSquares(width simd.Width) {
	function("sumSquares", width, "func(values *float32, count int) float64")
	values, sums := simd.Argument("values"), []reg.VecVirtual{width.Zero(), width.Zero()}
	each(width, 8, func(at addresser, part int) {
		value := widen(width, at(values))
		build.VFMADD231PD(value, value, sums[part%2])
	})
	build.VADDPD(sums[1], sums[0], sums[0])
	returnDoubleSums(width, sums[0])
}

func products(width simd.Width) {
	function("products", width, "func(xs, ys *float32, count int) (xy, xx, yy float64)")
	xs, ys := simd.Argument("xs"), simd.Argument("ys")
	xy, xx, yy := width.Zero(), width.Zero(), width.Zero()
	each(width, 8, func(at addresser, _ int) {
		x, y := widen(width, at(xs)), widen(width, at(ys))
		build.VFMADD231PD(x, y, xy)
		build.VFMADD231PD(x, x, xx)
		build.VFMADD231PD(y, y, yy)
	})
	returnDoubleSums(width, xy, xx, yy)
}
