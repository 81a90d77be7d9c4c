package main

// unpacker writes a twin of one of kernels/formats' unpack functions, whose comments give the
// layouts of the blocks. No load reaches past the end of a block.
type unpacker struct {
	codes, scales, minimums, source scalar
	lowNibble                       vector
}

func newUnpacker(name string) unpacker {
	function("unpack"+name, "(codes []byte, scales, minimums []float32, source []byte)", "equals unpack"+name+".")
	useConstants()
	return unpacker{
		argument("codes_base"), argument("scales_base"), argument("minimums_base"), argument("source_base"),
		eachByte(0x0f).load(),
	}
}

// blocks ends the routine with a loop over blocks of a size, with so many weights and scales.
func (u unpacker) blocks(bytes, weights, groups int, body func()) {
	countDown("block", argument("source_len"), bytes, func() {
		body()
		advance(bytes, u.source)
		advance(weights, u.codes)
		advance(4*groups, u.scales, u.minimums)
	})
	emit("RET")
}

// field reads an unsigned number of the block with MOVHU or MOVWU.
func (u unpacker) field(move string, offset int) scalar {
	register := newScalar()
	emit("%s %d(%s), %s", move, offset, u.source, register)
	return register
}

// half returns a half-precision field as float32, in the first lane.
func (u unpacker) half(offset int) vector {
	register := newVector()
	emit("FMOVS %s, F%d", u.field("MOVHU", offset), register)
	halfToSingle[0](register, register)
	return register
}

// copyScale stores the scale of a block that has only one, at its start.
func (u unpacker) copyScale() { emit("FMOVS F%d, (%s)", u.half(0), u.scales) }

// nibbles returns the low nibbles of count registers of the block, and then their high nibbles.
func (u unpacker) nibbles(offset, count int) []vector {
	low, high := loaded(u.source, offset, count), newVectors(count)
	for index, packed := range low {
		ushrBytes(high[index], packed, 4)
		and(packed, packed, u.lowNibble)
	}
	return append(low, high...)
}

// insertAbove copies the bits of source that start at a position to bit 4 and up of codes, under a mask.
func insertAbove(codes, source vector, position int, mask vector) {
	scoped(func() {
		moved := newVector()
		switch {
		case position < 4:
			shlBytes(moved, source, 4-position)
		case position > 4:
			ushrBytes(moved, source, position-4)
		default:
			moved = source
		}
		bit(codes, moved, mask)
	})
}

func unpackQ8_0() {
	u := newUnpacker("Q8_0")
	u.blocks(34, 32, 1, func() {
		u.copyScale()
		store(u.codes, 0, loaded(u.source, 2, 2)...)
	})
}

func unpackQ4_0() {
	u := newUnpacker("Q4_0")
	offset := eachByte(8).load()
	u.blocks(18, 32, 1, func() {
		u.copyScale()
		codes := u.nibbles(2, 1)
		for _, code := range codes {
			subBytes(code, code, offset)
		}
		store(u.codes, 0, codes...)
	})
}

// iq4Values loads the table of that name from the Go package.
func iq4Values() vector {
	address := newScalar()
	emit("MOVD $·iq4Values(SB), %s", address)
	return loaded(address, 0, 1)[0]
}

// lookUp stores a group's 32 codes, from 16 bytes of nibbles that index table.
func (u unpacker) lookUp(group, offset int, table vector) {
	codes := u.nibbles(offset, 1)
	for _, code := range codes {
		tbl(code, table, code)
	}
	store(u.codes, 32*group, codes...)
}

func unpackIQ4NL() {
	u := newUnpacker("IQ4NL")
	table := iq4Values()
	u.blocks(18, 32, 1, func() {
		u.copyScale()
		u.lookUp(0, 2, table)
	})
}

func unpackIQ4XS() {
	u := newUnpacker("IQ4XS")
	table, nibble, pair, offset := iq4Values(), eachWord(0x0f).load(), eachWord(0x30).load(), eachWord(32).load()
	// shifts(first, step) moves lane i left by first + i·step bits.
	shifts := func(first, step int32) vector {
		return constant{uint32(first), uint32(first + step), uint32(first + 2*step), uint32(first + 3*step)}.load()
	}
	lowShifts, highShifts := []vector{shifts(0, -4), shifts(-16, -4)}, []vector{shifts(4, -2), shifts(-4, -2)}
	u.blocks(136, 256, 8, func() {
		low, high, moved, scales := newVector(), newVector(), newVector(), newVectors(2)
		emit("VDUP %s, V%d.S4", u.field("MOVHU", 2), high)
		emit("VDUP %s, V%d.S4", u.field("MOVWU", 4), low)
		for index, scale := range scales {
			ushl(scale, low, lowShifts[index])
			and(scale, scale, nibble)
			ushl(moved, high, highShifts[index])
			bit(scale, moved, pair)
			sub(scale, scale, offset)
		}
		store(u.scales, 0, scaleWords(scales, u.half(0))...)
		for group := range 8 {
			scoped(func() { u.lookUp(group, 8+16*group, table) })
		}
	})
}

// sixBitScales stores the scales and minimums of Q4_K and Q5_K.
func (u unpacker) sixBitScales() {
	rest := u.field("MOVWU", 12)
	for index, destination := range []scalar{u.scales, u.minimums} {
		first, last, tops, bytes := u.field("MOVWU", 4+4*index), newScalar(), newScalar(), newVector()
		emit("ANDW $0xc0c0c0c0, %s, %s", first, tops)
		emit("ANDW $0x3f3f3f3f, %s", first)
		if index > 0 {
			emit("LSRW $4, %s", rest)
		}
		emit("ANDW $0x0f0f0f0f, %s, %s", rest, last)
		emit("ORRW %s>>2, %s", tops, last)
		emit("ORR %s<<32, %s", last, first)
		emit("FMOVD %s, F%d", first, bytes)
		int8To16[0](bytes, bytes)
		store(destination, 0, scaleWords(int16To32.of(bytes), u.half(2*index))...)
	}
}

// unpackNibblePlanes writes Q4_K's routine, or with fifth bits, Q5_K's.
func unpackNibblePlanes(name string, fifthBits bool) {
	u := newUnpacker(name)
	planes, mask := 16, vector(0)
	if fifthBits {
		planes, mask = 48, eachByte(0x10).load()
	}
	u.blocks(planes+128, 256, 8, func() {
		scoped(u.sixBitScales)
		var fifth []vector
		if fifthBits {
			fifth = loaded(u.source, 16, 2)
		}
		for quarter := range 4 {
			codes := u.nibbles(planes+32*quarter, 2)
			if fifthBits {
				for index, code := range codes {
					insertAbove(code, fifth[index%2], 2*quarter+index/2, mask)
				}
			}
			store(u.codes, 64*quarter, codes...)
		}
	})
}

func unpackQ6K() {
	u := newUnpacker("Q6K")
	mask, offset := eachByte(0x30).load(), eachByte(32).load()
	u.blocks(210, 256, 16, func() {
		scoped(func() { store(u.scales, 0, scaleBytes(loaded(u.source, 192, 1)[0], u.half(208))...) })
		for half := range 2 {
			codes, high := u.nibbles(64*half, 4), loaded(u.source, 128+32*half, 2)
			for index, code := range codes {
				insertAbove(code, high[index%2], index/2*2, mask)
				subBytes(code, code, offset)
			}
			store(u.codes, 128*half, codes...)
		}
	})
}
