// Package vector is the arithmetic between matrix products. Each function gives the assembly the
// largest multiple of 16 values and its portable twin the rest, so a result depends on its arguments
// and the kernel tier alone. Slices after the first must be at least as long as it.
package vector

import (
	"math"
	"slices"

	"github.com/moeval/moeval/kernels"
)

const absent = "vector: this build lacks the active tier"

// wide returns how many of count values the assembly takes, and whose: Portable if it takes none. The callers name
// each routine, since a call through a function value would move their callers' arrays to the heap.
func wide(count int) (done int, tier kernels.Tier) {
	done, tier = count&^15, kernels.Active()
	switch {
	case done == 0 || tier == kernels.Portable:
		return 0, kernels.Portable
	case tier.IsArm():
		return done, kernels.NEON
	case tier.Has512Bits():
		return done, kernels.AVX512
	}
	return done, kernels.AVX2
}

// AddScaled adds factor × values to sums.
func AddScaled(sums, values []float32, factor float32) {
	values = values[:len(sums)]
	done, tier := wide(len(sums))
	switch tier {
	case kernels.AVX512:
		addScaledAVX512(&sums[0], &values[0], done, factor)
	case kernels.AVX2:
		addScaledAVX2(&sums[0], &values[0], done, factor)
	case kernels.NEON:
		addScaledNEON(&sums[0], &values[0], done, factor)
	}
	addScaled(sums[done:], values[done:], factor)
}

// MultiplyScaled sets target to values × factor × weights. target may be values.
func MultiplyScaled(target, values, weights []float32, factor float32) {
	values, weights = values[:len(target)], weights[:len(target)]
	done, tier := wide(len(target))
	switch tier {
	case kernels.AVX512:
		multiplyScaledAVX512(&target[0], &values[0], &weights[0], done, factor)
	case kernels.AVX2:
		multiplyScaledAVX2(&target[0], &values[0], &weights[0], done, factor)
	case kernels.NEON:
		multiplyScaledNEON(&target[0], &values[0], &weights[0], done, factor)
	}
	multiplyScaled(target[done:], values[done:], weights[done:], factor)
}

// MultiplyAdd adds xs × ys to sums.
func MultiplyAdd(sums, xs, ys []float32) {
	xs, ys = xs[:len(sums)], ys[:len(sums)]
	done, tier := wide(len(sums))
	switch tier {
	case kernels.AVX512:
		multiplyAddAVX512(&sums[0], &xs[0], &ys[0], done)
	case kernels.AVX2:
		multiplyAddAVX2(&sums[0], &xs[0], &ys[0], done)
	case kernels.NEON:
		multiplyAddNEON(&sums[0], &xs[0], &ys[0], done)
	}
	multiplyAdd(sums[done:], xs[done:], ys[done:])
}

// Clamp keeps values between low and high. A NaN stays.
func Clamp(values []float32, low, high float32) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		clampAVX512(&values[0], done, low, high)
	case kernels.AVX2:
		clampAVX2(&values[0], done, low, high)
	case kernels.NEON:
		clampNEON(&values[0], done, low, high)
	}
	clamp(values[done:], low, high)
}

var ones = [256]float32(slices.Repeat([]float32{1}, 256))

// Scale multiplies values by factor.
func Scale(values []float32, factor float32) {
	for ; len(values) > 0; values = values[min(len(ones), len(values)):] {
		MultiplyScaled(values[:min(len(ones), len(values))], values, ones[:], factor)
	}
}

// Rotate turns each point (xs[i], ys[i]) by the angle with that cosine and sine.
func Rotate(xs, ys, cosines, sines []float32) {
	ys, cosines, sines = ys[:len(xs)], cosines[:len(xs)], sines[:len(xs)]
	done, tier := wide(len(xs))
	switch tier {
	case kernels.AVX512:
		rotateAVX512(&xs[0], &ys[0], &cosines[0], &sines[0], done)
	case kernels.AVX2:
		rotateAVX2(&xs[0], &ys[0], &cosines[0], &sines[0], done)
	case kernels.NEON:
		rotateNEON(&xs[0], &ys[0], &cosines[0], &sines[0], done)
	}
	rotate(xs[done:], ys[done:], cosines[done:], sines[done:])
}

// Largest returns the largest value that is no NaN, or -Inf if there is none.
func Largest(values []float32) (best float32) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		best = largestAVX512(&values[0], done)
	case kernels.AVX2:
		best = largestAVX2(&values[0], done)
	case kernels.NEON:
		best = largestNEON(&values[0], done)
	default:
		return largest(values)
	}
	return max(best, largest(values[done:]))
}

// SumSquares returns the sum of squares. It is finite exactly when all values are.
func SumSquares(values []float32) (sum float64) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		sum = sumSquaresAVX512(&values[0], done)
	case kernels.AVX2:
		sum = sumSquaresAVX2(&values[0], done)
	case kernels.NEON:
		sum = sumSquaresNEON(&values[0], done)
	}
	return sum + sumSquares(values[done:])
}

// Products returns x·y, x·x and y·y, all summed in the same order.
func Products(xs, ys []float32) (xy, xx, yy float64) {
	ys = ys[:len(xs)]
	done, tier := wide(len(xs))
	switch tier {
	case kernels.AVX512:
		xy, xx, yy = productsAVX512(&xs[0], &ys[0], done)
	case kernels.AVX2:
		xy, xx, yy = productsAVX2(&xs[0], &ys[0], done)
	case kernels.NEON:
		xy, xx, yy = productsNEON(&xs[0], &ys[0], done)
	}
	restXY, restXX, restYY := products(xs[done:], ys[done:])
	return xy + restXY, xx + restXX, yy + restYY
}

// RMSNorm sets target to weights × values / sqrt(mean(values²) + epsilon). target may be values.
func RMSNorm(target, values, weights []float32, epsilon float64) {
	MultiplyScaled(target, values, weights, float32(1/math.Sqrt(SumSquares(values)/float64(len(values))+epsilon)))
}

// Exponentiate replaces each value by exp((value - shift) × factor), and returns their sum. The
// exponent must not exceed 88.
func Exponentiate(values []float32, shift, factor float32) (sum float32) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		sum = exponentiateAVX512(&values[0], done, shift, factor)
	case kernels.AVX2:
		sum = exponentiateAVX2(&values[0], done, shift, factor)
	case kernels.NEON:
		sum = exponentiateNEON(&values[0], done, shift, factor)
	}
	return sum + exponentiate(values[done:], shift, factor)
}

// GateSiLU replaces each gate by gate × sigmoid(gate) × value.
func GateSiLU(gates, values []float32) {
	values = values[:len(gates)]
	done, tier := wide(len(gates))
	switch tier {
	case kernels.AVX512:
		gateSiLUAVX512(&gates[0], &values[0], done)
	case kernels.AVX2:
		gateSiLUAVX2(&gates[0], &values[0], done)
	case kernels.NEON:
		gateSiLUNEON(&gates[0], &values[0], done)
	}
	gateSiLU(gates[done:], values[done:])
}

// SiLU replaces each value by value × sigmoid(value).
func SiLU(values []float32) {
	for ; len(values) > 0; values = values[min(len(ones), len(values)):] {
		GateSiLU(values[:min(len(ones), len(values))], ones[:])
	}
}

// Sigmoid replaces each value by 1 / (1 + exp(-factor × value)).
func Sigmoid(values []float32, factor float32) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		sigmoidAVX512(&values[0], done, factor)
	case kernels.AVX2:
		sigmoidAVX2(&values[0], done, factor)
	case kernels.NEON:
		sigmoidNEON(&values[0], done, factor)
	}
	sigmoid(values[done:], factor)
}

// SoftClip replaces each value by bound × tanh(value / bound).
func SoftClip(values []float32, bound float32) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		softClipAVX512(&values[0], done, bound)
	case kernels.AVX2:
		softClipAVX2(&values[0], done, bound)
	case kernels.NEON:
		softClipNEON(&values[0], done, bound)
	}
	softClip(values[done:], bound)
}

// Divergence returns Σ exp(x - xShift), Σ exp(y - yShift) and Σ exp(x - xShift) × (x - y), computed in
// float64 so that divergences far below float32's precision are still right. No value may exceed its
// shift. weighted is finite only if all values are.
func Divergence(xs, ys []float32, xShift, yShift float64) (xSum, ySum, weighted float64) {
	ys = ys[:len(xs)]
	done, tier := wide(len(xs))
	switch tier {
	case kernels.AVX512:
		xSum, ySum, weighted = divergenceAVX512(&xs[0], &ys[0], done, xShift, yShift)
	case kernels.AVX2:
		xSum, ySum, weighted = divergenceAVX2(&xs[0], &ys[0], done, xShift, yShift)
	case kernels.NEON:
		xSum, ySum, weighted = divergenceNEON(&xs[0], &ys[0], done, xShift, yShift)
	}
	restX, restY, restWeighted := divergence(xs[done:], ys[done:], xShift, yShift)
	return xSum + restX, ySum + restY, weighted + restWeighted
}
