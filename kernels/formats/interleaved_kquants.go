package formats

// The interleaved forms of the K, IQ*_K and IQ*_KS types. A run is 32 codes. Small fields are in planes, and are
// counted through all rows: that of a group g is number 4g+row.

// sixBitField joins one of 64 scales, stored plus 32, from the high pairs (16 bytes) and the low nibbles that follow.
func sixBitField(fields []byte, index int) float32 {
	return float32(inPlanes(fields, 16, 2, index)<<4 | inPlanes(fields[16:], 32, 4, index) - 32)
}

// 4 half scales; 4 half minimums; 64 bytes, each a group's scale (low nibble) and minimum; 2 lines of pairs a run.
func unpackQ2KR4(codes []byte, scales, minimums []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 16 {
		block := (*[4 * 84]byte)(source[4*84*i:])
		scale, minimum := loadHalf(block[2*row:]), loadHalf(block[8+2*row:])
		for g := range 16 {
			both := block[16+4*g+row]
			scales[16*i+g], minimums[16*i+g] = scale*float32(both&15), minimum*float32(both>>4)
		}
		for r := range 8 {
			run.setPairs(block[80+32*r:], row)
			run.store(codes[256*i+32*r:], 0)
		}
	}
}

// 4 half scales; 48 bytes of six-bit scales; a line of third bits a run; 2 lines of pairs a run. Codes are stored
// plus 4.
func unpackQ3KR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 16 {
		block := (*[4 * 110]byte)(source[4*110*i:])
		scale := loadHalf(block[2*row:])
		for g := range 16 {
			scales[16*i+g] = scale * sixBitField(block[8:], 4*g+row)
		}
		for r := range 8 {
			run.setPairs(block[184+32*r:], row)
			run.addBits(block[56+16*r:], row, &bitsInOrder, 2)
			run.store(codes[256*i+32*r:], 4)
		}
	}
}

// wideSixBitScales reads the header of Q4_K_R4 and Q5_K_R4: 4 half scales; 4 half minimums; 32 nibbles, each the high
// pairs of a group's scale and minimum; 32 bytes, each their low nibbles.
func wideSixBitScales(scales, minimums []float32, header *[64]byte, row int) {
	scale, minimum := loadHalf(header[2*row:]), loadHalf(header[8+2*row:])
	for g := range 8 {
		high, low := inPlanes(header[16:], 16, 4, 4*g+row), int(header[32+4*g+row])
		scales[g] = scale * float32(high&3<<4|low&15)
		minimums[g] = minimum * float32(high>>2<<4|low>>4)
	}
}

// Header; 4 lines of nibbles a run.
func unpackQ4KR4(codes []byte, scales, minimums []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 8 {
		block := (*[4 * 144]byte)(source[4*144*i:])
		wideSixBitScales(scales[8*i:], minimums[8*i:], (*[64]byte)(block[:]), row)
		for r := range 8 {
			run.setNibbles(block[64+64*r:], row)
			run.store(codes[256*i+32*r:], 0)
		}
	}
}

// Header; a line of fifth bits a run; 4 lines of nibbles a run.
func unpackQ5KR4(codes []byte, scales, minimums []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 8 {
		block := (*[4 * 176]byte)(source[4*176*i:])
		wideSixBitScales(scales[8*i:], minimums[8*i:], (*[64]byte)(block[:]), row)
		for r := range 8 {
			run.setNibbles(block[192+64*r:], row)
			run.addBits(block[64+16*r:], row, &bitsOfQ5K, 4)
			run.store(codes[256*i+32*r:], 0)
		}
	}
}

// 4 half scales; 64 signed scales; 2 lines of high pairs a run, each with its middle quads swapped; 4 lines of nibbles
// a run. Codes are stored plus 32.
func unpackQ6KR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run, high quads
	for i := range len(scales) / 16 {
		block := (*[4 * 210]byte)(source[4*210*i:])
		scale := loadHalf(block[2*row:])
		for g := range 16 {
			scales[16*i+g] = scale * float32(int8(block[8+4*g+row]))
		}
		for r := range 8 {
			high.setPairs(block[72+32*r:], row)
			high[1], high[2], high[5], high[6] = high[2], high[1], high[6], high[5]
			run.setNibbles(block[328+64*r:], row)
			run.addHighPairs(&high)
			run.store(codes[256*i+32*r:], 32)
		}
	}
}

// 8 half scales; 48 bytes of six-bit scales; 32 lines, in which a word's low nibbles are a quad and its high ones the
// next.
func unpackIQ4XSR8(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 8 {
		block := (*[8 * 136]byte)(source[8*136*i:])
		scale := loadHalf(block[2*row:])
		for g := range 8 {
			scales[8*i+g] = scale * sixBitField(block[16:], 8*g+row)
		}
		for line := range 32 {
			lookUp(codes[256*i+8*line:], block[64+32*line+4*row:][:4], &iq4Pairs)
		}
	}
}

// replaceWide turns the indices of one row's block of an IQ*_K type into levels, given all 64 raising bits.
func (l *levels) replaceWide(indices, raisingBits []byte, row int) {
	for g := range 16 {
		l.replace(indices[16*g:][:16], inPlanes(raisingBits, 8, 1, 4*g+row))
	}
}

// 4 half scales; 64 raising bits; 64 scale nibbles, stored plus 8; 2 lines of pairs a run.
func unpackIQ2KR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 16 {
		block := (*[4 * 76]byte)(source[4*76*i:])
		scale := loadHalf(block[2*row:])
		for g := range 16 {
			scales[16*i+g] = scale * float32(inPlanes(block[16:], 32, 4, 4*g+row)-8)
		}
		for r := range 8 {
			run.setPairs(block[48+32*r:], row)
			run.store(codes[256*i+32*r:], 0)
		}
		iq2Levels.replaceWide(codes[256*i:], block[8:], row)
	}
}

// 4 half scales; 64 raising bits; the signs (8 bytes) and nibbles (32 bytes) of 64 odd scales; 2 lines of pairs a run;
// a line of third bits a run.
func unpackIQ3KR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 16 {
		block := (*[4 * 110]byte)(source[4*110*i:])
		scale := loadHalf(block[2*row:])
		for g := range 16 {
			index := 4*g + row
			scales[16*i+g] = scale * signedOdd(inPlanes(block[24:], 32, 4, index), inPlanes(block[16:], 8, 1, index))
		}
		for r := range 8 {
			run.setPairs(block[56+32*r:], row)
			run.addBits(block[312+16*r:], row, &bitsInOrder, 2)
			run.store(codes[256*i+32*r:], 0)
		}
		iq3Levels.replaceWide(codes[256*i:], block[8:], row)
	}
}

// 4 half scales; 64 raising bits; 48 bytes of six-bit scales; 4 lines of nibbles a run.
func unpackIQ4KR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 16 {
		block := (*[4 * 144]byte)(source[4*144*i:])
		scale := loadHalf(block[2*row:])
		for g := range 16 {
			scales[16*i+g] = scale * sixBitField(block[16:], 4*g+row)
		}
		for r := range 8 {
			run.setNibbles(block[64+64*r:], row)
			run.store(codes[256*i+32*r:], 0)
		}
		iq4Levels.replaceWide(codes[256*i:], block[8:], row)
	}
}

// The fields of IQ4_K_R4; a line of fifth bits a run.
func unpackIQ5KR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 16 {
		block := (*[4 * 176]byte)(source[4*176*i:])
		scale := loadHalf(block[2*row:])
		for g := range 16 {
			scales[16*i+g] = scale * sixBitField(block[16:], 4*g+row)
		}
		for r := range 8 {
			run.setNibbles(block[64+64*r:], row)
			run.addBits(block[576+16*r:], row, &bitsOfIQ5, 4)
			run.store(codes[256*i+32*r:], 0)
		}
		iq5Levels.replaceWide(codes[256*i:], block[8:], row)
	}
}

// 32 scale bytes; 4 lines of nibbles a run.
func unpackIQ4KSR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 8 {
		block := (*[4 * 136]byte)(source[4*136*i:])
		for g := range 8 {
			out := codes[256*i+32*g:][:32]
			scale, raised := byteScale(block[4*g+row])
			scales[8*i+g] = scale
			run.setNibbles(block[32+64*g:], row)
			run.store(out, 0)
			iq4Levels.replace(out, raised)
		}
	}
}

// The fields of IQ4_KS_R4; a line of fifth bits a run.
func unpackIQ5KSR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range len(scales) / 8 {
		block := (*[4 * 168]byte)(source[4*168*i:])
		for g := range 8 {
			out := codes[256*i+32*g:][:32]
			scale, raised := byteScale(block[4*g+row])
			scales[8*i+g] = scale
			run.setNibbles(block[32+64*g:], row)
			run.addBits(block[544+16*g:], row, &bitsOfIQ5, 4)
			run.store(out, 0)
			iq5Levels.replace(out, raised)
		}
	}
}
