package divergence

import "math"

// Cosine returns the cosine of two vectors from their products. It is exactly 1 for equal vectors and
// for two zero vectors, and 0 for one zero vector with any other.
func Cosine(xy, xx, yy float64) float64 {
	switch {
	case xx == yy && xy == xx:
		return 1
	case xx == 0 || yy == 0:
		return 0
	}
	return max(min(xy/math.Sqrt(xx*yy), 1), -1)
}
