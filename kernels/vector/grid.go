package vector

import (
	"math"

	"github.com/moeval/moeval/kernels"
)

// Grid is the numbers that a narrow type holds.
type Grid struct {
	Low, High float32
	// Between two powers of two there are 2^MantissaBits steps. Below LeastNormal, a power of two, they get no finer.
	LeastNormal  float32
	MantissaBits int
}

// The grids that activations are quantised to.
var (
	E4M3 = Grid{Low: -448, High: 448, LeastNormal: 0x1p-6, MantissaBits: 3}
	E2M1 = Grid{Low: -6, High: 6, LeastNormal: 1, MantissaBits: 1}
	// Int8 has steps of 1 up to 256, so its ends may be moved by a zero point.
	Int8 = Grid{Low: -128, High: 127, LeastNormal: 128, MantissaBits: 7}
)

// shift, times a value's power of two, is a float32 whose last bit is worth one step of the grid at that value.
// Adding it and taking it away again rounds to the nearest step, with ties to even.
func (g Grid) shift() float32 { return float32(int32(3) << (22 - g.MantissaBits)) }

// Round replaces each value by scale times the grid's nearest number to value / scale. Ties go to the even one. An
// infinity becomes a NaN, so that clamping hides no fault. All tiers give the same result.
func (g Grid) Round(values []float32, scale float32) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		roundToGridAVX512(&values[0], done, scale, g.Low, g.High, g.LeastNormal, g.shift())
	case kernels.AVX2:
		roundToGridAVX2(&values[0], done, scale, g.Low, g.High, g.LeastNormal, g.shift())
	default:
		done = 0
	}
	roundToGrid(values[done:], scale, g.Low, g.High, g.LeastNormal, g.shift())
}

func roundToGrid(values []float32, scale, low, high, leastNormal, shift float32) {
	const exponentBits = 0x7f800000
	leastPower := math.Float32bits(leastNormal)
	for index, value := range values {
		value = (value + 0*value) / scale
		if value < low {
			value = low
		} else if value > high {
			value = high
		}
		shifter := math.Float32frombits(max(math.Float32bits(value)&exponentBits, leastPower)) * shift
		values[index] = (float32(value+shifter) - shifter) * scale
	}
}

// LargestMagnitude returns the largest absolute value that is no NaN, or 0 if there is none.
func LargestMagnitude(values []float32) (best float32) {
	done, tier := wide(len(values))
	switch tier {
	case kernels.AVX512:
		best = largestMagnitudeAVX512(&values[0], done)
	case kernels.AVX2:
		best = largestMagnitudeAVX2(&values[0], done)
	default:
		done = 0
	}
	return max(best, largestMagnitude(values[done:]))
}

func largestMagnitude(values []float32) (best float32) {
	const signBit = 1 << 31
	for _, value := range values {
		if magnitude := math.Float32frombits(math.Float32bits(value) &^ signBit); magnitude > best {
			best = magnitude
		}
	}
	return best
}
