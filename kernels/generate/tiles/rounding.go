package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// roundShorts writes the routine that rounds values to records of 16-bit codes. A record takes three steps that each
// wait for the one before, so each step is a loop of its own, in which the processor overlaps several records.
// Between them, a record's first word holds the inverse of its scale.
func roundShorts(width simd.Width) {
	simd.Function("roundShorts"+width.Name,
		"func(records *byte, values *float32, count int, largest, norm float32, scaleBits uint32)",
		"does as roundShorts, for a positive multiple of 64 values.")
	values := simd.Argument("values")
	eachRecord := func(label string, step func(width simd.Width, record reg.Register, parts []operand.Mem)) {
		record := simd.Argument("records")
		simd.Loop(label, simd.Argument("count"), 64, func(index reg.Register) {
			var parts []operand.Mem
			for offset := 0; offset < 4*64; offset += width.Bytes {
				parts = append(parts, simd.Indexed(values, index, 4, offset))
			}
			step(width, record, parts)
			build.ADDQ(operand.U32(4*shortWords), record)
		})
	}
	eachRecord("largest", fitLargest)
	eachRecord("norm", fitNorm)
	eachRecord("codes", writeCodes)
	simd.Return()
}

// fitLargest scales the largest value to its limit. It sets the scale to 0, or to a NaN if a value is not finite.
func fitLargest(width simd.Width, record reg.Register, parts []operand.Mem) {
	// Compared as integers, so that a NaN wins.
	magnitudeBits := width.BroadcastIntegers(simd.Word(0x7fffffff))
	magnitudes := width.BroadcastIntegers(simd.Single(1e-30))
	for _, part := range parts {
		magnitude := width.Vector()
		if width == simd.AVX512 {
			build.VPANDD(part, magnitudeBits, magnitude)
		} else {
			build.VPAND(part, magnitudeBits, magnitude)
		}
		build.VPMAXSD(magnitude, magnitudes, magnitudes)
	}
	top, inverse, fault := width.Reduce(magnitudes, 4, build.VPMAXSD), build.XMM(), build.XMM()
	build.VSUBSS(top, top, fault)
	build.VMOVSS(fault, simd.At(record, 4*shortScaleWord))
	build.VMOVSS(simd.Slot("largest"), inverse)
	build.VDIVSS(top, inverse, inverse)
	build.VMOVSS(inverse, simd.At(record, 0))
}

// fitNorm shrinks the values further if their norm is above its limit, and completes the scale.
func fitNorm(width simd.Width, record reg.Register, parts []operand.Mem) {
	factor, squares := width.Broadcast(simd.At(record, 0)), [2]reg.VecVirtual{width.Zero(), width.Zero()}
	for index, part := range parts {
		scaled := width.Vector()
		build.VMULPS(part, factor, scaled)
		build.VFMADD231PS(scaled, scaled, squares[index%2])
	}
	build.VADDPS(squares[1], squares[0], squares[0])
	norm, inverse, other := width.Reduce(squares[0], 4, build.VADDPS), build.XMM(), build.XMM()
	build.VSQRTSS(norm, norm, norm)
	build.VMOVSS(simd.Slot("norm"), inverse)
	build.VMAXSS(inverse, norm, norm)
	build.VDIVSS(norm, inverse, inverse)
	build.VMULSS(simd.At(record, 0), inverse, inverse)
	build.VMOVSS(simd.Slot("scaleBits"), other)
	build.VANDPS(other, inverse, inverse)
	build.VMOVSS(inverse, simd.At(record, 0))

	build.VMOVSS(simd.Single(1), other)
	build.VDIVSS(inverse, other, other)
	build.VADDSS(simd.At(record, 4*shortScaleWord), other, other)
	build.VMOVSS(other, simd.At(record, 4*shortScaleWord))
}

func writeCodes(width simd.Width, record reg.Register, parts []operand.Mem) {
	factor, pairs := width.Broadcast(simd.At(record, 0)), width.Zero()
	for index := 0; index < len(parts); index += 2 {
		codes, next := width.Vector(), width.Vector()
		for half, target := range []reg.VecVirtual{codes, next} {
			build.VMULPS(parts[index+half], factor, target)
			build.VCVTPS2DQ(target, target)
		}
		build.VPACKSSDW(next, codes, codes)
		restoreOrder(width, codes)
		build.VMOVUPS(codes, simd.At(record, index/2*width.Bytes))
		build.VPSRLQ(operand.U8(32), codes, next)
		build.VPMADDWD(codes, next, next)
		build.VPSUBD(next, pairs, pairs)
	}
	build.VMOVD(width.Reduce(pairs, 4, build.VPADDD), simd.At(record, 4*shortPairsWord))
}

// restoreOrder undoes VPACKSSDW's interleaving of its sources, which goes by 64 bits.
func restoreOrder(width simd.Width, codes reg.VecVirtual) {
	if width == simd.AVX2 {
		build.VPERMQ(operand.U8(0b11_01_10_00), codes, codes)
		return
	}
	order := width.Vector()
	build.VPMOVZXBQ(simd.Quad(0x07_05_03_01_06_04_02_00), order)
	build.VPERMQ(codes, order, codes)
}
