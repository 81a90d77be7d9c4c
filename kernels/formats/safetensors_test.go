package formats

import (
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// eachLength runs on every tier, with lengths that straddle the widths of the loops and sources that
// are unaligned and, when long, hold every byte.
func eachLength(run func(source []byte)) {
	data := noise("safetensors", 1001)
	for value := range 256 {
		data[100+value] = byte(value)
	}
	kernels.Each(func(kernels.Tier) {
		for _, length := range []int{0, 1, 7, 8, 9, 15, 16, 17, 63, 64, 65, 128, 200, 1000} {
			run(data[1:][:length])
		}
	})
}

func TestNibbles(t *testing.T) {
	e2m1 := []float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}
	eachLength(func(source []byte) {
		doubled, offset := guard[int8](len(source), 99), guard[int8](len(source), 99)
		DoubledE2M1.Unpack(doubled.roomy()[:len(source)], source[:(len(source)+1)/2])
		LessEight.Unpack(offset.roomy()[:len(source)], source)
		floats, integers := doubled.checked(t), offset.checked(t)
		for index := range source {
			code := source[index/2] % 16
			if index%2 == 1 {
				code = source[index/2] / 16
			}
			if float32(floats[index]) != 2*e2m1[code] || integers[index] != int8(code)-8 {
				t.Fatalf("code %d of %d is %d, and gives %d and %d",
					index, len(source), code, floats[index], integers[index])
			}
		}
	})
}

func TestSubtractCode(t *testing.T) {
	eachLength(func(source []byte) {
		for zero := -128; zero < 128; zero++ {
			codes := make([]int8, len(source))
			CopyCodes(codes, source)
			SubtractCode(codes, int8(zero))
			for index, code := range codes {
				if code != int8(source[index])-int8(zero) {
					t.Fatalf("%d - %d gives %d", int8(source[index]), zero, code)
				}
			}
		}
	})
}

func TestScaledRuns(t *testing.T) {
	e4m3 := func(code byte) float32 {
		exponent, mantissa, sign := float64(code>>3&15), float64(code&7), 1-2*float64(code>>7)
		switch {
		case code&0x7f == 0x7f:
			return float32(math.NaN())
		case exponent == 0:
			return float32(sign * mantissa / 512)
		}
		return float32(sign * (1 + mantissa/8) * math.Exp2(exponent-7))
	}
	scales := slices.Repeat([]float32{0.3, -7, 1e38, 1e-38, 0, 1.1, 5}, 150)
	eachLength(func(source []byte) {
		for _, run := range []int{1, 16, 24, 32, 128, 1001} {
			plain, want := make([]float32, len(source)), make([]float32, len(source))
			for index, code := range source {
				plain[index], want[index] = e4m3(code), e4m3(code)*scales[index/run]
			}
			got := guard[float32](len(source), 99)
			DecodeE4M3(got.roomy(), source, scales, run)
			sameFloats(t, "E4M3", got.checked(t), want)

			runs := len(source) / run
			got = guard[float32](runs*run, 99)
			copy(got.roomy(), plain[:runs*run])
			ScaleRuns(got.roomy(), scales[:runs], run)
			sameFloats(t, "runs", got.checked(t), want[:runs*run])
		}
	})
}

func TestDecodeE8M0(t *testing.T) {
	eachLength(func(source []byte) {
		want := make([]float32, len(source))
		for index, code := range source {
			want[index] = float32(math.Exp2(float64(code) - 128))
			if code == 255 {
				want[index] = float32(math.NaN())
			}
		}
		got := guard[float32](len(source), 99)
		DecodeE8M0(got.roomy(), source, 0.5)
		sameFloats(t, "E8M0", got.checked(t), want)
	})
}
