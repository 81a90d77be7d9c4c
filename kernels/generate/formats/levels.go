package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// levels is one of ik_llama.cpp's tables, which are read from the Go package.
type levels struct {
	name  string // of the variable
	raise int
}

var (
	iq2Levels = levels{"iq2Levels", 5}
	iq3Levels = levels{"iq3Levels", 4}
	iq4Levels = levels{"iq4Levels", 4}
	iq5Levels = levels{"iq5Levels", 2}
	iq6Levels = levels{"iq6Levels", 1}
)

// lookUpWide is lookUp in a table of 16, 32 or 64 bytes. The top bit of each byte of choices is one of an index's
// bits above the fourth, from the lowest on.
func lookUpWide(table operand.Mem, low vector, choices ...vector) vector {
	if len(choices) == 0 {
		return lookUp(loadTwice(table), low)
	}
	last := len(choices) - 1
	front := lookUpWide(table, low, choices[:last]...)
	back := lookUpWide(table.Offset(16<<last), low, choices[:last]...)
	result := build.YMM()
	build.VPBLENDVB(choices[last], back, front, result)
	return result
}

// atTop moves one bit of each byte to its top, with rubbish below.
func atTop(source vector, bit int) vector { return apply(build.VPSLLW, operand.U8(7-bit), source) }

func permuteWords(source operand.Op, indices vector) vector {
	return apply(build.VPERMD, source, indices)
}

// putLevels stores a run of 32 levels, given their indices as lookUpWide takes them.
type putLevels func(run int, low vector, choices ...vector)

// in returns the way to store a block's levels. raised has a word of 0 or 1 for each of its 8 or 16 groups.
func (l levels) in(b block, raised ...vector) putLevels {
	table := simd.At(global(l.name), 0)
	var raises []vector
	for _, flags := range raised {
		raises = append(raises, apply(build.VPMULLD, eachWord(l.raise*0x01010101), flags))
	}
	return func(run int, low vector, choices ...vector) {
		groups := len(raises) // in a run
		first := run * groups
		raise := permuteWords(raises[first/8], load(wordsOf(func(j int) int { return first%8 + j*groups/8 })))
		b.put(run, apply(build.VPADDB, raise, lookUpWide(table, low, choices...)))
	}
}

// inOrder places fields of a width one after another from a byte on, starting with the one of a number.
func inOrder(start, width, first int) func(lane int) field {
	return func(lane int) field { return field{start + (first+lane)*width/8, (first + lane) * width % 8, width} }
}

// nibblesInPlanes places eight nibbles in the low halves of four bytes, and then in their high halves.
func nibblesInPlanes(start int) func(lane int) field {
	return func(lane int) field { return field{start + lane%4, lane / 4 * 4, 4} }
}

func lessWords(words vector, offset int) vector { return apply(build.VPSUBD, eachWord(offset), words) }

// signedOdd is 2n+1, negated where negative is 1.
func signedOdd(n, negative vector) vector {
	odd := or(eachWord(1), apply(build.VPADDD, n, n))
	signs := or(eachWord(1), apply(build.VPSLLD, operand.U8(31), negative))
	return apply(three(build.VPSIGND), signs, odd)
}

// putWholeScales stores the scales of a type in which the row's own is applied later.
func putWholeScales(b block, integers vector) {
	build.VMOVUPS(apply(build.VCVTDQ2PS, integers), b.scales)
}

// byteScales stores the scales that are in the lowest byte of each word, and returns their raising bits.
func byteScales(b block, words vector) vector {
	putWholeScales(b, lessWords(and(eachWord(254), words), 127))
	return and(eachWord(1), words)
}

// The next three read the indices of a block.

func threeBitIndices(low, third operand.Mem, put putLevels) {
	thirdBits := load(third)
	planes(low, 2, func(run int, pairs vector) { put(run, or(moveBits(thirdBits, 1, run, 2), pairs)) })
}

func fourBitIndices(source operand.Mem, put putLevels) {
	for run := range 8 {
		put(run, nibbles(source.Offset(16*run)))
	}
}

func fiveBitIndices(source operand.Mem, put putLevels) {
	fifth := load(source.Offset(128))
	planes(source, 4, func(run int, low vector) { put(run, low, atTop(fifth, run)) })
}

// iqKUnpackers writes the types with a half scale for a block, and a small one for each 16 weights.
func iqKUnpackers() {
	// begin stores the scales, of which eight from a first one on are given by smallScales.
	begin := func(b block, l levels, smallScales func(header vector, first int) vector) putLevels {
		header, scale := loadTwice(b.source), half(b.source)
		for part := range 2 {
			putScales(b.scales.Offset(32*part), smallScales(header, 8*part), scale)
		}
		return l.in(b, fields(header, inOrder(2, 1, 0)), fields(header, inOrder(2, 1, 8)))
	}
	sixBits := func(header vector, first int) vector {
		return less32(splitFields(header, inOrder(8, 4, first), inOrder(4, 2, first)))
	}
	unpacker(layout{"IQ2K", 76, 256, 16, false}, func(b block) {
		put := begin(b, iq2Levels, func(header vector, first int) vector {
			return lessWords(fields(header, inOrder(4, 4, first)), 8)
		})
		planes(b.source.Offset(12), 2, func(run int, pairs vector) { put(run, pairs) })
	})
	unpacker(layout{"IQ3K", 110, 256, 16, false}, func(b block) {
		put := begin(b, iq3Levels, func(header vector, first int) vector {
			return signedOdd(fields(header, inOrder(6, 4, first)), fields(header, inOrder(4, 1, first)))
		})
		threeBitIndices(b.source.Offset(14), b.source.Offset(78), put)
	})
	unpacker(layout{"IQ4K", 144, 256, 16, false}, func(b block) {
		fourBitIndices(b.source.Offset(16), begin(b, iq4Levels, sixBits))
	})
	unpacker(layout{"IQ5K", 176, 256, 16, false}, func(b block) {
		fiveBitIndices(b.source.Offset(16), begin(b, iq5Levels, sixBits))
	})
	unpacker(layout{"IQ6K", 212, 256, 16, false}, func(b block) {
		put := begin(b, iq6Levels, func(_ vector, first int) vector {
			return apply(build.VPMOVSXBD, b.source.Offset(4+first))
		})
		planes(b.source.Offset(20), 4, func(run int, low vector) {
			high := load(b.source.Offset(148 + run/4*32))
			put(run, low, atTop(high, run%4*2), atTop(high, run%4*2+1))
		})
	})
}

// iqKSUnpackers writes the types with a small scale for each 32 weights, under that of the row.
func iqKSUnpackers() {
	unpacker(layout{"IQ2KS", 70, 256, 32, false}, func(b block) {
		header := loadTwice(b.source)
		putWholeScales(b, lessWords(splitFields(header, inOrder(2, 4, 0), inOrder(1, 1, 0)), 16))
		put := iq2Levels.in(b, fields(header, inOrder(0, 1, 0)))
		planes(b.source.Offset(6), 2, func(run int, pairs vector) { put(run, pairs) })
	})
	unpacker(layout{"IQ3KS", 102, 256, 32, false}, func(b block) {
		header := loadTwice(b.source)
		putWholeScales(b, lessWords(splitFields(header, nibblesInPlanes(2), inOrder(0, 1, 0)), 16))
		threeBitIndices(b.source.Offset(6), b.source.Offset(70), iq3Levels.in(b, fields(header, inOrder(1, 1, 0))))
	})
	unpacker(layout{"IQ4KS", 136, 256, 32, false}, func(b block) {
		raised := byteScales(b, apply(build.VPMOVZXBD, b.source))
		fourBitIndices(b.source.Offset(8), iq4Levels.in(b, raised))
	})
	unpacker(layout{"IQ5KS", 168, 256, 32, false}, func(b block) {
		raised := byteScales(b, apply(build.VPMOVZXBD, b.source))
		fiveBitIndices(b.source.Offset(8), iq5Levels.in(b, raised))
	})
	unpacker(layout{"IQ4KSS", 128, 256, 32, false}, func(b block) {
		both, back, scaleBytes := lowestBits(b.source), lowestBits(b.source.Offset(64)), build.XMM()
		build.SHLQ(operand.U8(32), back)
		build.ORQ(back, both)
		build.VMOVQ(both, scaleBytes)
		put := iq4Levels.in(b, byteScales(b, apply(build.VPMOVZXBD, scaleBytes)))
		for run := range 8 {
			words := and(eachWord(0xfffefffe), loadTwice(b.source.Offset(16*run)))
			put(run, nibblesOf(apply(three(build.VPXOR), apply(build.VPSRLW, operand.U8(1), words), words)))
		}
	})
}

// lowestBits collects the lowest bits of 32 numbers of 16 bits.
func lowestBits(source operand.Mem) reg.GPVirtual {
	front := apply(build.VPSLLW, operand.U8(15), load(source))
	back := apply(build.VPSLLW, operand.U8(15), load(source.Offset(32)))
	// Packing takes turns between the two by halves of a register, which the permutation undoes.
	signs, bits := apply(build.VPERMQ, operand.U8(0xd8), apply(build.VPACKSSWB, back, front)), build.GP64()
	build.VPMOVMSKB(signs, bits.As32())
	return bits
}

// unpackIQ2KL looks up the first and the second weights of two groups' pairs, and then interleaves them.
func unpackIQ2KL() {
	unpacker(layout{"IQ2KL", 86, 256, 32, false}, func(b block) {
		putWholeScales(b, less32(splitFields(loadTwice(b.source), nibblesInPlanes(2), inOrder(0, 2, 0))))
		table, fifth := simd.At(global("iq2KLPairs"), 0), loadTwice(b.source.Offset(70))
		for run := 0; run < 8; run += 2 {
			low := nibbles(b.source.Offset(6 + 8*run))
			choice := apply(build.VPSLLVD, wordsOf(func(j int) int { return 7 - run - j/4 }), fifth)
			first, second := lookUpWide(table, low, choice), lookUpWide(table.Offset(32), low, choice)
			front, back := apply(build.VPUNPCKLBW, second, first), apply(build.VPUNPCKHBW, second, first)
			for group, halves := range []uint8{0x20, 0x31} {
				codes := build.YMM()
				build.VPERM2I128(operand.U8(halves), back, front, codes)
				b.put(run+group, codes)
			}
		}
	})
}
