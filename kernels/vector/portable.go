package vector

import "math"

func addScaled(sums, values []float32, factor float32) {
	for index := range sums {
		sums[index] += factor * values[index]
	}
}

func multiplyScaled(target, values, weights []float32, factor float32) {
	for index := range target {
		target[index] = values[index] * factor * weights[index]
	}
}

func rotate(xs, ys, cosines, sines []float32) {
	for index, x := range xs {
		y := ys[index]
		xs[index], ys[index] = x*cosines[index]-y*sines[index], y*cosines[index]+x*sines[index]
	}
}

func largest(values []float32) float32 {
	best := float32(math.Inf(-1))
	for _, value := range values {
		if value > best {
			best = value
		}
	}
	return best
}

func sumSquares(values []float32) (sum float64) {
	for _, value := range values {
		sum += float64(value) * float64(value)
	}
	return sum
}

func products(xs, ys []float32) (xy, xx, yy float64) {
	for index := range xs {
		x, y := float64(xs[index]), float64(ys[index])
		xy, xx, yy = xy+x*y, xx+x*x, yy+y*y
	}
	return xy, xx, yy
}

func exponentiate(values []float32, shift, factor float32) (sum float32) {
	for index, value := range values {
		values[index] = float32(math.Exp(float64((value - shift) * factor)))
		sum += values[index]
	}
	return sum
}

func gateSiLU(gates, values []float32) {
	for index, gate := range gates {
		gates[index] = gate / (1 + float32(math.Exp(float64(-gate)))) * values[index]
	}
}

func divergence(xs, ys []float32, xShift, yShift float64) (xSum, ySum, weighted float64) {
	for index := range xs {
		x, y := float64(xs[index]), float64(ys[index])
		mass := math.Exp(x - xShift)
		xSum, ySum, weighted = xSum+mass, ySum+math.Exp(y-yShift), weighted+mass*(x-y)
	}
	return xSum, ySum, weighted
}

func multiplyAdd(sums, xs, ys []float32) {
	for index := range sums {
		sums[index] += xs[index] * ys[index]
	}
}

func clamp(values []float32, low, high float32) {
	for index, value := range values {
		values[index] = min(max(value, low), high)
	}
}

func sigmoid(values []float32, factor float32) {
	for index, value := range values {
		values[index] = 1 / (1 + float32(math.Exp(float64(-factor*value))))
	}
}

func softClip(values []float32, bound float32) {
	for index, value := range values {
		values[index] = bound * float32(math.Tanh(float64(value/bound)))
	}
}
