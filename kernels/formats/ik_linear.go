package formats

// ik_llama.cpp's types with evenly spaced codes.

// Half scale; 8 bytes of high pairs; 16 bytes of nibbles. Codes are stored plus 32. Byte j of the pairs belongs to
// codes j, j+16, j+8 and j+24.
func unpackQ6_0(codes []byte, scales, _ []float32, source []byte) {
	for i := range scales {
		block, out := (*[26]byte)(source[26*i:]), (*[32]byte)(codes[32*i:])
		scales[i] = loadHalf(block[:])
		high, front, back := load64(block[2:]), load64(block[10:]), load64(block[18:])
		store64(out[0:], subtract(front&lowNibbles|high&lowPairs<<4, 32))
		store64(out[8:], subtract(back&lowNibbles|high>>4&lowPairs<<4, 32))
		store64(out[16:], subtract(front>>4&lowNibbles|high>>2&lowPairs<<4, 32))
		store64(out[24:], subtract(back>>4&lowNibbles|high>>6&lowPairs<<4, 32))
	}
}

// Signed bytes.
func unpackQ8KV(codes []byte, scales, _ []float32, source []byte) {
	repeat(scales, 1)
	copy(codes, source)
}

// 64 two-bit codes in planes of 16, stored plus 1.
func unpackIQ2BN(codes []byte, scales, _ []float32, source []byte) {
	repeat(scales, 1)
	for i := range len(source) / 16 {
		front, back, out := load64(source[16*i:]), load64(source[16*i+8:]), (*[64]byte)(codes[64*i:])
		for plane := range 4 {
			store64(out[16*plane:], subtract(front>>(2*plane)&lowPairs, 1))
			store64(out[16*plane+8:], subtract(back>>(2*plane)&lowPairs, 1))
		}
	}
}

// lastDigitsFirst holds the five ternary digits of each byte, less 1, from the least significant on. As in TQ1_0, a
// byte is a fraction of 256.
var lastDigitsFirst = func() (table [256][5]byte) {
	for value := range table {
		rest := value
		for digit := 4; digit >= 0; digit-- {
			table[value][digit] = byte(3*rest>>8 - 1)
			rest = 3 * rest & 255
		}
	}
	return table
}()

// For each run of 16 codes, three bytes that hold its first 15; one byte with the last code of all four runs.
func unpackIQ1BN(codes []byte, scales, _ []float32, source []byte) {
	repeat(scales, 1)
	for i := range len(source) / 13 {
		block := (*[13]byte)(source[13*i:])
		for run := range 4 {
			out := (*[16]byte)(codes[64*i+16*run:])
			for j := range 3 {
				*(*[5]byte)(out[5*j:]) = lastDigitsFirst[block[3*run+j]]
			}
			out[15] = lastDigitsFirst[block[12]][run]
		}
	}
}
