package packed

import (
	"math"
	"sync"
)

// hashedCodebook gives a value to each 16-bit state of an EXL3 trellis. The GPU hashes the state, in half precision.
type hashedCodebook struct {
	// marker is the ending of the tensor that chooses the codebook, and that holds its multiplier.
	marker     string
	multiplier uint32
	values     func() *[1 << 16]float32
}

var (
	threeInstructions = newCodebook("", 89226354, func(product uint32) float64 {
		return sumOfHalves(product + 64248484)
	})
	congruential = newCodebook(".mcg", 0xcbac1fed, sumOfHalves)
	oneMultiply  = newCodebook(".mul1", 0x83dcd12d, sumOfBytes)
)

func newCodebook(marker string, multiplier uint32, value func(product uint32) float64) *hashedCodebook {
	return &hashedCodebook{marker, multiplier, sync.OnceValue(func() *[1 << 16]float32 {
		values := new([1 << 16]float32)
		for state := range values {
			values[state] = roundToHalf(value(uint32(state) * multiplier))
		}
		return values
	})}
}

// sumOfHalves adds the two float16 numbers in a word, once their exponents are confined to a few.
func sumOfHalves(word uint32) float64 {
	word = word&0x8fff8fff ^ 0x3b603b60
	return normalHalf(uint16(word)) + normalHalf(uint16(word>>16))
}

// sumOfBytes adds the four bytes of a word, and brings the sum to a mean of 0 and a variance of 1.
func sumOfBytes(word uint32) float64 {
	sum := 1024 + word&0xff + word>>8&0xff + word>>16&0xff + word>>24
	return float64(sum)*normalHalf(0x1eee) + normalHalf(0xc931)
}

// normalHalf converts a float16 that is neither subnormal, infinite nor a NaN.
func normalHalf(bits uint16) float64 {
	magnitude := math.Ldexp(float64(1024+bits&1023), int(bits>>10&31)-25)
	return math.Copysign(magnitude, float64(int16(bits)))
}

// roundToHalf keeps 11 significant bits. The codebooks' values that are subnormal in float16 have fewer anyway.
func roundToHalf(value float64) float32 {
	fraction, exponent := math.Frexp(value)
	return float32(math.Ldexp(math.RoundToEven(fraction*2048), exponent-11))
}
