package vector

import (
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// Each list has a grid's numbers from 0 up, in the order of their codes, so every other one is even.
func TestRoundingGoesToTheNearestAndThenTheEven(t *testing.T) {
	var e4m3, integers []float32
	for code := range 127 {
		eighths, exponent := float64(code&7), max(code>>3, 1)
		if code >= 8 {
			eighths += 8
		}
		e4m3 = append(e4m3, float32(math.Ldexp(eighths/8, exponent-7)))
	}
	for code := range 128 {
		integers = append(integers, float32(code))
	}
	symmetric := Int8
	symmetric.Low = -127
	const scale = 4
	for grid, numbers := range map[Grid][]float32{E4M3: e4m3, E2M1: {0, 0.5, 1, 1.5, 2, 3, 4, 6}, symmetric: integers} {
		values, want := []float32{1e30}, []float32{scale * numbers[len(numbers)-1]}
		for code := range len(numbers) - 1 {
			low, high := scale*numbers[code], scale*numbers[code+1]
			middle := (low + high) / 2
			values = append(values, low, math.Nextafter32(middle, low), middle, math.Nextafter32(middle, high))
			want = append(want, low, low, scale*numbers[code+code%2], high)
		}
		for index := range len(values) {
			values, want = append(values, -values[index]), append(want, -want[index])
		}
		kernels.Each(func(tier kernels.Tier) {
			got := slices.Clone(values)
			if grid.Round(got, scale); !slices.Equal(got, want) {
				t.Errorf("%v under %s: got %v, want %v", grid, tier, got, want)
			}
		})
	}
}

func TestRoundingHidesNoFault(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		values := slices.Repeat([]float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))}, 7)
		E4M3.Round(values, 1)
		if slices.ContainsFunc(values, func(value float32) bool { return !math.IsNaN(float64(value)) }) {
			t.Errorf("under %s: got %v, want NaNs", tier, values)
		}
	})
}

func TestLargestMagnitude(t *testing.T) {
	kernels.Each(func(tier kernels.Tier) {
		for at := range 39 {
			values := slices.Repeat([]float32{2, float32(math.NaN()), -1}, 13)
			values[at] = -5
			if got := LargestMagnitude(values); got != 5 {
				t.Errorf("under %s: got %v for -5 at %d", tier, got, at)
			}
		}
	})
}

func BenchmarkRound(b *testing.B) {
	values := slices.Repeat([]float32{0.3, -2, 40, 0.01}, 1024)
	b.SetBytes(int64(4 * len(values)))
	for b.Loop() {
		E4M3.Round(values, LargestMagnitude(values)/E4M3.High)
	}
}
