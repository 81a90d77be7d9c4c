package vector

import (
	"math"
	"slices"
	"testing"
)

// Arm's maximum instructions treat the two kinds of NaN differently, and neither as Largest must.
func TestLargestPassesOverQuietAndSignallingNaNs(t *testing.T) {
	eachTrial(t, func(t trial) {
		for _, bits := range []uint32{0x7fc00000, 0x7f800001} {
			for position := 1; position < min(len(t.a), 50); position++ {
				values := slices.Clone(t.a)
				values[0], values[position] = 1000, math.Float32frombits(bits)
				t.near("largest", float64(Largest(values)), 1000, 0)
			}
		}
	})
}
