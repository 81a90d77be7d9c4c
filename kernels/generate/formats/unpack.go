package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// layout describes a type's block.
type layout struct {
	name                  string
	bytes, weights, group int
	hasMinimum            bool
}

// block addresses one block and its outputs.
type block struct{ source, codes, scales, minimums operand.Mem }

// put stores the 32 codes of a run.
func (b block) put(run int, codes vector) { build.VMOVDQU(codes, b.codes.Offset(32*run)) }

// unpacker writes the routine that runs body on every block.
func unpacker(l layout, body func(block)) {
	simd.Function("unpack"+l.name+"AVX2", "func(codes []byte, scales, minimums []float32, source []byte)",
		"equals unpack"+l.name+".")
	eachBlock(l, body)
}

// eachBlock ends a routine with a loop over its source.
func eachBlock(l layout, body func(block)) {
	b := block{source: start("source"), codes: start("codes"), scales: start("scales")}
	if l.hasMinimum {
		b.minimums = start("minimums")
	}
	countDown("blocks", length("source"), l.bytes, func() {
		body(b)
		advance(b.source, l.bytes)
		advance(b.codes, l.weights)
		advance(b.scales, 4*l.weights/l.group)
		if l.hasMinimum {
			advance(b.minimums, 4*l.weights/l.group)
		}
	})
	simd.Return()
}

var (
	iq4Values = [16]int{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	fp4Values = [16]int{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
)

// nibbles returns the low nibbles of 16 bytes, then the high ones.
func nibbles(source operand.Mem) vector { return nibblesOf(loadTwice(source)) }

// nibblesOf is nibbles for bytes that fill both halves of a register.
func nibblesOf(packed vector) vector {
	return and(eachByte(15), apply(build.VPSRLVD, wordsOf(func(j int) int { return j / 4 * 4 }), packed))
}

func valueTable(values [16]int) vector { return load(bytesOf(func(j int) int { return values[j%16] })) }

func lookUp(table, indices vector) vector { return apply(build.VPSHUFB, indices, table) }

func lessOffset(codes vector, offset int) vector { return apply(build.VPSUBB, eachByte(offset), codes) }

// smallBlockUnpackers writes the types with one scale a block.
func smallBlockUnpackers() {
	halfScale := func(b block) { build.VMOVSS(half(b.source).AsX(), b.scales) }
	halfScaleAndMinimum := func(b block) {
		halfScale(b)
		build.VMOVSS(apply(three(build.VPXOR), eachWord(1<<31), half(b.source.Offset(2))).AsX(), b.minimums)
	}
	unpacker(layout{"Q8_0", 34, 32, 32, false}, func(b block) {
		halfScale(b)
		b.put(0, load(b.source.Offset(2)))
	})
	unpacker(layout{"Q4_0", 18, 32, 32, false}, func(b block) {
		halfScale(b)
		b.put(0, lessOffset(nibbles(b.source.Offset(2)), 8))
	})
	unpacker(layout{"Q4_1", 20, 32, 32, true}, func(b block) {
		halfScaleAndMinimum(b)
		b.put(0, nibbles(b.source.Offset(4)))
	})
	unpacker(layout{"Q5_0", 22, 32, 32, false}, func(b block) {
		halfScale(b)
		b.put(0, or(and(eachByte(-16), clearBits(b.source.Offset(2))), nibbles(b.source.Offset(6))))
	})
	unpacker(layout{"Q5_1", 24, 32, 32, true}, func(b block) {
		halfScaleAndMinimum(b)
		b.put(0, or(apply(three(build.VPANDN), eachByte(16), clearBits(b.source.Offset(4))),
			nibbles(b.source.Offset(8))))
	})
	unpacker(layout{"Q6_0", 26, 32, 32, false}, func(b block) {
		halfScale(b)
		shifts := wordsOf(func(j int) int { return j/2%2*4 + j/4*2 })
		high := apply(build.VPSRLVD, shifts, apply(build.VPBROADCASTQ, b.source.Offset(2)))
		b.put(0, lessOffset(or(moveBits(high, 2, 0, 4), nibbles(b.source.Offset(10))), 32))
	})
	unpacker(layout{"IQ4NL", 18, 32, 32, false}, func(b block) {
		halfScale(b)
		b.put(0, lookUp(valueTable(iq4Values), nibbles(b.source.Offset(2))))
	})
	unpacker(layout{"MXFP4", 17, 32, 32, false}, func(b block) {
		scale := build.GP64()
		build.MOVBQZX(b.source, scale)
		build.MOVL(simd.Indexed(global("mxfp4Scales"), scale, 4, 0), scale.As32())
		build.MOVL(scale.As32(), b.scales)
		b.put(0, lookUp(valueTable(fp4Values), nibbles(b.source.Offset(1))))
	})
	unpacker(layout{"Q2_0", 18, 64, 32, false}, func(b block) {
		build.VMOVSD(half(b.source).AsX(), b.scales)
		for run := range 2 {
			// Each byte gets a word, and two shifts bring a different pair to the foot of each of its bytes.
			codes := apply(build.VPMOVZXBD, b.source.Offset(2+8*run))
			codes = or(apply(build.VPSLLD, operand.U8(12), codes), codes)
			codes = or(apply(build.VPSLLD, operand.U8(6), codes), codes)
			b.put(run, lessOffset(and(eachByte(3), codes), 1))
		}
	})
}
