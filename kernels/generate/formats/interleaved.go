package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// wideBlock addresses a block of four interleaved rows, and the outputs for one of them.
type wideBlock struct {
	block
	row      reg.Register
	rowShift vector // from the lowest byte of a word to the row's, in bits
	rowWords vector // the row's word in the first of two lines (lanes 0-3), and in the second
}

// rowUnpacker writes the routine that runs body on every wide block. l describes one row's share.
func rowUnpacker(l layout, body func(wideBlock)) {
	simd.Function("unpack"+l.name+"AVX2", "func(codes []byte, scales, minimums []float32, source []byte, row int)",
		"equals unpack"+l.name+".")
	row := apply(build.VPBROADCASTD, simd.Slot("row"))
	wide := wideBlock{
		row:      simd.Argument("row"),
		rowShift: apply(build.VPSLLD, operand.U8(3), row),
		rowWords: apply(build.VPADDD, wordsOf(func(j int) int { return j / 4 * 4 }), row),
	}
	l.bytes *= 4
	eachBlock(l, func(b block) {
		wide.block = b
		body(wide)
	})
}

// rowFields returns the row's fields of a width for eight groups from a first one on. They are in planes of size
// bytes: 8, 16 or 32.
func (b wideBlock) rowFields(offset, size, width, first int) vector {
	var words vector
	switch source := b.source.Offset(offset); size {
	case 8:
		words = apply(build.VPBROADCASTQ, source)
	case 16:
		words = loadTwice(source)
	default:
		words = load(source)
	}
	words = apply(build.VPSRLVD, b.rowShift, words)
	words = apply(build.VPSRLVD, wordsOf(func(j int) int { return (first + j) / (size / 4) * width }), words)
	return and(eachWord(1<<width-1), words)
}

// pairs reads the two lines of a run of two-bit codes.
func (b wideBlock) pairs(offset int) vector {
	words := permuteWords(b.source.Offset(offset), b.rowWords)
	return and(eachByte(3), apply(build.VPSRLVD, wordsOf(func(j int) int { return j % 4 * 2 }), words))
}

// nibbles reads the four lines of a run of four-bit codes.
func (b wideBlock) nibbles(offset int) vector {
	words := permuteWords(b.source.Offset(offset), b.rowWords)
	odd := permuteWords(b.source.Offset(offset+32), b.rowWords)
	build.VPBLENDD(operand.U8(0xaa), odd, words, words)
	return and(eachByte(15), apply(build.VPSRLVD, wordsOf(func(j int) int { return j / 2 % 2 * 4 }), words))
}

// word returns the row's word of a line, in every lane.
func (b wideBlock) word(offset int) vector {
	return apply(build.VPBROADCASTD, simd.Indexed(b.source.Base, b.row, 4, offset))
}

// fourBitIndices reads a block's 32 lines of nibbles.
func (b wideBlock) fourBitIndices(offset int, put putLevels) {
	for run := range 8 {
		put(run, b.nibbles(offset+64*run))
	}
}

// fiveBitIndices also reads the 8 lines of fifth bits that follow.
func (b wideBlock) fiveBitIndices(offset int, put putLevels) {
	toTop := wordsOf(func(quad int) int { return 7 - quad/2 - quad%2*4 })
	for run := range 8 {
		put(run, b.nibbles(offset+64*run), apply(build.VPSLLVD, toTop, b.word(offset+512+16*run)))
	}
}

// begin stores the scales of an IQ*_K type, of which eight from a first one on are given by smallScales.
func (b wideBlock) begin(l levels, smallScales func(first int) vector) putLevels {
	scale := half(simd.Indexed(b.source.Base, b.row, 2, 0))
	for part := range 2 {
		putScales(b.scales.Offset(32*part), smallScales(8*part), scale)
	}
	return l.in(b.block, b.rowFields(8, 8, 1, 0), b.rowFields(8, 8, 1, 8))
}

func (b wideBlock) sixBitScales(first int) vector {
	high := apply(build.VPSLLD, operand.U8(4), b.rowFields(16, 16, 2, first))
	return less32(or(high, b.rowFields(32, 32, 4, first)))
}

func interleavedUnpackers() {
	rowUnpacker(layout{"IQ2KR4", 76, 256, 16, false}, func(b wideBlock) {
		put := b.begin(iq2Levels, func(first int) vector { return lessWords(b.rowFields(16, 32, 4, first), 8) })
		for run := range 8 {
			put(run, b.pairs(48+32*run))
		}
	})
	rowUnpacker(layout{"IQ3KR4", 110, 256, 16, false}, func(b wideBlock) {
		put := b.begin(iq3Levels, func(first int) vector {
			return signedOdd(b.rowFields(24, 32, 4, first), b.rowFields(16, 8, 1, first))
		})
		for run := range 8 {
			third := apply(build.VPSRLVD, wordsOf(func(quad int) int { return quad }), b.word(312+16*run))
			put(run, or(moveBits(third, 1, 0, 2), b.pairs(56+32*run)))
		}
	})
	rowUnpacker(layout{"IQ4KR4", 144, 256, 16, false}, func(b wideBlock) {
		b.fourBitIndices(64, b.begin(iq4Levels, b.sixBitScales))
	})
	rowUnpacker(layout{"IQ5KR4", 176, 256, 16, false}, func(b wideBlock) {
		b.fiveBitIndices(64, b.begin(iq5Levels, b.sixBitScales))
	})
	rowUnpacker(layout{"IQ4KSR4", 136, 256, 32, false}, func(b wideBlock) {
		raised := byteScales(b.block, apply(build.VPSRLVD, b.rowShift, load(b.source)))
		b.fourBitIndices(32, iq4Levels.in(b.block, raised))
	})
	rowUnpacker(layout{"IQ5KSR4", 168, 256, 32, false}, func(b wideBlock) {
		raised := byteScales(b.block, apply(build.VPSRLVD, b.rowShift, load(b.source)))
		b.fiveBitIndices(32, iq5Levels.in(b.block, raised))
	})
}
