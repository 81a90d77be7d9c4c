package formats

// ik_llama.cpp's trellis types (IQ*_KT), in which an index seeds a generator of 8 or 4 codes.

const (
	trellisMultiplier = 0xcbac1fed
	trellisOffset     = 4096 // from an index to its seed
)

// generate fills codes from an index. Each step multiplies the state, and gives the sum of the low six bits of its
// four bytes, less their mean.
func generate(codes []byte, index int) {
	state := uint32(index + trellisOffset)
	for j := range codes {
		state *= trellisMultiplier
		codes[j] = byte(state&0x3f3f3f3f*0x01010101>>24) - 126 // the product adds all bytes up in the top one
	}
}

// For each group, a byte of its four indices' thirteenth bits over a nibble that picks its scale from IQ4's table; the
// low bytes of 32 indices; their next nibbles, in planes of 16.
func unpackIQ1KT(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 56 {
		block, out := (*[56]byte)(source[56*i:]), (*[256]byte)(codes[256*i:])
		for g := range 8 {
			scales[8*i+g] = float32(iq4Values[block[g]&15])
		}
		for j := range 32 {
			top := int(block[j/4]) >> (4 + j%4) & 1
			generate(out[8*j:][:8], top<<12|inPlanes(block[40:], 16, 4, j)<<8|int(block[8+j]))
		}
	}
}

// 8 nibbles, in planes of 4, that pick scales from IQ4's table; 32 indices of 16 bits.
func unpackIQ2KT(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 68 {
		block, out := (*[68]byte)(source[68*i:]), (*[256]byte)(codes[256*i:])
		for g := range 8 {
			scales[8*i+g] = float32(iq4Values[inPlanes(block[:], 4, 4, g)])
		}
		for j := range 32 {
			generate(out[8*j:][:8], int(load16(block[4+2*j:])))
		}
	}
}

// 8 scale nibbles, in planes of 4; 32 indices of 16 bits, which give only magnitudes; 256 signs, in planes of 32.
func unpackIQ3KT(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 100 {
		block, out := (*[100]byte)(source[100*i:]), (*[256]byte)(codes[256*i:])
		for g := range 8 {
			scales[8*i+g] = float32(inPlanes(block[:], 4, 4, g))
		}
		for j := range 32 {
			generate(out[8*j:][:8], int(load16(block[4+2*j:])))
			lanes := load64(out[8*j:])
			flip := (lanes>>7 ^ load64(block[68+j%4*8:])>>(j/4)) & eachLane
			// Negating is inverting and adding 1. The top bits are kept out of the sum, so that no lane carries.
			lanes ^= flip * 0xff
			store64(out[8*j:], (lanes&^signBits+flip)^lanes&signBits)
		}
	}
}

// For each group, a word of the top bit of all its indices, a 7-bit scale stored plus 64, and the next three bits of
// each of its 8 indices; the low bytes of 64 indices; their second nibbles, in planes of 32.
func unpackIQ4KT(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 128 {
		block, out := (*[128]byte)(source[128*i:]), (*[256]byte)(codes[256*i:])
		for g := range 8 {
			word := load32(block[4*g:])
			scales[8*i+g] = float32(int(word>>1&127) - 64)
			for j := 8 * g; j < 8*g+8; j++ {
				high := int(word&1<<3 | word>>(8+j%8*3)&7)
				generate(out[4*j:][:4], high<<12|inPlanes(block[96:], 32, 4, j)<<8|int(block[32+j]))
			}
		}
	}
}
