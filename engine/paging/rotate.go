package paging

import (
	"math"

	"github.com/moeval/moeval/kernels/vector"
)

// rotations returns the sizes of the runs in which keys and values are turned; 1 for none. They are llama.cpp's.
func (s *Settings) rotations(keySize, valueSize int) (keys, values int) {
	const least = 64
	keys, values = 1, 1
	if s.Rotate && keySize%least == 0 {
		keys = keySize & -keySize
	}
	if s.Rotate && valueSize%least == 0 {
		values = least
	}
	return keys, values
}

// rotate multiplies each run of values by the orthonormal Hadamard matrix, which is its own inverse.
func rotate(values []float32, run int) {
	if run == 1 {
		return
	}
	for distance := 1; distance < run; distance *= 2 {
		for start := 0; start < len(values); start += 2 * distance {
			for index := start; index < start+distance; index++ {
				a, b := values[index], values[index+distance]
				values[index], values[index+distance] = a+b, a-b
			}
		}
	}
	vector.Scale(values, float32(1/math.Sqrt(float64(run))))
}
