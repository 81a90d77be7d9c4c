package formats

import (
	"bytes"
	_ "embed"
	"math/bits"
)

// The IQ1 to IQ3 types store indices into grids, whose entries are runs of 8 or 4 weights.

// gridFile is written by tools/iq_grids.py. The grids are the ggml authors' (MIT licence; see NOTICE).
//
//go:embed iq_grids.bin
var gridFile []byte

var (
	iq1Grid    [2048]uint64 // lanes of 8*value+1, for values of -1, 0 and 1
	iq2XXSGrid [256]uint64
	iq2XSGrid  [512]uint64
	iq2SGrid   [1024]uint64
	iq3XXSGrid [256]uint32
	iq3SGrid   [512]uint32
)

func init() {
	_, data, _ := bytes.Cut(gridFile, []byte("\n"))
	for _, grid := range [][]uint64{iq1Grid[:], iq2XXSGrid[:], iq2XSGrid[:], iq2SGrid[:]} {
		for i := range grid {
			grid[i], data = load64(data), data[8:]
		}
	}
	for _, grid := range [][]uint32{iq3XXSGrid[:], iq3SGrid[:]} {
		for i := range grid {
			grid[i], data = load32(data), data[4:]
		}
	}
	for i, lanes := range iq1Grid {
		iq1Grid[i] = lanes<<3&(0xf8*eachLane) | eachLane
	}
}

// evenSigns completes seven sign bits with an eighth that makes their count even.
var evenSigns = func() (table [128]byte) {
	for seven := range byte(len(table)) {
		table[seven] = seven | byte(bits.OnesCount8(seven))<<7
	}
	return table
}()

// odd is 2n+1, the form of every group scale in these types.
func odd(n uint32) float32 { return float32(int32(2*n + 1)) }

// Half scale; for each group of 32, four index bytes and a word of 4×7 sign bits under a 4-bit scale.
func unpackIQ2XXS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 66 {
		block := (*[66]byte)(source[66*i:])
		scale := loadHalf(block[:]) / 8
		for g := range 8 {
			group, out := (*[8]byte)(block[2+8*g:]), (*[32]byte)(codes[256*i+32*g:])
			word := load32(group[4:])
			for j := range 4 {
				store64(out[8*j:], negate(iq2XXSGrid[group[j]], evenSigns[word&127]))
				word >>= 7
			}
			scales[8*i+g] = scale * odd(word)
		}
	}
}

// nibbleScales writes the odd scales that packed holds two to a byte, low nibble first.
func nibbleScales(scales []float32, packed []byte, scale float32) {
	for j, both := range packed {
		scales[2*j], scales[2*j+1] = scale*odd(uint32(both&15)), scale*odd(uint32(both>>4))
	}
}

// Half scale; 32 words, each a 9-bit index under 7 sign bits; 8 bytes of scales.
func unpackIQ2XS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 74 {
		block, out := (*[74]byte)(source[74*i:]), (*[256]byte)(codes[256*i:])
		nibbleScales(scales[16*i:], block[66:], loadHalf(block[:])/8)
		for j := range 32 {
			word := load16(block[2+2*j:])
			store64(out[8*j:], negate(iq2XSGrid[word&511], evenSigns[word>>9]))
		}
	}
}

// Half scale; 32 index bytes; 32 sign bytes; 8 bytes of the indices' high pairs; 8 bytes of scales.
func unpackIQ2S(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 82 {
		block, out := (*[82]byte)(source[82*i:]), (*[256]byte)(codes[256*i:])
		nibbleScales(scales[16*i:], block[74:], loadHalf(block[:])/8)
		high := load64(block[66:])
		for j := range 32 {
			store64(out[8*j:], negate(iq2SGrid[uint64(block[2+j])|high&3<<8], block[34+j]))
			high >>= 2
		}
	}
}

// Half scale; 64 index bytes; for each group of 32, a word of 4×7 sign bits under a 4-bit scale.
func unpackIQ3XXS(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 98 {
		block := (*[98]byte)(source[98*i:])
		scale := loadHalf(block[:]) / 4
		for g := range 8 {
			indices, word, out := load64(block[2+8*g:]), load32(block[66+4*g:]), (*[32]byte)(codes[256*i+32*g:])
			for j := range 4 {
				lanes := uint64(iq3XXSGrid[byte(indices)]) | uint64(iq3XXSGrid[byte(indices>>8)])<<32
				store64(out[8*j:], negate(lanes, evenSigns[word&127]))
				indices, word = indices>>16, word>>7
			}
			scales[8*i+g] = scale * odd(word)
		}
	}
}

// Half scale; 64 index bytes; their 64 ninth bits; 32 sign bytes; 4 bytes of scales.
func unpackIQ3S(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 110 {
		block, out := (*[110]byte)(source[110*i:]), (*[256]byte)(codes[256*i:])
		nibbleScales(scales[8*i:], block[106:], loadHalf(block[:]))
		ninth := load64(block[66:])
		for j := range 32 {
			front, back := iq3SGrid[uint64(block[2+2*j])|ninth&1<<8], iq3SGrid[uint64(block[3+2*j])|ninth&2<<7]
			store64(out[8*j:], negate(uint64(front)|uint64(back)<<32, block[74+j]))
			ninth >>= 2
		}
	}
}

// iq1Codes returns lanes of 8*value+1, or of 8*value-1 if lower is 1: the IQ1 types shift every value by
// an eighth.
func iq1Codes(low byte, high, lower uint32) uint64 {
	lanes := iq1Grid[uint32(low)|high&7<<8]
	return ((lanes ^ signBits) - uint64(lower)*(2*eachLane)) ^ signBits
}

// Half scale; 32 index bytes; for each group of 32, a word of 4×3 high index bits, a 3-bit scale and the
// direction of the shift.
func unpackIQ1S(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 50 {
		block := (*[50]byte)(source[50*i:])
		scale := loadHalf(block[:]) / 8
		for g := range 8 {
			word, out := uint32(load16(block[34+2*g:])), (*[32]byte)(codes[256*i+32*g:])
			lower := word >> 15
			for j := range 4 {
				store64(out[8*j:], iq1Codes(block[2+4*g+j], word, lower))
				word >>= 3
			}
			scales[8*i+g] = scale * odd(word&7)
		}
	}
}

// 32 index bytes; 32 nibbles of 3 high index bits and the direction of the shift; four words of 4×3 scale
// bits, whose top nibbles together are the half scale.
func unpackIQ1M(codes []byte, scales, _ []float32, source []byte) {
	for i := range len(source) / 56 {
		block, out := (*[56]byte)(source[56*i:]), (*[256]byte)(codes[256*i:])
		words := load64(block[48:])
		scale := fromHalf(uint16(words>>12&0xf|words>>24&0xf0|words>>36&0xf00|words>>48&0xf000)) / 8
		for g := range 16 {
			scales[16*i+g] = scale * odd(uint32(words>>(g/4*16+g%4*3))&7)
			both := uint32(block[32+g])
			store64(out[16*g:], iq1Codes(block[2*g], both, both>>3&1))
			store64(out[16*g+8:], iq1Codes(block[2*g+1], both>>4, both>>7))
		}
	}
}
