//go:build gpu

package gpu

import (
	"math"
	"slices"
	"testing"
)

// Rows of (1, 1, …) and (1 + e, 1 - e, …) have a cosine of 1 / √(1 + e²), whatever their lengths.
func TestCosinesNearOneKeepTheirDigits(t *testing.T) {
	const width = 7168
	b := backendFor(t, cramped)
	dev := &trial{Device: openDevice(t.Context(), t, b, 2<<20)}
	ref := dev.tensor(1, width, slices.Repeat([]float32{0.3}, width))
	for _, factor := range []float32{1, 3, 0x1p126, 0x1p-100} {
		for _, e := range []float32{0x1p-8, 0x1p-12, 0x1p-16} {
			coder := dev.tensor(1, width, slices.Repeat([]float32{factor * (1 + e), factor * (1 - e)}, width/2))
			got, want := 1-dev.CompareRows(ref, coder, false)[0].Cosine(), 1-1/math.Hypot(1, float64(e))
			if !(math.Abs(got-want) <= want/100) {
				t.Errorf("times %g: the cosine is %g below 1, want %g", factor, got, want)
			}
			if same := dev.CompareRows(coder, coder, true)[0]; same.Cosine() != 1 || same.SquaredError != 0 {
				t.Errorf("times %g: a row against itself gives %+v", factor, same)
			}
		}
	}
	if got := b.Traffic().Bytes[Statistics]; got != 24*4*rowSumsWords {
		t.Errorf("%d bytes of statistics came back", got)
	}
}
