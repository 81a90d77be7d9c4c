package formats

import "math"

// The four-bit types whose nibbles index a table of 16 values.
var (
	iq4Values = [16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	// Twice the E2M1 values, which makes them integers; the scales are halved to match.
	fp4Values = [16]int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}

	iq4Pairs, fp4Pairs = pairTable(iq4Values), pairTable(fp4Values)
)

// pairTable maps a byte to the values of its low nibble (lane 0) and its high nibble (lane 4).
func pairTable(values [16]int8) (table [256]uint64) {
	for both := range table {
		table[both] = uint64(byte(values[both&15])) | uint64(byte(values[both>>4]))<<32
	}
	return table
}

// lookUp writes the values of the low nibbles of packed, then those of the high nibbles.
func lookUp(codes, packed []byte, pairs *[256]uint64) {
	for j := 0; j < len(packed); j += 4 {
		four := load32(packed[j:])
		lanes := pairs[byte(four)] | pairs[byte(four>>8)]<<8 | pairs[byte(four>>16)]<<16 | pairs[four>>24]<<24
		store32(codes[j:], uint32(lanes))
		store32(codes[len(packed)+j:], uint32(lanes>>32))
	}
}

// Half scale; 16 bytes of nibbles.
func unpackIQ4NL(codes []byte, scales, _ []float32, source []byte) {
	for i := range scales {
		block := (*[18]byte)(source[18*i:])
		scales[i] = loadHalf(block[:])
		lookUp(codes[32*i:], block[2:], &iq4Pairs)
	}
}

// Half scale; the high pairs (2 bytes) and low nibbles (4 bytes) of 8 scales, stored plus 32; 16 bytes of
// nibbles for each group.
func unpackIQ4XS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 136 {
		block := (*[136]byte)(source[136*i:])
		scale, high, low := loadHalf(block[:]), uint32(load16(block[2:])), load32(block[4:])
		for g := range 8 {
			scales[8*i+g] = scale * float32(int32(low&15|high&3<<4)-32)
			low, high = low>>4, high>>2
			lookUp(codes[256*i+32*g:], block[8+16*g:][:16], &iq4Pairs)
		}
	}
}

// Exponent byte; 16 bytes of nibbles.
func unpackMXFP4(codes []byte, scales, _ []float32, source []byte) {
	for i := range scales {
		block := (*[17]byte)(source[17*i:])
		scales[i] = mxfp4Scales[block[0]]
		lookUp(codes[32*i:], block[1:], &fp4Pairs)
	}
}

// mxfp4Scales holds half of 2^(e-127). As in ggml, 255 is an ordinary exponent and not a NaN.
var mxfp4Scales = func() (table [256]float32) {
	for exponent := range table {
		table[exponent] = float32(math.Ldexp(0.5, exponent-127))
	}
	return table
}()

// 4 scale bytes; 8 bytes of nibbles for each group.
func unpackNVFP4(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 36 {
		block := (*[36]byte)(source[36*i:])
		for g := range 4 {
			scales[4*i+g] = nvfp4Scales[block[g]]
			lookUp(codes[64*i+16*g:], block[4+8*g:][:8], &fp4Pairs)
		}
	}
}

// nvfp4Scales holds half of each unsigned E4M3 value. As in ggml, the top bit is ignored, and 0x7f alone
// reads as zero.
var nvfp4Scales = func() (table [256]float32) {
	for value := range table {
		exponent, mantissa := value>>3&15, value&7
		if exponent > 0 {
			mantissa += 8
		}
		table[value] = float32(math.Ldexp(0.5*float64(mantissa), max(exponent, 1)-10))
	}
	table[0x7f] = 0
	return table
}()
