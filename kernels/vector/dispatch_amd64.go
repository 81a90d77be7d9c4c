//go:build amd64 && !noasm

package vector

import "github.com/moeval/moeval/kernels"

// wide returns how many of count values the assembly takes, and whether it has 512-bit registers.
func wide(count int) (done int, zmm bool) {
	if kernels.Active() == kernels.Portable {
		return 0, false
	}
	return count &^ 15, kernels.Active() != kernels.AVX2
}

func addScaledWide(sums, values []float32, factor float32) (done int) {
	done, zmm := wide(len(sums))
	if done > 0 && zmm {
		addScaledAVX512(&sums[0], &values[0], done, factor)
	} else if done > 0 {
		addScaledAVX2(&sums[0], &values[0], done, factor)
	}
	return done
}

func multiplyScaledWide(target, values, weights []float32, factor float32) (done int) {
	done, zmm := wide(len(target))
	if done > 0 && zmm {
		multiplyScaledAVX512(&target[0], &values[0], &weights[0], done, factor)
	} else if done > 0 {
		multiplyScaledAVX2(&target[0], &values[0], &weights[0], done, factor)
	}
	return done
}

func rotateWide(xs, ys, cosines, sines []float32) (done int) {
	done, zmm := wide(len(xs))
	if done > 0 && zmm {
		rotateAVX512(&xs[0], &ys[0], &cosines[0], &sines[0], done)
	} else if done > 0 {
		rotateAVX2(&xs[0], &ys[0], &cosines[0], &sines[0], done)
	}
	return done
}

func largestWide(values []float32) (done int, best float32) {
	done, zmm := wide(len(values))
	if done > 0 && zmm {
		best = largestAVX512(&values[0], done)
	} else if done > 0 {
		best = largestAVX2(&values[0], done)
	}
	return done, best
}

func sumSquaresWide(values []float32) (done int, sum float64) {
	done, zmm := wide(len(values))
	if done > 0 && zmm {
		sum = sumSquaresAVX512(&values[0], done)
	} else if done > 0 {
		sum = sumSquaresAVX2(&values[0], done)
	}
	return done, sum
}

func productsWide(xs, ys []float32) (done int, xy, xx, yy float64) {
	done, zmm := wide(len(xs))
	if done > 0 && zmm {
		xy, xx, yy = productsAVX512(&xs[0], &ys[0], done)
	} else if done > 0 {
		xy, xx, yy = productsAVX2(&xs[0], &ys[0], done)
	}
	return done, xy, xx, yy
}

func exponentiateWide(values []float32, shift, factor float32) (done int, sum float32) {
	done, zmm := wide(len(values))
	if done > 0 && zmm {
		sum = exponentiateAVX512(&values[0], done, shift, factor)
	} else if done > 0 {
		sum = exponentiateAVX2(&values[0], done, shift, factor)
	}
	return done, sum
}

func gateSiLUWide(gates, values []float32) (done int) {
	done, zmm := wide(len(gates))
	if done > 0 && zmm {
		gateSiLUAVX512(&gates[0], &values[0], done)
	} else if done > 0 {
		gateSiLUAVX2(&gates[0], &values[0], done)
	}
	return done
}

func divergenceWide(xs, ys []float32, xShift, yShift float64) (done int, xSum, ySum, weighted float64) {
	done, zmm := wide(len(xs))
	if done > 0 && zmm {
		xSum, ySum, weighted = divergenceAVX512(&xs[0], &ys[0], done, xShift, yShift)
	} else if done > 0 {
		xSum, ySum, weighted = divergenceAVX2(&xs[0], &ys[0], done, xShift, yShift)
	}
	return done, xSum, ySum, weighted
}

func multiplyAddWide(sums, xs, ys []float32) (done int) {
	done, zmm := wide(len(sums))
	if done > 0 && zmm {
		multiplyAddAVX512(&sums[0], &xs[0], &ys[0], done)
	} else if done > 0 {
		multiplyAddAVX2(&sums[0], &xs[0], &ys[0], done)
	}
	return done
}

func sigmoidWide(values []float32, factor float32) (done int) {
	done, zmm := wide(len(values))
	if done > 0 && zmm {
		sigmoidAVX512(&values[0], done, factor)
	} else if done > 0 {
		sigmoidAVX2(&values[0], done, factor)
	}
	return done
}

func softClipWide(values []float32, bound float32) (done int) {
	done, zmm := wide(len(values))
	if done > 0 && zmm {
		softClipAVX512(&values[0], done, bound)
	} else if done > 0 {
		softClipAVX2(&values[0], done, bound)
	}
	return done
}

func clampWide(values []float32, low, high float32) (done int) {
	done, zmm := wide(len(values))
	if done > 0 && zmm {
		clampAVX512(&values[0], done, low, high)
	} else if done > 0 {
		clampAVX2(&values[0], done, low, high)
	}
	return done
}

func deltaStepWide(state, decays, keys, queries, probes []float32, lanes *DeltaLanes) bool {
	done, zmm := wide(DeltaWidth)
	if zmm {
		deltaStepAVX512(&state[0], &decays[0], &keys[0], &queries[0], &probes[0], len(decays), &lanes.Correction[0])
	} else if done > 0 {
		deltaStepAVX2(&state[0], &decays[0], &keys[0], &queries[0], &probes[0], len(decays), &lanes.Correction[0])
	}
	return done > 0
}
