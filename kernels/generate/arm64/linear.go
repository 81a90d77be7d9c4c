package main

import "math"

func vectorMaths() {
	addScaled()
	multiplyScaled()
	rotate()
	largest()
	sumSquares()
	products()
	exponentiate()
	gateSiLU()
	divergence()
	multiplyAdd()
	sigmoid()
	softClip()
	clamp()
	deltaStep()
}

// twin starts a routine of kernels/vector.
func twin(name, signature string) {
	function(name, signature, "equals "+name+", for a positive multiple of 16 values.")
}

// each repeats body for every step of the argument count's values, and moves the pointers along.
func each(step int, pointers []scalar, body func()) {
	countDown("loop", argument("count"), step, func() {
		body()
		advance(4*step, pointers...)
	})
}

// broadcast fills a register with an argument. lanes is S4 for a float32 and D2 for a float64.
func broadcast(name, lanes string) vector {
	register := newVector()
	emit("FMOV%c %s, F%d", lanes[0], out.slots[name], register)
	emit("VDUP V%d.%c[0], V%[1]d.%[3]s", register, lanes[0], lanes)
	return register
}

// setDoubleSum adds up every lane of the registers, as a result.
func setDoubleSum(name string, sums ...vector) {
	total := fold(sums, faddDouble)
	faddpDouble(total, total)
	emit("FMOVD F%d, %s", total, out.slots[name])
}

func addScaled() {
	twin("addScaled", "(sums, values *float32, count int, factor float32)")
	sums, values, factor := argument("sums"), argument("values"), broadcast("factor", "S4")
	each(16, []scalar{sums, values}, func() {
		totals := loaded(sums, 0, 4)
		for index, value := range loaded(values, 0, 4) {
			fmla(totals[index], value, factor)
		}
		store(sums, 0, totals...)
	})
	emit("RET")
}

func multiplyScaled() {
	twin("multiplyScaled", "(target, values, weights *float32, count int, factor float32)")
	target := argument("target")
	values := argument("values")
	weights := argument("weights")
	factor := broadcast("factor", "S4")
	each(16, []scalar{target, values, weights}, func() {
		results := loaded(values, 0, 4)
		for index, weight := range loaded(weights, 0, 4) {
			fmul(results[index], results[index], factor)
			fmul(results[index], results[index], weight)
		}
		store(target, 0, results...)
	})
	emit("RET")
}

func multiplyAdd() {
	twin("multiplyAdd", "(sums, xs, ys *float32, count int)")
	sums, xs, ys := argument("sums"), argument("xs"), argument("ys")
	each(16, []scalar{sums, xs, ys}, func() {
		totals, x, y := loaded(sums, 0, 4), loaded(xs, 0, 4), loaded(ys, 0, 4)
		for i := range totals {
			fmla(totals[i], x[i], y[i])
		}
		store(sums, 0, totals...)
	})
	emit("RET")
}

func clamp() {
	twin("clamp", "(values *float32, count int, low, high float32)")
	values, low, high := argument("values"), broadcast("low", "S4"), broadcast("high", "S4")
	each(16, []scalar{values}, func() {
		xs := loaded(values, 0, 4)
		for _, x := range xs {
			fmax(x, x, low)
			fmin(x, x, high)
		}
		store(values, 0, xs...)
	})
	emit("RET")
}

func rotate() {
	twin("rotate", "(xs, ys, cosines, sines *float32, count int)")
	xs, ys, cosines, sines := argument("xs"), argument("ys"), argument("cosines"), argument("sines")
	each(16, []scalar{xs, ys, cosines, sines}, func() {
		x := loaded(xs, 0, 4)
		y := loaded(ys, 0, 4)
		cosine := loaded(cosines, 0, 4)
		sine := loaded(sines, 0, 4)
		turned := newVectors(4)
		for i := range turned {
			fmul(turned[i], x[i], cosine[i])
			fmls(turned[i], y[i], sine[i])
			fmul(y[i], y[i], cosine[i])
			fmla(y[i], x[i], sine[i])
		}
		store(xs, 0, turned...)
		store(ys, 0, y...)
	})
	emit("RET")
}

// largest compares and selects. FMAXNM would pass over quiet NaNs only: a signalling one would replace
// the best value so far.
func largest() {
	twin("largest", "(values *float32, count int) (best float32)")
	useConstants()
	values, best := argument("values"), newVectors(4)
	for _, register := range best {
		eachSingle(math.Inf(-1)).into(register)
	}
	each(16, []scalar{values}, func() {
		for index, value := range loaded(values, 0, 4) {
			greater := newVector()
			fcmgt(greater, value, best[index])
			bit(best[index], value, greater)
		}
	})
	fmaxv(best[0], fold(best, fmax))
	emit("FMOVS F%d, %s", best[0], out.slots["best"])
	emit("RET")
}

func sumSquares() {
	twin("sumSquares", "(values *float32, count int) (sum float64)")
	values, sums := argument("values"), zeros(8)
	each(16, []scalar{values}, func() {
		for index, value := range singleToDouble.of(loaded(values, 0, 4)...) {
			fmlaDouble(sums[index], value, value)
		}
	})
	setDoubleSum("sum", sums...)
	emit("RET")
}

func products() {
	twin("products", "(xs, ys *float32, count int) (xy, xx, yy float64)")
	xs, ys, xy, xx, yy := argument("xs"), argument("ys"), zeros(4), zeros(4), zeros(4)
	each(8, []scalar{xs, ys}, func() {
		x, y := singleToDouble.of(loaded(xs, 0, 2)...), singleToDouble.of(loaded(ys, 0, 2)...)
		for i := range x {
			fmlaDouble(xy[i], x[i], y[i])
			fmlaDouble(xx[i], x[i], x[i])
			fmlaDouble(yy[i], y[i], y[i])
		}
	})
	setDoubleSum("xy", xy...)
	setDoubleSum("xx", xx...)
	setDoubleSum("yy", yy...)
	emit("RET")
}
