package formats

// The K types: blocks of 256 weights, whose groups have small integer scales under one half scale.

// splitPairs writes 256 codes, less offset. Each 32 bytes of packed hold the low two bits of 128 codes,
// as four planes of 32. Bit p of third[j] is the third bit of code 32p+j.
func splitPairs(codes *[256]byte, packed *[64]byte, third *[32]byte, offset uint64) {
	for half := range 2 {
		for j := 0; j < 32; j += 8 {
			low, high := load64(packed[32*half+j:]), load64(third[j:])>>(4*half)
			out := (*[104]byte)(codes[128*half+j:])
			store64(out[0:], subtract(low&lowPairs|high&eachLane<<2, offset))
			store64(out[32:], subtract(low>>2&lowPairs|high>>1&eachLane<<2, offset))
			store64(out[64:], subtract(low>>4&lowPairs|high>>2&eachLane<<2, offset))
			store64(out[96:], subtract(low>>6&lowPairs|high>>3&eachLane<<2, offset))
		}
	}
}

// 16 bytes, each a group's scale (low nibble) and minimum; 64 bytes of planes; half scale; half minimum.
func unpackQ2K(codes []byte, scales, minimums []float32, source []byte) {
	for i := range len(source) / 84 {
		block := (*[84]byte)(source[84*i:])
		scale, minimum := loadHalf(block[80:]), loadHalf(block[82:])
		for g, both := range block[:16] {
			scales[16*i+g], minimums[16*i+g] = scale*float32(both&15), minimum*float32(both>>4)
		}
		splitPairs((*[256]byte)(codes[256*i:]), (*[64]byte)(block[16:]), &[32]byte{}, 0)
	}
}

// 32 bytes of third bits; 64 bytes of planes; the low nibbles (8 bytes) and high pairs (4 bytes) of 16
// scales, stored plus 32; half scale. Codes are stored plus 4.
func unpackQ3K(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 110 {
		block := (*[110]byte)(source[110*i:])
		scale := loadHalf(block[108:])
		low, high := load64(block[96:]), uint64(load32(block[104:]))
		high = high&(lowPairs>>32*0x11) | high>>2<<32 // the pairs of groups 0-7 at bit 0, of 8-15 at bit 4
		scaleLanes(scales[16*i:], subtract(low&lowNibbles|high&lowPairs<<4, 32), scale)
		scaleLanes(scales[16*i+8:], subtract(low>>4&lowNibbles|high&(lowPairs<<4), 32), scale)
		splitPairs((*[256]byte)(codes[256*i:]), (*[64]byte)(block[32:]), (*[32]byte)(block[:]), 4)
	}
}

// scaleLanes writes eight signed lanes, each times scale.
func scaleLanes(destination []float32, lanes uint64, scale float32) {
	for g := range destination[:8] {
		destination[g] = scale * float32(int8(lanes))
		lanes >>= 8
	}
}

// sixBitScales reads the header of Q4_K and Q5_K: half scale; half minimum; the scales of groups 0-3;
// their minimums; the low nibbles of both for groups 4-7, whose top bits lie above those of 0-3.
func sixBitScales(scales, minimums []float32, header *[16]byte) {
	const sixBits, nibbles, tops = 0x3f3f3f3f, 0x0f0f0f0f, 0x30303030
	scale, minimum, rest := uint64(load32(header[4:])), uint64(load32(header[8:])), uint64(load32(header[12:]))
	scaleLanes(scales, scale&sixBits|(rest&nibbles|scale>>2&tops)<<32, loadHalf(header[:]))
	scaleLanes(minimums, minimum&sixBits|(rest>>4&nibbles|minimum>>2&tops)<<32, loadHalf(header[2:]))
}

// splitNibblePlanes writes 256 codes. Each 32 bytes of packed hold the low four bits of 64 codes, as
// two planes of 32. Bit p of fifth[j] is the fifth bit of code 32p+j.
func splitNibblePlanes(codes *[256]byte, packed *[128]byte, fifth *[32]byte) {
	for j := 0; j < 32; j += 8 {
		high := load64(fifth[j:])
		for quarter := range 4 {
			low, out := load64(packed[32*quarter+j:]), (*[40]byte)(codes[64*quarter+j:])
			store64(out[0:], low&lowNibbles|high&eachLane<<4)
			store64(out[32:], low>>4&lowNibbles|high>>1&eachLane<<4)
			high >>= 2
		}
	}
}

// Header; 128 bytes of planes.
func unpackQ4K(codes []byte, scales, minimums []float32, source []byte) {
	for i := range len(source) / 144 {
		block := (*[144]byte)(source[144*i:])
		sixBitScales(scales[8*i:], minimums[8*i:], (*[16]byte)(block[:]))
		splitNibblePlanes((*[256]byte)(codes[256*i:]), (*[128]byte)(block[16:]), &[32]byte{})
	}
}

// Header; 32 bytes of fifth bits; 128 bytes of planes.
func unpackQ5K(codes []byte, scales, minimums []float32, source []byte) {
	for i := range len(source) / 176 {
		block := (*[176]byte)(source[176*i:])
		sixBitScales(scales[8*i:], minimums[8*i:], (*[16]byte)(block[:]))
		splitNibblePlanes((*[256]byte)(codes[256*i:]), (*[128]byte)(block[48:]), (*[32]byte)(block[16:]))
	}
}

// 128 bytes of low nibbles, in planes of 64; 64 bytes of high pairs, in planes of 32; 16 signed scales;
// half scale. Codes are stored plus 32.
func unpackQ6K(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 210 {
		block := (*[210]byte)(source[210*i:])
		scale := loadHalf(block[208:])
		for half := range 2 {
			scaleLanes(scales[16*i+8*half:], load64(block[192+8*half:]), scale)
			for j := 0; j < 32; j += 8 {
				front, back := load64(block[64*half+j:]), load64(block[64*half+32+j:])
				high, out := load64(block[128+32*half+j:]), (*[104]byte)(codes[256*i+128*half+j:])
				store64(out[0:], subtract(front&lowNibbles|high&lowPairs<<4, 32))
				store64(out[32:], subtract(back&lowNibbles|high>>2&lowPairs<<4, 32))
				store64(out[64:], subtract(front>>4&lowNibbles|high>>4&lowPairs<<4, 32))
				store64(out[96:], subtract(back>>4&lowNibbles|high>>6&lowPairs<<4, 32))
			}
		}
	}
}
