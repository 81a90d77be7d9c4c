package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// field is a run of bits within one of 16 bytes. A width of 0 reads as zero.
type field struct{ byte, shift, width int }

// fields extracts eight fields, one a word, from 16 bytes that fill both halves of header.
func fields(header vector, where func(lane int) field) vector {
	words := apply(build.VPSHUFB, wordsOf(func(j int) int { return where(j).byte }), header)
	words = apply(build.VPSRLVD, wordsOf(func(j int) int { return where(j).shift }), words)
	return and(wordsOf(func(j int) int { return 1<<where(j).width - 1 }), words)
}

// splitFields joins fields with the two high bits that are stored apart from them, at bit 4.
func splitFields(header vector, low, high func(lane int) field) vector {
	return or(apply(build.VPSLLD, operand.U8(4), fields(header, high)), fields(header, low))
}

func putScales(destination operand.Mem, integers, scale vector) {
	build.VMOVUPS(apply(build.VMULPS, scale, apply(build.VCVTDQ2PS, integers)), destination)
}

func less32(words vector) vector { return apply(build.VPSUBD, eachWord(32), words) }

// sixBitScales reads the header of Q4_K and Q5_K.
func sixBitScales(b block) {
	header := loadTwice(b.source)
	for kind, destination := range []operand.Mem{b.scales, b.minimums} {
		low := func(g int) field {
			if g < 4 {
				return field{4 + 4*kind + g, 0, 6}
			}
			return field{8 + g, 4 * kind, 4}
		}
		high := func(g int) field {
			if g < 4 {
				return field{}
			}
			return field{4*kind + g, 6, 2}
		}
		putScales(destination, splitFields(header, low, high), half(b.source.Offset(2*kind)))
	}
}

// planes calls use for each of the eight runs of codes, of width bits, that are packed in planes of 32.
func planes(source operand.Mem, width int, use func(run int, codes vector)) {
	perByte := 8 / width
	for part := range width {
		packed := load(source.Offset(32 * part))
		for plane := range perByte {
			use(perByte*part+plane, moveBits(packed, width, width*plane, 0))
		}
	}
}

func kUnpackers() {
	unpacker(layout{"Q2K", 84, 256, 16, true}, func(b block) {
		scale, minimum := half(b.source.Offset(80)), half(b.source.Offset(82))
		for part := range 2 {
			both := apply(build.VPMOVZXBD, b.source.Offset(8*part))
			putScales(b.scales.Offset(32*part), and(eachWord(15), both), scale)
			putScales(b.minimums.Offset(32*part), apply(build.VPSRLD, operand.U8(4), both), minimum)
		}
		planes(b.source.Offset(16), 2, b.put)
	})
	unpacker(layout{"Q3K", 110, 256, 16, false}, func(b block) {
		// The header is the block's last 16 bytes, so that the load stays inside it.
		header, scale := loadTwice(b.source.Offset(94)), half(b.source.Offset(108))
		for part := range 2 {
			low := func(g int) field { return field{2 + g, 4 * part, 4} }
			high := func(g int) field { return field{10 + g%4, 4*part + g/4*2, 2} }
			putScales(b.scales.Offset(32*part), less32(splitFields(header, low, high)), scale)
		}
		third := load(b.source)
		planes(b.source.Offset(32), 2, func(run int, codes vector) {
			b.put(run, lessOffset(or(moveBits(third, 1, run, 2), codes), 4))
		})
	})
	unpacker(layout{"Q4K", 144, 256, 32, true}, func(b block) {
		sixBitScales(b)
		planes(b.source.Offset(16), 4, b.put)
	})
	unpacker(layout{"Q5K", 176, 256, 32, true}, func(b block) {
		sixBitScales(b)
		fifth := load(b.source.Offset(16))
		planes(b.source.Offset(48), 4, func(run int, codes vector) {
			b.put(run, or(moveBits(fifth, 1, run, 4), codes))
		})
	})
	unpacker(layout{"Q6K", 210, 256, 16, false}, func(b block) {
		scale := half(b.source.Offset(208))
		for part := range 2 {
			putScales(b.scales.Offset(32*part), apply(build.VPMOVSXBD, b.source.Offset(192+8*part)), scale)
			low := []vector{load(b.source.Offset(64 * part)), load(b.source.Offset(64*part + 32))}
			high := load(b.source.Offset(128 + 32*part))
			for run := range 4 {
				b.put(4*part+run, lessOffset(or(moveBits(low[run%2], 4, run/2*4, 0), moveBits(high, 2, 2*run, 4)), 32))
			}
		}
	})
}

func unpackIQ4XS() {
	unpacker(layout{"IQ4XS", 136, 256, 32, false}, func(b block) {
		low := func(g int) field { return field{4 + g/2, g % 2 * 4, 4} }
		high := func(g int) field { return field{2 + g/4, g % 4 * 2, 2} }
		putScales(b.scales, less32(splitFields(loadTwice(b.source), low, high)), half(b.source))
		table := valueTable(iq4Values)
		for run := range 8 {
			b.put(run, lookUp(table, nibbles(b.source.Offset(8+16*run))))
		}
	})
}

func unpackIQ3S() {
	unpacker(layout{"IQ3S", 110, 256, 32, false}, func(b block) {
		scales := fields(loadTwice(b.source.Offset(94)), func(g int) field { return field{12 + g/2, g % 2 * 4, 4} })
		putScales(b.scales, or(eachWord(1), apply(build.VPADDD, scales, scales)), half(b.source))

		// The 64 nine-bit indices go to the stack as 16-bit numbers.
		indices := build.AllocLocal(2 * 64)
		bit := wordsOf(func(j int) int { return 1<<(2*j) | 1<<(2*j+1+16) })
		for part := range 4 {
			set := apply(build.VPCMPEQW, bit, and(bit, apply(build.VPBROADCASTW, b.source.Offset(66+2*part))))
			low := apply(build.VPMOVZXBW, b.source.Offset(2+16*part))
			build.VMOVDQU(or(and(eachWord(0x01000100), set), low), indices.Offset(32*part))
		}

		// Broadcasts and blends stand in for VPGATHERDD, which is slow on many processors.
		grid := global("iq3SGrid")
		for run := range 8 {
			var magnitudes vector
			for j := range 8 {
				index := build.GP64()
				build.MOVWQZX(indices.Offset(16*run+2*j), index)
				entry := apply(build.VPBROADCASTD, simd.Indexed(grid, index, 4, 0))
				if j == 0 {
					magnitudes = entry
				} else {
					build.VPBLENDD(operand.U8(1<<j), entry, magnitudes, magnitudes)
				}
			}
			// positive is -1 or 0, and positive - (magnitude ^ positive) is then +magnitude or -magnitude.
			positive := clearBits(b.source.Offset(74 + 4*run))
			b.put(run, apply(build.VPSUBB, apply(three(build.VPXOR), positive, magnitudes), positive))
		}
	})
}
