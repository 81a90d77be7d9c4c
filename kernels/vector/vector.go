// Package vector is the arithmetic between matrix products. Each function gives the assembly the
// largest multiple of 16 values and its portable twin the rest, so a result depends on its arguments
// and the kernel tier alone. Slices after the first must be at least as long as it.
package vector

import "math"

// AddScaled adds factor × values to sums.
func AddScaled(sums, values []float32, factor float32) {
	done := addScaledWide(sums, values[:len(sums)], factor)
	addScaled(sums[done:], values[done:], factor)
}

// MultiplyScaled sets target to values × factor × weights. target may be values.
func MultiplyScaled(target, values, weights []float32, factor float32) {
	done := multiplyScaledWide(target, values[:len(target)], weights[:len(target)], factor)
	multiplyScaled(target[done:], values[done:], weights[done:], factor)
}

// MultiplyAdd adds xs × ys to sums.
func MultiplyAdd(sums, xs, ys []float32) {
	done := multiplyAddWide(sums, xs[:len(sums)], ys[:len(sums)])
	multiplyAdd(sums[done:], xs[done:], ys[done:])
}

// Clamp keeps values between low and high. A NaN stays.
func Clamp(values []float32, low, high float32) {
	clamp(values[clampWide(values, low, high):], low, high)
}

var ones = func() (values [256]float32) {
	for index := range values {
		values[index] = 1
	}
	return values
}()

// Scale multiplies values by factor.
func Scale(values []float32, factor float32) {
	for ; len(values) > 0; values = values[min(len(ones), len(values)):] {
		MultiplyScaled(values[:min(len(ones), len(values))], values, ones[:], factor)
	}
}

// Rotate turns each point (xs[i], ys[i]) by the angle with that cosine and sine.
func Rotate(xs, ys, cosines, sines []float32) {
	done := rotateWide(xs, ys[:len(xs)], cosines[:len(xs)], sines[:len(xs)])
	rotate(xs[done:], ys[done:], cosines[done:], sines[done:])
}

// Largest returns the largest value that is no NaN, or -Inf if there is none.
func Largest(values []float32) float32 {
	done, best := largestWide(values)
	if done == 0 {
		return largest(values)
	}
	return max(best, largest(values[done:]))
}

// SumSquares returns the sum of squares. It is finite exactly when all values are.
func SumSquares(values []float32) float64 {
	done, sum := sumSquaresWide(values)
	return sum + sumSquares(values[done:])
}

// Products returns x·y, x·x and y·y, all summed in the same order.
func Products(xs, ys []float32) (xy, xx, yy float64) {
	done, xy, xx, yy := productsWide(xs, ys[:len(xs)])
	restXY, restXX, restYY := products(xs[done:], ys[done:])
	return xy + restXY, xx + restXX, yy + restYY
}

// RMSNorm sets target to weights × values / sqrt(mean(values²) + epsilon). target may be values.
func RMSNorm(target, values, weights []float32, epsilon float64) {
	MultiplyScaled(target, values, weights, float32(1/math.Sqrt(SumSquares(values)/float64(len(values))+epsilon)))
}

// Exponentiate replaces each value by exp((value - shift) × factor), and returns their sum. The
// exponent must not exceed 88.
func Exponentiate(values []float32, shift, factor float32) float32 {
	done, sum := exponentiateWide(values, shift, factor)
	return sum + exponentiate(values[done:], shift, factor)
}

// GateSiLU replaces each gate by gate × sigmoid(gate) × value.
func GateSiLU(gates, values []float32) {
	done := gateSiLUWide(gates, values[:len(gates)])
	gateSiLU(gates[done:], values[done:])
}

// SiLU replaces each value by value × sigmoid(value).
func SiLU(values []float32) {
	for ; len(values) > 0; values = values[min(len(ones), len(values)):] {
		GateSiLU(values[:min(len(ones), len(values))], ones[:])
	}
}

// Sigmoid replaces each value by 1 / (1 + exp(-factor × value)).
func Sigmoid(values []float32, factor float32) { sigmoid(values[sigmoidWide(values, factor):], factor) }

// SoftClip replaces each value by bound × tanh(value / bound).
func SoftClip(values []float32, bound float32) { softClip(values[softClipWide(values, bound):], bound) }

// Divergence returns Σ exp(x - xShift), Σ exp(y - yShift) and Σ exp(x - xShift) × (x - y), computed in
// float64 so that divergences far below float32's precision are still right. No value may exceed its
// shift. weighted is finite only if all values are.
func Divergence(xs, ys []float32, xShift, yShift float64) (xSum, ySum, weighted float64) {
	done, xSum, ySum, weighted := divergenceWide(xs, ys[:len(xs)], xShift, yShift)
	restX, restY, restWeighted := divergence(xs[done:], ys[done:], xShift, yShift)
	return xSum + restX, ySum + restY, weighted + restWeighted
}
