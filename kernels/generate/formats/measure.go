package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// The quantisers' loop. It has the portable twin's operations in the same order, so nothing is fused.

// Byte offsets of the fields of formats.batch, and of formats.fit.
const (
	lanesBytes = 32

	valuesField          = 0
	importanceField      = valuesField + 32*lanesBytes
	levelsField          = importanceField + 32*lanesBytes
	totalImportanceField = levelsField + 32*lanesBytes
	trialField           = totalImportanceField + lanesBytes
	bestField            = trialField + 3*lanesBytes
	sizeField            = bestField + 3*lanesBytes
	lowestField          = sizeField + 8
	highestField         = lowestField + 4
	leastMinimumField    = highestField + 4
	greatestMinimumField = leastMinimumField + 4

	scaleField, minimumField, costField = 0, lanesBytes, 2 * lanesBytes
)

const (
	negligible = 0x1p-60
	rounder    = 0x1.8p23
	damping    = 0x1p-21
)

// These take their operands in the order of arithmetic.
func plus(a vector, b operand.Op) vector  { return apply(build.VADDPS, b, a) }
func minus(a vector, b operand.Op) vector { return apply(build.VSUBPS, b, a) }
func times(a vector, b operand.Op) vector { return apply(build.VMULPS, b, a) }
func over(a vector, b operand.Op) vector  { return apply(build.VDIVPS, b, a) }

func clamp(value, low, high vector) vector {
	return apply(build.VMINPS, high, apply(build.VMAXPS, low, value))
}

func below(a vector, b operand.Op) vector {
	const lessThan = 0x11
	return apply(build.VCMPPS, operand.U8(lessThan), b, a)
}

func zeroFloats() vector { return load(eachFloat(0)) }

type moments struct{ level, miss, levelSquared, levelMiss, missSquared vector }

func measurers() {
	measurer("Even", func(batch operand.Mem) func(vector) vector {
		lowest := apply(build.VBROADCASTSS, batch.Offset(lowestField))
		highest := apply(build.VBROADCASTSS, batch.Offset(highestField))
		round := load(eachFloat(rounder))
		return func(level vector) vector { return minus(plus(clamp(level, lowest, highest), round), round) }
	})
	measurer("IQ4", func(operand.Mem) func(vector) vector { return nearestIQ4 })
}

// nearestIQ4 finds the pair of neighbouring values by bisection, and then the nearer of the two.
func nearestIQ4(level vector) vector {
	midpoint := func(code int) float32 { return float32(iq4Values[code-1]+iq4Values[code]) / 2 }
	pair := apply(three(build.VPANDN), eachWord(4), below(level, eachFloat(midpoint(8))))
	ofPair := func(value func(pair int) float32) vector { return permuteWords(floatsOf(value), pair) }
	for _, step := range []int{2, 1} {
		bound := ofPair(func(pair int) float32 { return midpoint(2 * (pair | step)) })
		pair = or(apply(three(build.VPANDN), eachWord(step), below(level, bound)), pair)
	}
	isLower := below(level, ofPair(func(pair int) float32 { return midpoint(2*pair + 1) }))
	lower := ofPair(func(pair int) float32 { return float32(iq4Values[2*pair]) })
	upper := ofPair(func(pair int) float32 { return float32(iq4Values[2*pair+1]) })
	return choose(isLower, lower, upper)
}

func choose(mask, ifSet vector, ifClear vector) vector {
	result := build.YMM()
	build.VBLENDVPS(mask, ifSet, ifClear, result)
	return result
}

// measurer writes a routine. rounding loads what it needs, and returns the code that finds the nearest level.
func measurer(name string, rounding func(batch operand.Mem) func(level vector) vector) {
	simd.Function("measure"+name+"AVX2", "func(batch *byte, refit bool)", "equals measure"+name+".")
	batch := simd.At(simd.Argument("batch"), 0)
	trial, best := batch.Offset(trialField), batch.Offset(bestField)
	sums := sumMoments(batch, rounding(batch))
	build.VMOVUPS(sums.missSquared, trial.Offset(costField))

	build.CMPB(simd.Slot("refit"), operand.U8(0))
	build.JEQ(operand.LabelRef("keep"))
	refit(batch, sums)

	build.Label("keep")
	cheaper := below(load(trial.Offset(costField)), best.Offset(costField))
	for _, field := range []int{scaleField, minimumField, costField} {
		build.VMOVUPS(choose(cheaper, load(trial.Offset(field)), load(best.Offset(field))), best.Offset(field))
	}
	simd.Return()
}

func sumMoments(batch operand.Mem, nearest func(level vector) vector) moments {
	scale, minimum := load(batch.Offset(trialField+scaleField)), load(batch.Offset(trialField+minimumField))
	usable := below(load(eachFloat(negligible)), and(eachWord(0x7fffffff), scale))
	inverse := and(usable, invert(scale))
	sums := moments{zeroFloats(), zeroFloats(), zeroFloats(), zeroFloats(), zeroFloats()}
	add := func(sum, term vector) { build.VADDPS(term, sum, sum) }

	row, left := simd.At(simd.Argument("batch"), 0), build.GP64()
	build.MOVQ(batch.Offset(sizeField), left)
	countDown("rows", left, 1, func() {
		shifted := plus(minimum, row.Offset(valuesField))
		level := nearest(times(shifted, inverse))
		build.VMOVUPS(level, row.Offset(levelsField))
		miss := minus(shifted, times(scale, level))
		weightedLevel := times(level, row.Offset(importanceField))
		add(sums.level, weightedLevel)
		add(sums.levelSquared, times(weightedLevel, level))
		add(sums.levelMiss, times(weightedLevel, miss))
		weightedMiss := times(miss, row.Offset(importanceField))
		add(sums.miss, weightedMiss)
		add(sums.missSquared, times(weightedMiss, miss))
		advance(row, lanesBytes)
	})
	return sums
}

func refit(batch operand.Mem, sums moments) {
	trial := batch.Offset(trialField)
	total, before := load(batch.Offset(totalImportanceField)), load(trial.Offset(minimumField))
	product := times(total, sums.levelSquared)
	determinant := minus(product, times(sums.level, sums.level))
	determinant = apply(build.VMAXPS, times(product, eachFloat(damping)), determinant)
	numerator := minus(times(sums.levelMiss, sums.level), times(sums.miss, sums.levelSquared))
	minimum := clamp(plus(before, over(numerator, plus(determinant, eachFloat(negligible)))),
		apply(build.VBROADCASTSS, batch.Offset(leastMinimumField)),
		apply(build.VBROADCASTSS, batch.Offset(greatestMinimumField)))
	shift := minus(minimum, before)
	levelMiss := plus(sums.levelMiss, times(shift, sums.level))
	stretch := over(levelMiss, plus(sums.levelSquared, eachFloat(negligible)))
	shiftCost := times(shift, plus(plus(sums.miss, sums.miss), times(shift, total)))

	build.VMOVUPS(minimum, trial.Offset(minimumField))
	build.VMOVUPS(plus(stretch, trial.Offset(scaleField)), trial.Offset(scaleField))
	build.VMOVUPS(minus(plus(sums.missSquared, shiftCost), times(stretch, levelMiss)), trial.Offset(costField))
}
