package formats

// ik_llama.cpp's IQ*_K and IQ*_KS types, whose codes index a table of unevenly spaced levels. One bit for each group
// raises all its levels a little. The tables are the work of that project's authors (MIT licence; see NOTICE).

// levels is such a table. Assembly reads the values, and expects them first.
type levels struct {
	values [64]int8
	raise  int8
}

var (
	iq2Levels = levels{[64]int8{-31, -13, 1, 17}, 5}
	iq3Levels = levels{[64]int8{-63, -40, -23, -10, 1, 13, 28, 47}, 4}
	iq4Levels = levels{[64]int8(append(iq4Values[:], make([]int8, 48)...)), 4}
	iq5Levels = levels{[64]int8{
		-126, -114, -103, -92, -83, -74, -65, -57, -50, -43, -36, -30, -24, -18, -12, -6,
		-1, 5, 11, 17, 23, 29, 36, 43, 51, 59, 68, 77, 87, 97, 109, 121,
	}, 2}
	iq6Levels = levels{[64]int8{
		-127, -121, -115, -109, -104, -98, -93, -88, -84, -79, -74, -70, -66, -62, -58, -54,
		-51, -47, -44, -40, -37, -34, -31, -28, -25, -22, -19, -16, -13, -11, -8, -5,
		-2, 0, 3, 6, 9, 12, 14, 17, 20, 23, 27, 30, 33, 36, 40, 44,
		47, 51, 55, 59, 63, 68, 72, 77, 82, 87, 92, 98, 103, 109, 115, 121,
	}, 1}
)

// replace turns a group's indices into levels. raised is 0 or 1.
func (l *levels) replace(indices []byte, raised int) {
	raise := l.raise * int8(raised)
	for j := 0; j < len(indices); j += 4 {
		four := (*[4]byte)(indices[j:])
		four[0] = byte(l.values[four[0]&63] + raise)
		four[1] = byte(l.values[four[1]&63] + raise)
		four[2] = byte(l.values[four[2]&63] + raise)
		four[3] = byte(l.values[four[3]&63] + raise)
	}
}

// withRaised lists a table of up to 8 levels, and then the same ones raised.
func (l *levels) withRaised(count int) (all [16]int8) {
	for index, value := range l.values[:count] {
		all[index], all[count+index] = value, value+l.raise
	}
	return all
}

// inOrder returns one of the fields of 1, 2 or 4 bits that fill data, each byte from its lowest bits up.
func inOrder(data []byte, width, index int) int {
	return int(data[uint(index*width)/8]) >> (uint(index*width) % 8) & (1<<width - 1)
}

// inPlanes is inOrder for fields that take the lowest bits of size bytes, then their next bits, and so on.
func inPlanes(data []byte, size, width, index int) int {
	return int(data[uint(index)%uint(size)]) >> (uint(index) / uint(size) * uint(width)) & (1<<width - 1)
}

// signedOdd is 2n+1, negated if negative is 1.
func signedOdd(n, negative int) float32 { return float32((2*n + 1) * (1 - 2*negative)) }

// byteScale splits the byte that IQ4_KS and its kin have for each group: its lowest bit raises the levels.
func byteScale(both byte) (scale float32, raised int) {
	return float32(int(both&254) - 127), int(both & 1)
}

// Half scale; 16 raising bits; 16 scale nibbles, stored plus 8; 64 bytes of planes.
func unpackIQ2K(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 76 {
		block, out := (*[76]byte)(source[76*i:]), (*[256]byte)(codes[256*i:])
		scale := loadHalf(block[:])
		splitPairs(out, (*[64]byte)(block[12:]), &[32]byte{}, 0)
		for g := range 16 {
			scales[16*i+g] = scale * float32(inOrder(block[4:], 4, g)-8)
			iq2Levels.replace(out[16*g:][:16], inOrder(block[2:], 1, g))
		}
	}
}

// Half scale; 16 raising bits; the signs (2 bytes) and nibbles (8 bytes) of 16 odd scales; 64 bytes of planes;
// 32 bytes of third bits.
func unpackIQ3K(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 110 {
		block, out := (*[110]byte)(source[110*i:]), (*[256]byte)(codes[256*i:])
		scale := loadHalf(block[:])
		splitPairs(out, (*[64]byte)(block[14:]), (*[32]byte)(block[78:]), 0)
		for g := range 16 {
			scales[16*i+g] = scale * signedOdd(inOrder(block[6:], 4, g), inOrder(block[4:], 1, g))
			iq3Levels.replace(out[16*g:][:16], inOrder(block[2:], 1, g))
		}
	}
}

// applyHeader finishes a block of IQ4_K or IQ5_K. Their header is: half scale; 16 raising bits; the high pairs
// (4 bytes) and low nibbles (8 bytes) of 16 scales, stored plus 32.
func (l *levels) applyHeader(indices *[256]byte, scales []float32, header *[16]byte) {
	scale := loadHalf(header[:])
	for g := range 16 {
		scales[g] = scale * float32(inOrder(header[4:], 2, g)<<4|inOrder(header[8:], 4, g)-32)
		l.replace(indices[16*g:][:16], inOrder(header[2:], 1, g))
	}
}

// Header; 16 bytes of nibbles for each 32 codes.
func unpackIQ4K(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 144 {
		block, out := (*[144]byte)(source[144*i:]), (*[256]byte)(codes[256*i:])
		for run := range 8 {
			splitNibbles((*[32]byte)(out[32*run:]), (*[16]byte)(block[16+16*run:]), 0, 0)
		}
		iq4Levels.applyHeader(out, scales[16*i:], (*[16]byte)(block[:]))
	}
}

// Header; 128 bytes of planes; 32 bytes of fifth bits.
func unpackIQ5K(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 176 {
		block, out := (*[176]byte)(source[176*i:]), (*[256]byte)(codes[256*i:])
		splitNibblePlanes(out, (*[128]byte)(block[16:]), (*[32]byte)(block[144:]))
		iq5Levels.applyHeader(out, scales[16*i:], (*[16]byte)(block[:]))
	}
}

// Half scale; 16 raising bits; 16 signed scales; planes of low nibbles (128 bytes) and of high pairs (64 bytes).
func unpackIQ6K(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 212 {
		block, out := (*[212]byte)(source[212*i:]), (*[256]byte)(codes[256*i:])
		scale := loadHalf(block[:])
		var high [256]byte
		splitPairs(&high, (*[64]byte)(block[148:]), &[32]byte{}, 0)
		splitNibblePlanes(out, (*[128]byte)(block[20:]), &[32]byte{})
		for j := 0; j < 256; j += 8 {
			store64(out[j:], load64(high[j:])<<4|load64(out[j:]))
		}
		for g := range 16 {
			scales[16*i+g] = scale * float32(int8(block[4+g]))
			iq6Levels.replace(out[16*g:][:16], inOrder(block[2:], 1, g))
		}
	}
}

// 8 raising bits; the fifth bits (1 byte) and low nibbles (4 bytes) of 8 scales, stored plus 16; 64 bytes of planes.
func unpackIQ2KS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 70 {
		block, out := (*[70]byte)(source[70*i:]), (*[256]byte)(codes[256*i:])
		splitPairs(out, (*[64]byte)(block[6:]), &[32]byte{}, 0)
		for g := range 8 {
			scales[8*i+g] = float32(inOrder(block[1:], 1, g)<<4 | inOrder(block[2:], 4, g) - 16)
			iq2Levels.replace(out[32*g:][:32], inOrder(block[:], 1, g))
		}
	}
}

// The fifth bits of 8 scales, stored plus 16; 8 raising bits; the scales' low nibbles, in planes of 4; 64 bytes of
// planes; 32 bytes of third bits.
func unpackIQ3KS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 102 {
		block, out := (*[102]byte)(source[102*i:]), (*[256]byte)(codes[256*i:])
		splitPairs(out, (*[64]byte)(block[6:]), (*[32]byte)(block[70:]), 0)
		for g := range 8 {
			scales[8*i+g] = float32(inOrder(block[:], 1, g)<<4 | inPlanes(block[2:], 4, 4, g) - 16)
			iq3Levels.replace(out[32*g:][:32], inOrder(block[1:], 1, g))
		}
	}
}

// 8 scale bytes; 16 bytes of nibbles for each group.
func unpackIQ4KS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 136 {
		block := (*[136]byte)(source[136*i:])
		for g := range 8 {
			out := (*[32]byte)(codes[256*i+32*g:])
			scale, raised := byteScale(block[g])
			scales[8*i+g] = scale
			splitNibbles(out, (*[16]byte)(block[8+16*g:]), 0, 0)
			iq4Levels.replace(out[:], raised)
		}
	}
}

// 8 scale bytes; 128 bytes of planes; 32 bytes of fifth bits.
func unpackIQ5KS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 168 {
		block, out := (*[168]byte)(source[168*i:]), (*[256]byte)(codes[256*i:])
		splitNibblePlanes(out, (*[128]byte)(block[8:]), (*[32]byte)(block[136:]))
		for g := range 8 {
			scale, raised := byteScale(block[g])
			scales[8*i+g] = scale
			iq5Levels.replace(out[32*g:][:32], raised)
		}
	}
}

// For each group, eight 16-bit words. Their lowest bits are its scale byte, and the Gray codes of the rest are its
// 16 bytes of nibbles.
func unpackIQ4KSS(codes []byte, scales, _ []float32, source []byte) {
	for g := range scales {
		group, out := (*[16]byte)(source[16*g:]), (*[32]byte)(codes[32*g:])
		var packed [16]byte
		var both byte
		for j := range 8 {
			word := load16(group[2*j:])
			both |= byte(word&1) << j
			store16(packed[2*j:], word&^1^word>>1)
		}
		scale, raised := byteScale(both)
		scales[g] = scale
		splitNibbles(out, &packed, 0, 0)
		iq4Levels.replace(out[:], raised)
	}
}

// iq2KLPairs holds the first of the two weights for which each of IQ2_KL's indices stands, and then the second.
var iq2KLPairs = [2][32]int8{{
	-63, -63, -40, -40, -40, -40, -23, -23, -23, -23, -23, -10, -10, -10, -10, 1,
	1, 1, 1, 1, 13, 13, 13, 13, 13, 28, 28, 28, 28, 28, 47, 47,
}, {
	-23, 13, -63, -10, 13, 47, -40, -23, 1, 13, 28, -63, 1, 13, 47, -23,
	-10, 1, 13, 28, -40, -23, -10, 1, 13, -63, -23, 1, 28, 47, -23, 13,
}}

// The high pairs (2 bytes) and low nibbles (in planes of 4) of 8 scales, stored plus 32; the low nibbles (64 bytes) and
// fifth bits (16 bytes) of 128 indices, in planes of 16.
func unpackIQ2KL(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 86 {
		block := (*[86]byte)(source[86*i:])
		for g := range 8 {
			scales[8*i+g] = float32(inOrder(block[:], 2, g)<<4 | inPlanes(block[2:], 4, 4, g) - 32)
			low, out := (*[16]byte)(block[6+g/2*16:]), (*[32]byte)(codes[256*i+32*g:])
			for j := range 16 {
				index := low[j]>>(g%2*4)&15 | block[70+j]>>g&1<<4
				out[2*j], out[2*j+1] = byte(iq2KLPairs[0][index]), byte(iq2KLPairs[1][index])
			}
		}
	}
}
