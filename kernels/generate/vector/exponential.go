package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// Both exponentials write x as n·ln 2 + r with |r| ≤ ln 2 / 2, sum the Taylor series of exp(r), and
// multiply by 2^n. Adding a large constant rounds x/ln 2 and leaves n plus the exponent's bias in the
// low bits, from where a shift makes 2^n. The clamps are ordered so that a NaN passes through.

// expSingle returns exp(x) to about one unit in the last place. Below -87.7 it gives 0, and it stops
// growing at 88.
func expSingle(width simd.Width, x reg.VecVirtual) reg.VecVirtual {
	power, series := expParts(width, x)
	build.VFMADD213PS(width.Broadcast(simd.Single(1)), x, series)
	build.VMULPS(power, series, series)
	return series
}

// expParts replaces x by r, and returns 2^n and (exp(r) - 1) / r.
func expParts(width simd.Width, x reg.VecVirtual) (power, series reg.VecVirtual) {
	constant := func(value float64) reg.VecVirtual { return width.Broadcast(simd.Single(float32(value))) }
	const high = 0.693359375 // ln 2 to ten bits, so that n times it is exact
	build.VMAXPS(x, constant(-88), x)
	build.VMINPS(x, constant(88), x)
	shifter, power, n := constant(3<<22+127), constant(math.Log2E), width.Vector()
	build.VFMADD213PS(shifter, x, power)
	build.VSUBPS(shifter, power, n)
	build.VPSLLD(operand.U8(23), power, power)
	build.VFNMADD231PS(constant(high), n, x)
	build.VFNMADD231PS(constant(math.Ln2-high), n, x)
	const degree = 7
	series = constant(1 / math.Gamma(degree+1))
	for term := degree - 1; term > 0; term-- {
		build.VFMADD213PS(constant(1/math.Gamma(float64(term+1))), x, series)
	}
	return power, series
}

// expDouble returns exp(x) for x ≤ 0, to 1e-14 relative. Below -700 it gives exp(-700).
func expDouble(width simd.Width, source reg.VecVirtual) reg.VecVirtual {
	constant := func(value float64) reg.VecVirtual { return width.BroadcastDouble(simd.Double(value)) }
	x := width.Vector()
	build.VMAXPD(source, constant(-700), x)
	shifter, power, n := constant(3<<51+1023), constant(math.Log2E), width.Vector()
	build.VFMADD213PD(shifter, x, power)
	build.VSUBPD(shifter, power, n)
	build.VPSLLQ(operand.U8(52), power, power)
	build.VFNMADD231PD(constant(math.Ln2), n, x)
	const degree = 11
	series := constant(1 / math.Gamma(degree+1))
	for term := degree - 1; term >= 0; term-- {
		build.VFMADD213PD(constant(1/math.Gamma(float64(term+1))), x, series)
	}
	build.VMULPD(power, series, series)
	return series
}

func exponentiate(width simd.Width) {
	function("exponentiate", width, "func(values *float32, count int, shift, factor float32) float32")
	values, sum := simd.Argument("values"), width.Zero()
	shift, factor := width.Broadcast(simd.Slot("shift")), width.Broadcast(simd.Slot("factor"))
	each(width, 4, func(at addresser, _ int) {
		value := width.Load(at(values))
		build.VSUBPS(shift, value, value)
		build.VMULPS(factor, value, value)
		value = expSingle(width, value)
		build.VADDPS(value, sum, sum)
		build.VMOVUPS(value, at(values))
	})
	build.VMOVSS(width.Reduce(sum, 4, build.VADDPS), simd.Result(0))
	simd.Return()
}

func gateSiLU(width simd.Width) {
	function("gateSiLU", width, "func(gates, values *float32, count int)")
	gates, values := simd.Argument("gates"), simd.Argument("values")
	zero, one := width.Zero(), width.Broadcast(simd.Single(1))
	each(width, 4, func(at addresser, _ int) {
		gate, negated := width.Load(at(gates)), width.Vector()
		build.VSUBPS(gate, zero, negated)
		divisor := expSingle(width, negated)
		build.VADDPS(one, divisor, divisor)
		build.VDIVPS(divisor, gate, gate)
		build.VMULPS(at(values), gate, gate)
		build.VMOVUPS(gate, at(gates))
	})
	simd.Return()
}

func sigmoid(width simd.Width) {
	function("sigmoid", width, "func(values *float32, count int, factor float32)")
	values, one, negated := simd.Argument("values"), width.Broadcast(simd.Single(1)), width.Zero()
	build.VSUBPS(width.Broadcast(simd.Slot("factor")), negated, negated)
	each(width, 4, func(at addresser, _ int) {
		value := width.Vector()
		build.VMULPS(at(values), negated, value)
		divisor := expSingle(width, value)
		build.VADDPS(one, divisor, divisor)
		build.VDIVPS(divisor, one, divisor)
		build.VMOVUPS(divisor, at(values))
	})
	simd.Return()
}

// softClip takes tanh(x) as e / (e + 2) with e = exp(2x) - 1, which stays accurate near 0.
func softClip(width simd.Width) {
	function("softClip", width, "func(values *float32, count int, bound float32)")
	values, bound := simd.Argument("values"), width.Broadcast(simd.Slot("bound"))
	one, two, factor := width.Broadcast(simd.Single(1)), width.Broadcast(simd.Single(2)), width.Vector()
	build.VDIVPS(bound, two, factor)
	each(width, 4, func(at addresser, _ int) {
		value, excess := width.Vector(), width.Vector()
		build.VMULPS(at(values), factor, value)
		power, series := expParts(width, value)
		build.VMULPS(value, series, series)
		build.VSUBPS(one, power, excess)
		build.VFMADD231PS(power, series, excess)
		build.VADDPS(two, excess, value)
		build.VDIVPS(value, excess, value)
		build.VMULPS(bound, value, value)
		build.VMOVUPS(value, at(values))
	})
	simd.Return()
}

func divergence(width simd.Width) {
	function("divergence", width,
		"func(xs, ys *float32, count int, xShift, yShift float64) (xSum, ySum, weighted float64)")
	xs, ys := simd.Argument("xs"), simd.Argument("ys")
	xShift, yShift := width.BroadcastDouble(simd.Slot("xShift")), width.BroadcastDouble(simd.Slot("yShift"))
	xSum, ySum, weighted := width.Zero(), width.Zero(), width.Zero()
	each(width, 8, func(at addresser, _ int) {
		x, y, difference := widen(width, at(xs)), widen(width, at(ys)), width.Vector()
		build.VSUBPD(y, x, difference)
		build.VSUBPD(xShift, x, x)
		build.VSUBPD(yShift, y, y)
		mass := expDouble(width, x)
		build.VADDPD(mass, xSum, xSum)
		build.VFMADD231PD(mass, difference, weighted)
		build.VADDPD(expDouble(width, y), ySum, ySum)
	})
	returnDoubleSums(width, xSum, ySum, weighted)
}
