package main

import "fmt"

// The instructions that only ik_llama.cpp's IQ*_K and IQ*_KS types need.
var (
	addBytes  = binary("add", "16b", 0x4e208400)
	mulBytes  = binary("mul", "16b", 0x4e209c00)
	ushlBytes = binary("ushl", "16b", 0x6e204400)
)

func dupByte(d, n vector, lane int) {
	word(0x4e010400|uint32(lane)<<17, fmt.Sprintf("dup v%d.16b, v%d.b[%d]", d, n, lane), d, n)
}

func bytesOf(value func(lane int) int) (c constant) {
	for lane := range 16 {
		c[lane/4] |= uint32(byte(value(lane))) << (lane % 4 * 8)
	}
	return c
}

// bitField says where some bits of each of 16 things lie in a block. A thing is a group for a field of the header, and
// otherwise 16 indices, whose bits are in 16 consecutive bytes.
type bitField struct {
	width int
	place func(thing int) (offset, shift int)
}

// inOrder is fields that fill each byte from its lowest bits up.
func inOrder(start, width int) bitField {
	return bitField{width, func(g int) (int, int) { return start + g*width/8, g * width % 8 }}
}

// inPlanes is indices' bits in planes of size bytes.
func inPlanes(start, size, width int) bitField {
	return bitField{width, func(thing int) (int, int) {
		plane, perByte := 16*thing/size, 8/width
		return start + plane/perByte*size + 16*thing%size, plane % perByte * width
	}}
}

// levelType describes a type whose indices pick from a table, which one bit for each group raises.
type levelType struct {
	name          string
	bytes, groups int // of a block; with 16 groups it starts with a half scale, and with 8 the row has one
	table         string
	raise         byte
	raised        bitField
	scales        func(u unpacker) vector // signed bytes
	low, high     bitField                // of the indices; high may be absent
}

// header returns a field of the block's first 16 bytes, a group to a byte.
func (u unpacker) header(f bitField) vector {
	fields := loaded(u.source, 0, 1)[0]
	scoped(func() {
		tbl(fields, fields, bytesOf(func(g int) int { offset, _ := f.place(g); return offset }).load())
		ushlBytes(fields, fields, bytesOf(func(g int) int { _, shift := f.place(g); return -shift }).load())
		and(fields, fields, eachByte(1<<f.width-1).load())
	})
	return fields
}

// offsetScales reads scales that are stored plus an offset, as a nibble and perhaps some bits above it.
func offsetScales(offset byte, low bitField, high ...bitField) func(unpacker) vector {
	return func(u unpacker) vector {
		scales := u.header(low)
		for _, field := range high {
			bits := u.header(field)
			shlBytes(bits, bits, 4)
			addBytes(scales, scales, bits)
		}
		subBytes(scales, scales, eachByte(offset).load())
		return scales
	}
}

// signedOddScales reads those of IQ3_K: (2n + 1)(1 - 2·sign).
func signedOddScales(u unpacker) vector {
	scales, signs, one := u.header(inOrder(6, 4)), u.header(inOrder(4, 1)), eachByte(1).load()
	addBytes(scales, scales, scales)
	addBytes(scales, scales, one)
	addBytes(signs, signs, signs)
	subBytes(signs, one, signs)
	mulBytes(scales, scales, signs)
	return scales
}

// byteScales reads those of IQ4_KS and IQ5_KS.
func byteScales(u unpacker) vector {
	scales := loaded(u.source, 0, 1)[0]
	and(scales, scales, eachByte(254).load())
	subBytes(scales, scales, eachByte(127).load())
	return scales
}

func levelUnpackers() {
	sixBits := offsetScales(32, inOrder(8, 4), inOrder(4, 2))
	wholeBytes := func(u unpacker) vector { return loaded(u.source, 4, 1)[0] }
	iq2KS := offsetScales(16, inOrder(2, 4), inOrder(1, 1))
	iq3KS := offsetScales(16, bitField{4, func(g int) (int, int) { return 2 + g%4, g / 4 * 4 }}, inOrder(0, 1))
	lowestBits, none := bitField{1, func(g int) (int, int) { return g, 0 }}, bitField{}
	for _, t := range []levelType{
		{"IQ2K", 76, 16, "iq2Levels", 5, inOrder(2, 1), offsetScales(8, inOrder(4, 4)), inPlanes(12, 32, 2), none},
		{"IQ3K", 110, 16, "iq3Levels", 4, inOrder(2, 1), signedOddScales, inPlanes(14, 32, 2), inPlanes(78, 32, 1)},
		{"IQ4K", 144, 16, "iq4Levels", 4, inOrder(2, 1), sixBits, inPlanes(16, 16, 4), none},
		{"IQ5K", 176, 16, "iq5Levels", 2, inOrder(2, 1), sixBits, inPlanes(16, 32, 4), inPlanes(144, 32, 1)},
		{"IQ6K", 212, 16, "iq6Levels", 1, inOrder(2, 1), wholeBytes, inPlanes(20, 32, 4), inPlanes(148, 32, 2)},
		{"IQ2KS", 70, 8, "iq2Levels", 5, inOrder(0, 1), iq2KS, inPlanes(6, 32, 2), none},
		{"IQ3KS", 102, 8, "iq3Levels", 4, inOrder(1, 1), iq3KS, inPlanes(6, 32, 2), inPlanes(70, 32, 1)},
		{"IQ4KS", 136, 8, "iq4Levels", 4, lowestBits, byteScales, inPlanes(8, 16, 4), none},
		{"IQ5KS", 168, 8, "iq5Levels", 2, lowestBits, byteScales, inPlanes(8, 32, 4), inPlanes(136, 32, 1)},
	} {
		t.write()
	}
}

func (t levelType) write() {
	u, address := newUnpacker(t.name), newScalar()
	emit("MOVD $·%s(SB), %s", t.table, address)
	table := loaded(address, 0, max(1<<(t.low.width+t.high.width)/16, 1))
	lowMask, highMask := eachByte(1<<t.low.width-1).load(), eachByte((1<<t.high.width-1)<<t.low.width).load()
	u.blocks(t.bytes, 256, t.groups, func() {
		scoped(func() { t.putScales(u) })
		raises := u.header(t.raised)
		mulBytes(raises, raises, eachByte(t.raise).load())
		for thing := range 16 {
			scoped(func() {
				codes, raise := u.movedBits(t.low, thing, 0), newVector()
				and(codes, codes, lowMask)
				if t.high.width > 0 {
					bit(codes, u.movedBits(t.high, thing, t.low.width), highMask)
				}
				tblWide(codes, table, codes)
				dupByte(raise, raises, thing*t.groups/16)
				addBytes(codes, codes, raise)
				store(u.codes, 16*thing, codes)
			})
		}
	})
}

func (t levelType) putScales(u unpacker) {
	scales := t.scales(u)
	if t.groups == 16 {
		store(u.scales, 0, scaleBytes(scales, u.half(0))...)
		return
	}
	int8To16[0](scales, scales)
	words := int16To32.of(scales)
	for _, register := range words {
		scvtf(register, register)
	}
	store(u.scales, 0, words...)
}

// movedBits returns a field of 16 indices at a position, with rubbish in the other bits.
func (u unpacker) movedBits(f bitField, thing, position int) vector {
	offset, shift := f.place(thing)
	bits := loaded(u.source, offset, 1)[0]
	switch {
	case shift > position:
		ushrBytes(bits, bits, shift-position)
	case shift < position:
		shlBytes(bits, bits, position-shift)
	}
	return bits
}
