package formats

// The interleaved forms of the IQ1 to IQ3 types. A run is 32 codes, and the fields of run r are number 4r+row.

// scaleAndSigns splits a run's word in IQ2_XXS_R4 and IQ3_XXS_R4. The lowest bits of its bytes are the scale, and the
// Gray codes of the rest are 32 signs.
func scaleAndSigns(word uint32) (scale float32, signs uint32) {
	signs = word &^ eachByte
	return odd(word&1 | word>>7&2 | word>>14&4 | word>>21&8), signs ^ signs>>1
}

// 4 half scales; 32 words of a scale and signs; 4 index bytes a run.
func unpackIQ2XXSR4(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 8 {
		block := (*[4 * 66]byte)(source[4*66*i:])
		scale := loadHalf(block[2*row:]) / 8
		for r := range 8 {
			own, out := 4*r+row, (*[32]byte)(codes[256*i+32*r:])
			groupScale, signs := scaleAndSigns(load32(block[8+4*own:]))
			scales[8*i+r] = scale * groupScale
			for j, index := range block[136+4*own:][:4] {
				store64(out[8*j:], negate(iq2XXSGrid[index], byte(signs>>(8*j))))
			}
		}
	}
}

// 4 half scales; 4 words a run, each a 9-bit index under 7 bits whose Gray code is 8 signs; a byte of scales a run.
func unpackIQ2XSR4(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 16 {
		block := (*[4 * 74]byte)(source[4*74*i:])
		scale := loadHalf(block[2*row:]) / 8
		for r := range 8 {
			own, out := 4*r+row, (*[32]byte)(codes[256*i+32*r:])
			nibbleScales(scales[16*i+2*r:], block[264+own:][:1], scale)
			for j := range 4 {
				word := load16(block[8+8*own+2*j:])
				signs := byte(word >> 9)
				store64(out[8*j:], negate(iq2XSGrid[word&511], signs^signs<<1))
			}
		}
	}
}

// 4 half scales; then, each for all runs: 4 index bytes, a byte of their high pairs, 4 sign bytes, a byte of scales.
func unpackIQ2SR4(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 16 {
		block := (*[4 * 82]byte)(source[4*82*i:])
		scale := loadHalf(block[2*row:]) / 8
		for r := range 8 {
			own, out := 4*r+row, (*[32]byte)(codes[256*i+32*r:])
			nibbleScales(scales[16*i+2*r:], block[296+own:][:1], scale)
			for j := range 4 {
				index := inOrder(block[136+own:], 2, j)<<8 | int(block[8+4*own+j])
				store64(out[8*j:], negate(iq2SGrid[index], block[168+4*own+j]))
			}
		}
	}
}

// 4 half scales; 32 words of a scale and signs; 8 index bytes a run.
func unpackIQ3XXSR4(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 8 {
		block := (*[4 * 98]byte)(source[4*98*i:])
		scale := loadHalf(block[2*row:]) / 4
		for r := range 8 {
			own, out := 4*r+row, (*[32]byte)(codes[256*i+32*r:])
			groupScale, signs := scaleAndSigns(load32(block[8+4*own:]))
			scales[8*i+r] = scale * groupScale
			indices := (*[8]byte)(block[136+8*own:])
			for j := range 4 {
				lanes := uint64(iq3XXSGrid[indices[2*j]]) | uint64(iq3XXSGrid[indices[2*j+1]])<<32
				store64(out[8*j:], negate(lanes, byte(signs>>(8*j))))
			}
		}
	}
}

// 4 half scales; 32 index bytes a run, with the rows in turn and the quads in the order 0, 4, 1, 5 and so on; a byte of
// ninth bits a run; a word a run, whose byte j has the signs of code j of each quad; 32 scale nibbles, in planes.
func unpackIQ3SR4(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 8 {
		block := (*[4 * 110]byte)(source[4*110*i:])
		scale := loadHalf(block[2*row:])
		for r := range 8 {
			own, out := 4*r+row, (*[32]byte)(codes[256*i+32*r:])
			scales[8*i+r] = scale * odd(uint32(inPlanes(block[424:], 16, 4, own)))
			ninth, signs := uint32(block[264+own]), load32(block[296+4*own:])
			for quad := range 8 {
				low := uint32(block[8+32*r+quad%4*8+quad/4*4+row])
				negative := signs >> quad & eachByte
				store32(out[4*quad:], (iq3SGrid[ninth>>quad&1<<8|low]^negative*0xff)+negative)
			}
		}
	}
}

// Unlike the others, the next two are no mere rearrangements: their blocks are 32 weights, under a row's scale.

// 4×4 index bytes; 4 words, as in IQ1_S.
func unpackIQ1SR4(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range scales {
		block, out := (*[4 * 6]byte)(source[4*6*i:]), (*[32]byte)(codes[32*i:])
		word := uint32(load16(block[16+2*row:]))
		scales[i] = odd(word>>12&7) / 8
		for j := range 4 {
			store64(out[8*j:], iq1Codes(block[4*j+row], word>>(3*j), word>>15))
		}
	}
}

// 4×4 index bytes; 2×4 bytes of nibbles, as in IQ1_M; 4 bytes of two scales, which are not made odd.
func unpackIQ1MR4(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 2 {
		block, out := (*[4 * 7]byte)(source[4*7*i:]), (*[32]byte)(codes[32*i:])
		for g := range 2 {
			scales[2*i+g] = float32(inOrder(block[24+row:], 4, g)) / 8
			both := uint32(block[16+4*g+row])
			store64(out[16*g:], iq1Codes(block[8*g+row], both, both>>3&1))
			store64(out[16*g+8:], iq1Codes(block[8*g+4+row], both>>4, both>>7))
		}
	}
}
