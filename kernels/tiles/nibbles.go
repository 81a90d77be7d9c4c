package tiles

import (
	"encoding/binary"
	"unsafe"
)

// Nibbles lets a panel hold each code in four bits, as its index among sixteen values. That is for
// weights that come from main memory for a few tokens, where the bytes cost more than the arithmetic.
// A word of such a strip holds eight codes: the first four in its bytes' low halves.
type Nibbles struct {
	values, biased [16]int8 // biased is for the dot product that takes weights plus 128
	indices        [256]byte
}

// foreign marks, in Nibbles.indices, a code that is none of the values.
const foreign = 0x10

// NewNibbles returns the four-bit form of codes that take only these values.
func NewNibbles(values [16]int8) *Nibbles {
	n := &Nibbles{values: values}
	for code := range n.indices {
		n.indices[code] = foreign
	}
	for index, value := range values {
		n.indices[byte(value)], n.biased[index] = byte(index), value^-128
	}
	return n
}

// narrow replaces the first half of a row's codes by the nibbles of all, and reports whether they had any.
func (n *Nibbles) narrow(codes []int8) (fits bool) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(codes))), len(codes))
	var seen uint32
	for at := 0; at < len(bytes); at += 8 {
		c, index := (*[8]byte)(bytes[at:]), &n.indices
		low := uint32(index[c[0]]) | uint32(index[c[1]])<<8 | uint32(index[c[2]])<<16 | uint32(index[c[3]])<<24
		high := uint32(index[c[4]]) | uint32(index[c[5]])<<8 | uint32(index[c[6]])<<16 | uint32(index[c[7]])<<24
		binary.LittleEndian.PutUint32(bytes[at/2:], low|high<<4)
		seen |= low | high
	}
	return seen&(foreign*0x01010101) == 0
}

// widen returns a line of codes from the low (0) or high (1) halves of a line of nibbles.
func (n *Nibbles) widen(line *[StripRows][4]int8, half int) (codes [StripRows][4]int8) {
	for row, word := range line {
		for index, both := range word {
			codes[row][index] = n.values[byte(both)>>(4*half)&15]
		}
	}
	return codes
}
