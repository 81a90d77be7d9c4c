package main

import (
	"math"
	"slices"
)

// precision is what differs between the exponentials in float32 and in float64.
type precision struct {
	lowest, highest float64   // the argument is clamped to these; highest is 0 if it is never positive
	ln2             []float64 // in parts
	degree          int
	mantissaBits    int
	exponentBias    float64

	constant                     func(float64) constant
	fmax, fsub, fmul, fmla, fmls func(d, n, m vector)
	shl                          func(d, n vector, count int)
}

const shortLn2 = 0.693359375 // ln 2 to ten bits, so that n times it is exact

var (
	// single is right to about one unit in the last place. Below -87.7 it gives 0, and it stops growing at 88.
	single = precision{
		lowest: -88, highest: 88, ln2: []float64{shortLn2, math.Ln2 - shortLn2}, degree: 7, mantissaBits: 23,
		exponentBias: 127,
		constant:     eachSingle, fmax: fmax, fsub: fsub, fmul: fmul, fmla: fmla, fmls: fmls, shl: shl,
	}
	// double is for x ≤ 0, to 1e-14 relative. Below -700 it gives exp(-700).
	double = precision{
		lowest: -700, ln2: []float64{math.Ln2}, degree: 11, mantissaBits: 52, exponentBias: 1023,
		constant: eachDouble, fmax: fmaxDouble, fsub: fsubDouble, fmul: fmulDouble, fmla: fmlaDouble, fmls: fmlsDouble,
		shl: shlDouble,
	}
)

// exp replaces each register by its exponential, with the same arithmetic as on amd64: x is n·ln 2 + r,
// and the Taylor series of exp(r) is multiplied by 2^n. A NaN passes through.
func (p precision) exp(xs []vector) {
	powers, sums := p.expParts(xs, 0)
	for i, x := range xs {
		p.fmul(x, sums[i], powers[i])
	}
}

// expParts replaces each x by r, and returns 2^n and the series from firstTerm on: exp(r) for 0, and
// (exp(r) - 1) / r for 1.
//
// The registers take each step in turn, so that their chains overlap. FMLA overwrites its addend, so each
// coefficient is loaded afresh: that uses a load unit, where a copy might use an arithmetic one.
func (p precision) expParts(xs []vector, firstTerm int) (powers, sums []vector) {
	powers, series, next, shared := newVectors(len(xs)), newVectors(len(xs)), newVectors(len(xs)), newVector()
	with := func(value float64, step func(i int)) {
		p.constant(value).into(shared)
		for i := range xs {
			step(i)
		}
	}
	with(p.lowest, func(i int) { p.fmax(xs[i], xs[i], shared) })
	if p.highest != 0 {
		with(p.highest, func(i int) { fmin(xs[i], xs[i], shared) })
	}
	// Adding this rounds x/ln 2 and leaves n plus the bias in the low bits, from where a shift makes 2^n.
	shifter, n := math.Ldexp(1.5, p.mantissaBits)+p.exponentBias, next
	with(math.Log2E, func(i int) { p.fmla(p.constant(shifter).into(powers[i]), xs[i], shared) })
	with(shifter, func(i int) {
		p.fsub(n[i], powers[i], shared)
		p.shl(powers[i], powers[i], p.mantissaBits)
	})
	for _, part := range p.ln2 {
		with(part, func(i int) { p.fmls(xs[i], n[i], shared) })
	}
	coefficient := func(term int) constant { return p.constant(1 / math.Gamma(float64(term+1))) }
	sums = slices.Repeat([]vector{coefficient(p.degree).into(shared)}, len(xs))
	for term := p.degree - 1; term >= firstTerm; term-- {
		for i, x := range xs {
			p.fmla(coefficient(term).into(next[i]), sums[i], x)
		}
		sums, series, next = next, next, series
	}
	return powers, sums
}

func exponentiate() {
	twin("exponentiate", "(values *float32, count int, shift, factor float32) (sum float32)")
	useConstants()
	values, shift, factor, sums := argument("values"), broadcast("shift", "S4"), broadcast("factor", "S4"), zeros(4)
	each(16, []scalar{values}, func() {
		xs := loaded(values, 0, 4)
		for _, x := range xs {
			fsub(x, x, shift)
			fmul(x, x, factor)
		}
		single.exp(xs)
		for index, x := range xs {
			fadd(sums[index], sums[index], x)
		}
		store(values, 0, xs...)
	})
	total := fold(sums, fadd)
	faddp(total, total, total)
	faddp(total, total, total)
	emit("FMOVS F%d, %s", total, out.slots["sum"])
	emit("RET")
}

func gateSiLU() {
	twin("gateSiLU", "(gates, values *float32, count int)")
	useConstants()
	gates, values, one := argument("gates"), argument("values"), eachSingle(1).load()
	each(16, []scalar{gates, values}, func() {
		results, divisors := loaded(gates, 0, 4), newVectors(4)
		for index, gate := range results {
			fneg(divisors[index], gate)
		}
		single.exp(divisors)
		for index, value := range loaded(values, 0, 4) {
			fadd(divisors[index], divisors[index], one)
			fdiv(results[index], results[index], divisors[index])
			fmul(results[index], results[index], value)
		}
		store(gates, 0, results...)
	})
	emit("RET")
}

func sigmoid() {
	twin("sigmoid", "(values *float32, count int, factor float32)")
	useConstants()
	values, negated, one := argument("values"), broadcast("factor", "S4"), eachSingle(1).load()
	fneg(negated, negated)
	each(16, []scalar{values}, func() {
		xs := loaded(values, 0, 4)
		for _, x := range xs {
			fmul(x, x, negated)
		}
		single.exp(xs)
		for _, x := range xs {
			fadd(x, x, one)
			fdiv(x, one, x)
		}
		store(values, 0, xs...)
	})
	emit("RET")
}

// softClip takes tanh(x) as e / (e + 2) with e = exp(2x) - 1, which stays accurate near 0.
func softClip() {
	twin("softClip", "(values *float32, count int, bound float32)")
	useConstants()
	values, bound := argument("values"), broadcast("bound", "S4")
	one, two, factor := eachSingle(1).load(), eachSingle(2).load(), newVector()
	fdiv(factor, two, bound)
	each(16, []scalar{values}, func() {
		xs, excess := loaded(values, 0, 4), newVectors(4)
		for _, x := range xs {
			fmul(x, x, factor)
		}
		powers, series := single.expParts(xs, 1)
		for i, x := range xs {
			fmul(series[i], series[i], x)
			fsub(excess[i], powers[i], one)
			fmla(excess[i], powers[i], series[i])
			fadd(x, excess[i], two)
			fdiv(x, excess[i], x)
			fmul(x, x, bound)
		}
		store(values, 0, xs...)
	})
	emit("RET")
}

func divergence() {
	twin("divergence", "(xs, ys *float32, count int, xShift, yShift float64) (xSum, ySum, weighted float64)")
	useConstants()
	xs, ys, xShift, yShift := argument("xs"), argument("ys"), broadcast("xShift", "D2"), broadcast("yShift", "D2")
	xSum, ySum, weighted := zeros(2), zeros(2), zeros(2)
	each(4, []scalar{xs, ys}, func() {
		x := singleToDouble.of(loaded(xs, 0, 1)...)
		y := singleToDouble.of(loaded(ys, 0, 1)...)
		differences := newVectors(2)
		for i := range x {
			fsubDouble(differences[i], x[i], y[i])
			fsubDouble(x[i], x[i], xShift)
			fsubDouble(y[i], y[i], yShift)
		}
		double.exp(slices.Concat(x, y))
		for i := range x {
			faddDouble(xSum[i], xSum[i], x[i])
			faddDouble(ySum[i], ySum[i], y[i])
			fmlaDouble(weighted[i], x[i], differences[i])
		}
	})
	setDoubleSum("xSum", xSum...)
	setDoubleSum("ySum", ySum...)
	setDoubleSum("weighted", weighted...)
	emit("RET")
}
