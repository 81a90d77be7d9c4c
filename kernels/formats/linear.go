package formats

// The types with one scale a block and evenly spaced codes. Here and in the other decoders, a comment
// lists a block's fields in order, and "half" is an IEEE half-precision number.

// Half scale; 32 signed bytes.
func unpackQ8_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range scales {
		block := (*[34]byte)(source[34*i:])
		scales[i] = loadHalf(block[:])
		*(*[32]byte)(codes[32*i:]) = [32]byte(block[2:])
	}
}

// splitNibbles writes 32 codes, less offset. Byte j of packed holds the low four bits of codes j and
// j+16, and bit j of fifth is the fifth bit of code j.
func splitNibbles(codes *[32]byte, packed *[16]byte, fifth uint32, offset uint64) {
	front, back := load64(packed[:]), load64(packed[8:])
	store64(codes[0:], subtract(front&lowNibbles|spread[byte(fifth)]<<4, offset))
	store64(codes[8:], subtract(back&lowNibbles|spread[byte(fifth>>8)]<<4, offset))
	store64(codes[16:], subtract(front>>4&lowNibbles|spread[byte(fifth>>16)]<<4, offset))
	store64(codes[24:], subtract(back>>4&lowNibbles|spread[byte(fifth>>24)]<<4, offset))
}

// Half scale; 16 bytes of nibbles, stored plus 8.
func unpackQ4_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range scales {
		block := (*[18]byte)(source[18*i:])
		scales[i] = loadHalf(block[:])
		splitNibbles((*[32]byte)(codes[32*i:]), (*[16]byte)(block[2:]), 0, 8)
	}
}

// Half scale; a half that is added; 16 bytes of nibbles.
func unpackQ4_1(codes []byte, scales, minimums []float32, source []byte) {
	for i := range scales {
		block := (*[20]byte)(source[20*i:])
		scales[i], minimums[i] = loadHalf(block[:]), -loadHalf(block[2:])
		splitNibbles((*[32]byte)(codes[32*i:]), (*[16]byte)(block[4:]), 0, 0)
	}
}

// Half scale; 32 fifth bits; 16 bytes of nibbles. Codes are stored plus 16.
func unpackQ5_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range scales {
		block := (*[22]byte)(source[22*i:])
		scales[i] = loadHalf(block[:])
		splitNibbles((*[32]byte)(codes[32*i:]), (*[16]byte)(block[6:]), load32(block[2:]), 16)
	}
}

// Half scale; a half that is added; 32 fifth bits; 16 bytes of nibbles.
func unpackQ5_1(codes []byte, scales, minimums []float32, source []byte) {
	for i := range scales {
		block := (*[24]byte)(source[24*i:])
		scales[i], minimums[i] = loadHalf(block[:]), -loadHalf(block[2:])
		splitNibbles((*[32]byte)(codes[32*i:]), (*[16]byte)(block[8:]), load32(block[4:]), 0)
	}
}

// Half scale; 64 two-bit codes in order, stored plus 1.
func unpackQ2_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 18 {
		block, out := (*[18]byte)(source[18*i:]), (*[64]byte)(codes[64*i:])
		repeat(scales[2*i:2*i+2], loadHalf(block[:]))
		for j := range 8 {
			// Each step halves the fields and moves the upper ones away, until each has its own lane.
			lanes := uint64(load16(block[2+2*j:]))
			lanes = (lanes | lanes<<24) & 0x000000ff000000ff
			lanes = (lanes | lanes<<12) & 0x000f000f000f000f
			store64(out[8*j:], subtract((lanes|lanes<<6)&lowPairs, 1))
		}
	}
}

// Half scale; 128 bits, set for +1 and clear for -1.
func unpackQ1_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 18 {
		block, out := (*[18]byte)(source[18*i:]), (*[128]byte)(codes[128*i:])
		repeat(scales[4*i:4*i+4], loadHalf(block[:]))
		for j := range 16 {
			store64(out[8*j:], negate(eachLane, ^block[2+j]))
		}
	}
}

// 64 bytes of two-bit planes, stored plus 1; half scale.
func unpackTQ2_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 66 {
		block := (*[66]byte)(source[66*i:])
		repeat(scales[8*i:8*i+8], loadHalf(block[64:]))
		splitPairs((*[256]byte)(codes[256*i:]), (*[64]byte)(block[:]), &[32]byte{}, 1)
	}
}

// Runs of 32, 16 and 4 bytes that hold 5, 5 and 4 ternary digits each; half scale.
func unpackTQ1_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 54 {
		block, out := (*[54]byte)(source[54*i:]), (*[256]byte)(codes[256*i:])
		repeat(scales[8*i:8*i+8], loadHalf(block[52:]))
		splitDigits(out[:160], block[:32])
		splitDigits(out[160:240], block[32:48])
		splitDigits(out[240:], block[48:52])
	}
}

// splitDigits writes the first ternary digit of every byte, less 1, then the second, and so on. A byte
// is a fraction of 256, so tripling it pushes out its next digit.
func splitDigits(codes, packed []byte) {
	const evenLanes = 0x00ff00ff
	for j := 0; j < len(packed); j += 4 {
		even := uint64(load32(packed[j:]))
		odd := even >> 8
		for at := j; at < len(codes); at += len(packed) {
			even, odd = even&evenLanes*3, odd&evenLanes*3
			store32(codes[at:], uint32(subtract(even>>8&evenLanes|odd&^evenLanes, 1)))
		}
	}
}
