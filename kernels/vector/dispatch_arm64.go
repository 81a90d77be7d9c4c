//go:build arm64 && !noasm

package vector

import "github.com/moeval/moeval/kernels"

// wide returns how many of count values the assembly takes.
func wide(count int) int {
	if kernels.Active() != kernels.NEON {
		return 0
	}
	return count &^ 15
}

func addScaledWide(sums, values []float32, factor float32) (done int) {
	done = wide(len(sums))
	if done > 0 {
		addScaledNEON(&sums[0], &values[0], done, factor)
	}
	return done
}

func multiplyScaledWide(target, values, weights []float32, factor float32) (done int) {
	done = wide(len(target))
	if done > 0 {
		multiplyScaledNEON(&target[0], &values[0], &weights[0], done, factor)
	}
	return done
}

func rotateWide(xs, ys, cosines, sines []float32) (done int) {
	done = wide(len(xs))
	if done > 0 {
		rotateNEON(&xs[0], &ys[0], &cosines[0], &sines[0], done)
	}
	return done
}

func largestWide(values []float32) (done int, best float32) {
	done = wide(len(values))
	if done > 0 {
		best = largestNEON(&values[0], done)
	}
	return done, best
}

func sumSquaresWide(values []float32) (done int, sum float64) {
	done = wide(len(values))
	if done > 0 {
		sum = sumSquaresNEON(&values[0], done)
	}
	return done, sum
}

func productsWide(xs, ys []float32) (done int, xy, xx, yy float64) {
	done = wide(len(xs))
	if done > 0 {
		xy, xx, yy = productsNEON(&xs[0], &ys[0], done)
	}
	return done, xy, xx, yy
}

func exponentiateWide(values []float32, shift, factor float32) (done int, sum float32) {
	done = wide(len(values))
	if done > 0 {
		sum = exponentiateNEON(&values[0], done, shift, factor)
	}
	return done, sum
}

func gateSiLUWide(gates, values []float32) (done int) {
	done = wide(len(gates))
	if done > 0 {
		gateSiLUNEON(&gates[0], &values[0], done)
	}
	return done
}

func divergenceWide(xs, ys []float32, xShift, yShift float64) (done int, xSum, ySum, weighted float64) {
	done = wide(len(xs))
	if done > 0 {
		xSum, ySum, weighted = divergenceNEON(&xs[0], &ys[0], done, xShift, yShift)
	}
	return done, xSum, ySum, weighted
}

func multiplyAddWide(sums, xs, ys []float32) (done int) {
	done = wide(len(sums))
	if done > 0 {
		multiplyAddNEON(&sums[0], &xs[0], &ys[0], done)
	}
	return done
}

func sigmoidWide(values []float32, factor float32) (done int) {
	done = wide(len(values))
	if done > 0 {
		sigmoidNEON(&values[0], done, factor)
	}
	return done
}

func softClipWide(values []float32, bound float32) (done int) {
	done = wide(len(values))
	if done > 0 {
		softClipNEON(&values[0], done, bound)
	}
	return done
}

func clampWide(values []float32, low, high float32) (done int) {
	done = wide(len(values))
	if done > 0 {
		clampNEON(&values[0], done, low, high)
	}
	return done
}

func deltaStepWide(state, decays, keys, queries, probes []float32, lanes *DeltaLanes) bool {
	if len(decays) == 0 || wide(DeltaWidth) == 0 {
		return false
	}
	deltaStepNEON(&state[0], &decays[0], &keys[0], &queries[0], &probes[0], len(decays), &lanes.Correction[0])
	return true
}
