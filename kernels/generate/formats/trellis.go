package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// trellisPower is what so many steps multiply the generator's state by.
func trellisPower(steps int) int {
	power := uint32(1)
	for range steps {
		power *= 0xcbac1fed
	}
	return int(power)
}

// generate returns a run of codes. Each word of indices gives four, so an index that seeds 8 fills two words.
func generate(indices vector, codesPerIndex int) (codes vector) {
	seeds := apply(build.VPADDD, eachWord(4096), indices)
	for step := range 4 {
		powers := wordsOf(func(j int) int { return trellisPower(4*j%codesPerIndex + step + 1) })
		fields := and(eachByte(63), apply(build.VPMULLD, powers, seeds))
		sums := apply(build.VPMADDWD, eachWord(0x00010001), apply(build.VPMADDUBSW, eachByte(1), fields))
		if step == 0 {
			codes = sums
		} else {
			codes = or(apply(build.VPSLLD, operand.U8(8*step), sums), codes)
		}
	}
	return lessOffset(codes, 126)
}

// indexBits takes width bits from each word, and puts them at a position.
func indexBits(words vector, width, position int, from func(lane int) int) vector {
	bits := and(eachWord(1<<width-1), apply(build.VPSRLVD, wordsOf(from), words))
	return apply(build.VPSLLD, operand.U8(position), bits)
}

// wholeIndices reads four indices of 16 bits, each into two words.
func wholeIndices(source operand.Mem) vector {
	const zeroBytes = 0x80800000
	spread := wordsOf(func(j int) int { return zeroBytes | (j/2*2+1)<<8 | j/2*2 })
	return apply(build.VPSHUFB, spread, apply(build.VPBROADCASTQ, source))
}

// putIQ4Scales stores the values of IQ4's table that each word's nibble picks.
func putIQ4Scales(b block, nibbles vector) {
	values := lookUp(loadTwice(simd.At(global("iq4Values"), 0)), nibbles)
	putWholeScales(b, apply(build.VPSRAD, operand.U8(24), apply(build.VPSLLD, operand.U8(24), values)))
}

func trellisUnpackers() {
	unpacker(layout{"IQ1KT", 56, 256, 32, false}, func(b block) {
		putIQ4Scales(b, and(eachWord(15), apply(build.VPMOVZXBD, b.source)))
		word := func(offset int) vector { return apply(build.VPBROADCASTD, b.source.Offset(offset)) }
		for run := range 8 {
			low := indexBits(word(8+4*run), 8, 0, func(j int) int { return j / 2 * 8 })
			middle := indexBits(word(40+run%4*4), 4, 8, func(j int) int { return j/2*8 + run/4*4 })
			top := indexBits(word(run), 1, 12, func(j int) int { return 4 + j/2 })
			b.put(run, generate(or(top, or(middle, low)), 8))
		}
	})
	unpacker(layout{"IQ2KT", 68, 256, 32, false}, func(b block) {
		putIQ4Scales(b, fields(loadTwice(b.source), nibblesInPlanes(0)))
		for run := range 8 {
			b.put(run, generate(wholeIndices(b.source.Offset(4+8*run)), 8))
		}
	})
	unpacker(layout{"IQ3KT", 100, 256, 32, false}, func(b block) {
		putWholeScales(b, fields(loadTwice(b.source), nibblesInPlanes(0)))
		signs := load(b.source.Offset(68))
		for run := range 8 {
			magnitudes := apply(build.VPABSB, generate(wholeIndices(b.source.Offset(4+8*run)), 8))
			b.put(run, apply(three(build.VPSIGNB), or(eachByte(1), atTop(signs, run)), magnitudes))
		}
	})
	unpacker(layout{"IQ4KT", 128, 256, 32, false}, func(b block) {
		putWholeScales(b, lessWords(and(eachWord(127), apply(build.VPSRLD, operand.U8(1), load(b.source))), 64))
		for run := range 8 {
			word := apply(build.VPBROADCASTD, b.source.Offset(4*run))
			low := apply(build.VPMOVZXBD, b.source.Offset(32+8*run))
			planes := apply(build.VPMOVZXBD, b.source.Offset(96+run%4*8))
			middle := indexBits(planes, 4, 8, func(int) int { return run / 4 * 4 })
			high := indexBits(word, 3, 12, func(j int) int { return 8 + 3*j })
			top := indexBits(word, 1, 15, func(int) int { return 0 })
			b.put(run, generate(or(or(top, high), or(middle, low)), 4))
		}
	})
}
