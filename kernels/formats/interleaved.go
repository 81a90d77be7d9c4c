package formats

import "math"

// The interleaved types whose blocks have a single scale, and what all interleaved types share.
//
// A wide block holds the same block of each of a bundle's rows. It starts with their scales, row after row. Its codes
// lie in lines, which have a 32-bit word for each row. Its other fields also take the rows in turn.

const eachByte = 0x01010101

// quads is 32 codes, four to a word.
type quads [8]uint32

// The bit of a row's word from which each quad takes its highest bits.
var (
	bitsInOrder = [8]uint8{0, 1, 2, 3, 4, 5, 6, 7}
	bitsOfQ5_0  = [8]uint8{0, 2, 4, 6, 1, 3, 5, 7}
	bitsOfQ5K   = [8]uint8{0, 2, 1, 3, 4, 6, 5, 7}
	bitsOfIQ5   = [8]uint8{0, 4, 1, 5, 2, 6, 3, 7}
)

// setNibbles reads four lines of four rows. They hold the quads 0 and 2, 4 and 6, 1 and 3, and 5 and 7.
func (q *quads) setNibbles(lines []byte, row int) {
	own := (*[52]byte)(lines[4*row:])
	a, b, c, d := load32(own[:]), load32(own[16:]), load32(own[32:]), load32(own[48:])
	const low = 15 * eachByte
	q[0], q[2], q[4], q[6] = a&low, a>>4&low, b&low, b>>4&low
	q[1], q[3], q[5], q[7] = c&low, c>>4&low, d&low, d>>4&low
}

// setPairs reads two lines of four rows. Each holds four quads of two-bit codes.
func (q *quads) setPairs(lines []byte, row int) {
	a, b := load32(lines[4*row:]), load32(lines[16+4*row:])
	const low = 3 * eachByte
	q[0], q[1], q[2], q[3] = a&low, a>>2&low, a>>4&low, a>>6&low
	q[4], q[5], q[6], q[7] = b&low, b>>2&low, b>>4&low, b>>6&low
}

// addBits reads a line with one more bit of each code, which it puts at a position.
func (q *quads) addBits(line []byte, row int, order *[8]uint8, position uint) {
	word := load32(line[4*row:])
	for j := range q {
		q[j] |= word >> (order[j] & 7) & eachByte << (position & 7)
	}
}

// addHighPairs puts two more bits above each nibble.
func (q *quads) addHighPairs(pairs *quads) {
	for j := range q {
		q[j] |= pairs[j] << 4
	}
}

// store writes the codes, less offset.
func (q *quads) store(codes []byte, offset uint64) {
	out := (*[32]byte)(codes)
	store64(out[0:], subtract(uint64(q[0])|uint64(q[1])<<32, offset))
	store64(out[8:], subtract(uint64(q[2])|uint64(q[3])<<32, offset))
	store64(out[16:], subtract(uint64(q[4])|uint64(q[5])<<32, offset))
	store64(out[24:], subtract(uint64(q[6])|uint64(q[7])<<32, offset))
}

// gather fills destination with one row's words, from lines of so many rows.
func gather(destination, lines []byte, rows, row int) {
	for j := 0; j < len(destination); j += 4 {
		*(*[4]byte)(destination[j:]) = [4]byte(lines[rows*j+4*row:])
	}
}

// 8 half scales; 8 lines of signed bytes.
func unpackQ8_0R8(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range scales {
		block := (*[8 * 34]byte)(source[8*34*i:])
		scales[i] = loadHalf(block[2*row:])
		gather(codes[32*i:][:32], block[16:], 8, row)
	}
}

// 4 half scales; 2 lines of high pairs; 4 lines of nibbles. Codes are stored plus 32.
func unpackQ6_0R4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run, high quads
	for i := range scales {
		block := (*[4 * 26]byte)(source[4*26*i:])
		scales[i] = loadHalf(block[2*row:])
		high.setPairs(block[8:], row)
		run.setNibbles(block[40:], row)
		run.addHighPairs(&high)
		run.store(codes[32*i:], 32)
	}
}

// 4 half scales; a line of fifth bits; 4 lines of nibbles. Codes are stored plus 16.
func unpackQ5_0R4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range scales {
		block := (*[4 * 22]byte)(source[4*22*i:])
		scales[i] = loadHalf(block[2*row:])
		run.setNibbles(block[24:], row)
		run.addBits(block[8:], row, &bitsOfQ5_0, 4)
		run.store(codes[32*i:], 16)
	}
}

// 8 half scales; 4 lines with the nibbles of Q4_0.
func unpackQ4_0R8(codes []byte, scales, _ []float32, source []byte, row int) {
	var packed [16]byte
	for i := range scales {
		block := (*[8 * 18]byte)(source[8*18*i:])
		scales[i] = loadHalf(block[2*row:])
		gather(packed[:], block[16:], 8, row)
		splitNibbles((*[32]byte)(codes[32*i:]), &packed, 0, 8)
	}
}

// 4 half scales; 4 lines of nibbles.
func unpackIQ4NLR4(codes []byte, scales, _ []float32, source []byte, row int) {
	var run quads
	for i := range scales {
		block := (*[4 * 18]byte)(source[4*18*i:])
		scales[i] = loadHalf(block[2*row:])
		run.setNibbles(block[8:], row)
		run.store(codes[32*i:], 0)
	}
	iq4Levels.replace(codes, 0)
}

// 8 exponent bytes; 4 lines with the nibbles of MXFP4.
func unpackMXFP4R8(codes []byte, scales, _ []float32, source []byte, row int) {
	var packed [16]byte
	for i := range scales {
		block := (*[8 * 17]byte)(source[8*17*i:])
		scales[i] = mxfp4Scales[block[row]]
		gather(packed[:], block[8:], 8, row)
		lookUp(codes[32*i:], packed[:], &fp4Pairs)
	}
}

// 8 half scales; 64 lines of signed bytes.
func unpackQ8KR8(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 8 {
		block := (*[8 * 258]byte)(source[8*258*i:])
		repeat(scales[8*i:][:8], loadHalf(block[2*row:]))
		gather(codes[256*i:][:256], block[16:], 8, row)
	}
}

// 16 half scales; 64 lines of bytes, stored plus 128.
func unpackQ8KR16(codes []byte, scales, _ []float32, source []byte, row int) {
	for i := range len(scales) / 8 {
		block := (*[16 * 258]byte)(source[16*258*i:])
		repeat(scales[8*i:][:8], loadHalf(block[2*row:]))
		gather(codes[256*i:][:256], block[32:], 16, row)
	}
	for j := 0; j < len(codes); j += 8 {
		store64(codes[j:], load64(codes[j:])^signBits)
	}
}

// Lines of signed bytes.
func unpackQ8KVR8(codes []byte, scales, _ []float32, source []byte, row int) {
	repeat(scales, 1)
	gather(codes, source, 8, row)
}

// 4 lines of pairs, stored plus 1.
func unpackIQ2BNR4(codes []byte, scales, _ []float32, source []byte, row int) {
	repeat(scales, 1)
	var run quads
	for g := range scales {
		run.setPairs(source[32*g:], row)
		run.store(codes[32*g:], 1)
	}
}

// Lines of 16 rows, with two weights in a word.
func decodeBF16R16(destination []float32, source []byte, row int) {
	for j := range len(destination) / 2 {
		both := load32(source[64*j+4*row:])
		destination[2*j] = math.Float32frombits(both << 16)
		destination[2*j+1] = math.Float32frombits(both &^ 0xffff)
	}
}
