package tiles

import (
	"math"
	"unsafe"
)

// ShortValues is the number of weights or activations in a Short.
const ShortValues = 64

// Short is weights or activations rounded to 16-bit codes. Their squared error is about 4e-9 of their square, which
// is a ten-thousandth of what 8 bits lose and a tenth of what float16 does. A NaN or infinity among the values makes
// the scale NaN.
type Short struct {
	codes [ShortValues]int16
	scale float32
	// pairs is -Σ (codes[4i]·codes[4i+2] + codes[4i+1]·codes[4i+3]) modulo 2³², for Winograd's inner product.
	pairs int32
}

const (
	// ShortBytes is the size of a Short.
	ShortBytes = int(unsafe.Sizeof(Short{}))
	shortWords = ShortBytes / 4
)

// shortLimits bounds the codes of one side of a product. A weight's code plus an activation's fits in 16 bits. The
// norms, each of which rounding may raise by 4, have a product under 2³¹, and so by the Cauchy-Schwarz inequality
// has the sum of 64 products.
type shortLimits struct {
	largest, norm float32
	scaleBits     uint32 // those of the inverse scale that are kept
}

var (
	activationLimits = shortLimits{largest: 20479, norm: 59600, scaleBits: math.MaxUint32}
	weightLimits     = shortLimits{largest: 12287, norm: 36000, scaleBits: math.MaxUint32}
	// Under a scale that is a power of two, all but the smallest weights of a float format are exact.
	floatWeightLimits = shortLimits{largest: 12287, norm: 36000, scaleBits: 0xff80_0000}
)

// Shorts is the number of them in a row of values.
func Shorts(values int) int { return (values + ShortValues - 1) / ShortValues }

// RoundToShorts rounds a row of activations. Zeros fill the last Short.
func RoundToShorts(shorts []Short, values []float32) { activationLimits.round(shorts, values) }

func (l shortLimits) round(shorts []Short, values []float32) {
	whole := len(values) / ShortValues
	if whole > 0 && !roundShortsWide(shorts[:whole], values, l) {
		roundShorts(shorts[:whole], values, l)
	}
	if rest := values[whole*ShortValues:]; len(rest) > 0 {
		var padded [ShortValues]float32
		copy(padded[:], rest)
		l.round(shorts[whole:], padded[:])
	}
}

func roundShorts(shorts []Short, values []float32, limits shortLimits) {
	for index := range shorts {
		short, block := &shorts[index], values[index*ShortValues:][:ShortValues]
		bits := math.Float32bits(1e-30)
		for _, value := range block {
			bits = max(bits, math.Float32bits(value)&0x7fffffff)
		}
		largest := math.Float32frombits(bits)
		inverse := limits.largest / largest
		var squares float32
		for _, value := range block {
			squares += (value * inverse) * (value * inverse)
		}
		inverse *= limits.norm / max(float32(math.Sqrt(float64(squares))), limits.norm)
		inverse = math.Float32frombits(math.Float32bits(inverse) & limits.scaleBits)
		*short = Short{scale: 1 / inverse}
		if !(largest <= math.MaxFloat32) {
			short.scale = float32(math.NaN())
		}
		for position, value := range block {
			short.codes[position] = int16(math.RoundToEven(float64(value * inverse)))
		}
		for first := 0; first < ShortValues; first += 4 {
			c := short.codes[first:]
			short.pairs -= int32(c[0])*int32(c[2]) + int32(c[1])*int32(c[3])
		}
	}
}

// packShorts rounds a band's floats into a strip, a few columns at a time so that they stay in the nearest cache.
func packShorts(strip []uint32, band *Band) {
	limits := weightLimits
	if storedAsFloats := band.groups == 0; storedAsFloats {
		limits = floatWeightLimits
	}
	const atOnce = 16
	var shorts [StripRows][atOnce]Short
	words := unsafe.Slice((*uint32)(unsafe.Pointer(&shorts)), StripRows*atOnce*shortWords)
	for first := 0; first < band.columns; first += atOnce * ShortValues {
		columns := min(atOnce*ShortValues, band.columns-first)
		for row := range shorts {
			limits.round(shorts[row][:], band.Floats(row)[first:][:columns])
		}
		transposeRows(strip[first/ShortValues*shortWords*StripRows:], words, atOnce*shortWords,
			Shorts(columns)*shortWords, 0)
	}
}
