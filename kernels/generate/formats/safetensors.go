package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// safetensorsDecoders writes the routines for codes and scales that lie in separate tensors.
func safetensorsDecoders() {
	unpackNibbles()
	decodeE4M3()
	decodeE8M0()
	scaleRuns()
}

func eachHalf(value int) operand.Mem { return eachWord(value<<16 | value) }

func unpackNibbles() {
	simd.Function("unpackNibblesAVX2", "func(codes, packed []byte, values *[16]int8)",
		"equals Nibbles.Unpack, for a positive multiple of 64 codes.")
	codes, packed := start("codes"), start("packed")
	table, mask := loadTwice(simd.At(simd.Argument("values"), 0)), load(eachByte(15))
	countDown("codes", length("codes"), 64, func() {
		// Interleaving works within each half of a register, so the middle quarters change places first.
		both := apply(build.VPERMQ, operand.U8(0xd8), packed)
		low := lookUp(table, and(mask, both))
		high := lookUp(table, and(mask, apply(build.VPSRLW, operand.U8(4), both)))
		build.VMOVDQU(apply(build.VPUNPCKLBW, high, low), codes)
		build.VMOVDQU(apply(build.VPUNPCKHBW, high, low), codes.Offset(32))
		advance(packed, 32)
		advance(codes, 64)
	})
	simd.Return()
}

// eachRun runs body on every 16 values, with the scale of their run in all lanes.
func eachRun(body func(scale vector)) {
	scales, run := start("scales"), simd.Argument("run")
	countDown("runs", length("scales"), 1, func() {
		scale, left := apply(build.VBROADCASTSS, scales), build.GP64()
		build.MOVQ(run, left)
		countDown("values", left, 16, func() { body(scale) })
		advance(scales, 4)
	})
	simd.Return()
}

func decodeE4M3() {
	simd.Function("decodeE4M3AVX2", "func(destination []float32, source []byte, scales []float32, run int)",
		"equals DecodeE4M3, for one or more whole runs of a multiple of 16.")
	destination, source := start("destination"), start("source")
	fields, magnitude, bias := load(eachHalf(0xbf80)), load(eachHalf(0x3f80)), load(eachFloat(256))
	eachRun(func(scale vector) {
		// With its fields moved to those of a half, a code reads as 1/256 of its value, even if subnormal.
		halves := and(fields, apply(build.VPSLLW, operand.U8(7), apply(build.VPMOVSXBW, source)))
		halves = or(apply(build.VPCMPEQW, magnitude, and(magnitude, halves)), halves) // all ones is a NaN
		upper := build.XMM()
		build.VEXTRACTI128(operand.U8(1), halves, upper)
		for index, part := range []operand.Op{halves.AsX(), upper} {
			values := apply(build.VMULPS, bias, apply(build.VCVTPH2PS, part))
			build.VMOVUPS(apply(build.VMULPS, scale, values), destination.Offset(32*index))
		}
		advance(source, 16)
		advance(destination, 64)
	})
}

func decodeE8M0() {
	simd.Function("decodeE8M0AVX2", "func(destination []float32, source []byte, factor float32)",
		"equals DecodeE8M0, for a positive multiple of 8 values.")
	destination, source := start("destination"), start("source")
	factor := apply(build.VBROADCASTSS, simd.Slot("factor"))
	countDown("values", length("source"), 8, func() {
		exponents := apply(build.VPMOVZXBD, source)
		// 2^-127 is subnormal, and has the top bit of the mantissa in place of an exponent.
		values := apply(build.VPMAXUD, eachWord(1<<22), apply(build.VPSLLD, operand.U8(23), exponents))
		values = or(apply(build.VPCMPEQD, eachWord(255), exponents), values)
		build.VMOVUPS(apply(build.VMULPS, factor, values), destination)
		advance(source, 8)
		advance(destination, 32)
	})
	simd.Return()
}

func scaleRuns() {
	simd.Function("scaleRunsAVX2", "func(values, scales []float32, run int)",
		"equals ScaleRuns, for one or more runs of a multiple of 16.")
	values := start("values")
	eachRun(func(scale vector) {
		for offset := 0; offset < 64; offset += 32 {
			build.VMOVUPS(apply(build.VMULPS, values.Offset(offset), scale), values.Offset(offset))
		}
		advance(values, 64)
	})
}
