package main

import "math"

// The quantisers' loop, on each half of a batch's eight lanes in turn. It has the portable twin's operations in the
// same order, so nothing is fused.

const (
	lanesBytes = 32
	negligible = 0x1p-60
	damping    = 0x1p-21
)

var iq4Levels = [16]float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

type moments struct{ level, miss, levelSquared, levelMiss, missSquared vector }

// result runs an instruction into a new register.
func result(instruction func(d, n, m vector), n, m vector) vector {
	d := newVector()
	instruction(d, n, m)
	return d
}

func loadField(base scalar, offset string) vector {
	register := newVector()
	emit("FMOVQ (%s)(%s), F%d", offset, base, register)
	return register
}

func storeField(base scalar, offset string, register vector) {
	emit("FMOVQ F%d, (%s)(%s)", register, offset, base)
}

func broadcastField(base scalar, offset string) vector {
	register := newVector()
	scoped(func() {
		address := newScalar()
		emit("ADD $%s, %s, %s", offset, base, address)
		emit("VLD1R (%s), [V%d.S4]", address, register)
	})
	return register
}

func measurers() {
	measurer("Even", func(batch scalar) func(vector) {
		lowest, highest := broadcastField(batch, "batch_lowest"), broadcastField(batch, "batch_highest")
		return func(level vector) {
			fmax(level, level, lowest)
			fmin(level, level, highest)
			frintn(level, level)
		}
	})
	measurer("IQ4", func(scalar) func(vector) { return nearestIQ4() })
}

// nearestIQ4 bisects the 16 values. A lane's position is the indices of the four bytes of one entry of a table.
func nearestIQ4() func(level vector) {
	table := func(entry func(code int) float32) []vector {
		registers := newVectors(4)
		for quarter, register := range registers {
			var words constant
			for lane := range words {
				words[lane] = math.Float32bits(entry(4*quarter + lane))
			}
			words.into(register)
		}
		return registers
	}
	values := table(func(code int) float32 { return iq4Levels[code] })
	bounds := table(func(code int) float32 {
		return (iq4Levels[max(code-1, 0)] + iq4Levels[code]) / 2
	})
	first := eachWord(0x03020100).load()
	steps := []vector{eachByte(4 * 8).load(), eachByte(4 * 4).load(), eachByte(4 * 2).load(), eachByte(4).load()}
	return func(level vector) {
		position, further, reached := result(and, first, first), newVector(), newVector()
		for _, step := range steps {
			add(further, position, step)
			tblWide(reached, bounds, further)
			fcmge(reached, level, reached)
			bit(position, further, reached)
		}
		tblWide(level, values, position)
	}
}

// measurer writes a routine. rounding loads what it needs, and returns the code that rounds a level in place.
func measurer(name string, rounding func(batch scalar) func(level vector)) {
	function("measure"+name, "(b *batch, refit bool)", "equals measure"+name+".")
	useConstants()
	batch, half, left := argument("b"), argument("b"), newScalar()
	emit("MOVD $2, %s", left)
	countDown("halves", left, 1, func() {
		sums := moments{zeros(1)[0], zeros(1)[0], zeros(1)[0], zeros(1)[0], zeros(1)[0]}
		scoped(func() { sumMoments(batch, half, sums, rounding(batch)) })
		storeField(half, "batch_trial+fit_cost", sums.missSquared)

		wanted := newScalar()
		emit("MOVBU %s, %s", out.slots["refit"], wanted)
		emit("CBZ %s, keep", wanted)
		scoped(func() { refit(batch, half, sums) })

		label("keep")
		cheaper := result(fcmgt, loadField(half, "batch_best+fit_cost"), loadField(half, "batch_trial+fit_cost"))
		for _, field := range []string{"fit_scale", "fit_minimum", "fit_cost"} {
			best := loadField(half, "batch_best+"+field)
			bit(best, loadField(half, "batch_trial+"+field), cheaper)
			storeField(half, "batch_best+"+field, best)
		}
		advance(lanesBytes/2, half)
	})
	emit("RET")
}

func sumMoments(batch, half scalar, sums moments, round func(level vector)) {
	scale, minimum := loadField(half, "batch_trial+fit_scale"), loadField(half, "batch_trial+fit_minimum")
	inverse := newVector()
	scoped(func() {
		fabs(inverse, scale)
		usable := result(fcmgt, inverse, eachSingle(negligible).load())
		and(inverse, usable, result(fdiv, eachSingle(1).load(), scale))
	})
	row, left := newScalar(), newScalar()
	emit("MOVD %s, %s", half, row)
	emit("MOVD batch_size(%s), %s", batch, left)
	addProduct := func(sum, a, b vector) { scoped(func() { fadd(sum, sum, result(fmul, a, b)) }) }
	countDown("rows", left, 1, func() {
		miss := loadField(row, "batch_values")
		fadd(miss, miss, minimum)
		level := result(fmul, miss, inverse)
		scoped(func() { round(level) })
		storeField(row, "batch_levels", level)
		scoped(func() { fsub(miss, miss, result(fmul, scale, level)) })
		importance := loadField(row, "batch_importance")
		weightedLevel, weightedMiss := result(fmul, importance, level), result(fmul, importance, miss)
		fadd(sums.level, sums.level, weightedLevel)
		fadd(sums.miss, sums.miss, weightedMiss)
		addProduct(sums.levelSquared, weightedLevel, level)
		addProduct(sums.levelMiss, weightedLevel, miss)
		addProduct(sums.missSquared, weightedMiss, miss)
		advance(lanesBytes, row)
	})
}

func refit(batch, half scalar, sums moments) {
	total, before := loadField(half, "batch_totalImportance"), loadField(half, "batch_trial+fit_minimum")
	tiny, minimum := eachSingle(negligible).load(), newVector()
	scoped(func() {
		product := result(fmul, total, sums.levelSquared)
		determinant := result(fsub, product, result(fmul, sums.level, sums.level))
		fmax(determinant, determinant, result(fmul, product, eachSingle(damping).load()))
		numerator := result(fsub, result(fmul, sums.levelMiss, sums.level), result(fmul, sums.miss, sums.levelSquared))
		fadd(minimum, before, result(fdiv, numerator, result(fadd, determinant, tiny)))
		fmax(minimum, minimum, broadcastField(batch, "batch_leastMinimum"))
		fmin(minimum, minimum, broadcastField(batch, "batch_greatestMinimum"))
	})
	shift := result(fsub, minimum, before)
	levelMiss := result(fadd, sums.levelMiss, result(fmul, shift, sums.level))
	stretch := result(fdiv, levelMiss, result(fadd, sums.levelSquared, tiny))
	shiftCost := result(fmul, shift, result(fadd, result(fadd, sums.miss, sums.miss), result(fmul, shift, total)))
	cost := result(fsub, result(fadd, sums.missSquared, shiftCost), result(fmul, stretch, levelMiss))

	storeField(half, "batch_trial+fit_minimum", minimum)
	storeField(half, "batch_trial+fit_scale", result(fadd, loadField(half, "batch_trial+fit_scale"), stretch))
	storeField(half, "batch_trial+fit_cost", cost)
}
