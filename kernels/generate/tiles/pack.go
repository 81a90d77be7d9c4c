package main

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// transpose writes the routine that turns 16 rows of 32-bit words into a strip, four columns at a time.
func transpose(width simd.Width) {
	simd.Function("transpose"+width.Name, "func(strip, rows *uint32, rowBytes, columnBytes int, bias uint32)",
		"equals transpose, for a positive multiple of four columns.")
	strip, source, stride := simd.Argument("strip"), simd.Argument("rows"), simd.Argument("rowBytes")
	bias, three := width.Broadcast(simd.Slot("bias")), build.GP64()
	build.LEAQ(simd.Indexed(stride, stride, 2, 0), three)
	// quarters[q] points at row 4q.
	quarters := []reg.Register{source}
	for range 3 {
		next := build.GP64()
		build.LEAQ(simd.Indexed(quarters[len(quarters)-1], stride, 4, 0), next)
		quarters = append(quarters, next)
	}
	row := func(base reg.Register, index int) operand.Mem {
		return []operand.Mem{
			simd.At(base, 0), simd.Indexed(base, stride, 1, 0),
			simd.Indexed(base, stride, 2, 0), simd.Indexed(base, three, 1, 0),
		}[index]
	}
	lanes := width.Bytes / 16
	simd.Loop("columns", simd.Argument("columnBytes"), 16, func(reg.Register) {
		for first := 0; first < 4; first += lanes {
			// Each 128-bit lane gets a 4 by 4 block, and the blocks are transposed in place.
			var block [4]reg.VecVirtual
			for index := range block {
				block[index] = width.Vector()
				build.VMOVUPS(row(quarters[first], index), block[index].AsX())
				for lane := 1; lane < lanes; lane++ {
					if width == simd.AVX512 {
						build.VINSERTF32X4(operand.U8(lane), row(quarters[lane], index), block[index], block[index])
					} else {
						build.VINSERTF128(operand.U8(1), row(quarters[first+1], index), block[index], block[index])
					}
				}
			}
			for half, unpack := range []func(...operand.Op){build.VUNPCKLPS, build.VUNPCKHPS} {
				upper, lower := width.Vector(), width.Vector()
				unpack(block[1], block[0], upper)
				unpack(block[3], block[2], lower)
				for index, join := range []func(...operand.Op){build.VUNPCKLPD, build.VUNPCKHPD} {
					column := width.Vector()
					join(lower, upper, column)
					build.VPADDB(bias, column, column)
					build.VMOVUPS(column, simd.At(strip, (2*half+index)*lineBytes+16*first))
				}
			}
		}
		for _, quarter := range quarters {
			build.ADDQ(operand.U8(16), quarter)
		}
		build.ADDQ(operand.U32(4*lineBytes), strip)
	})
	simd.Return()
}

// quantize writes the routine that rounds activations to records.
func quantize() {
	width := simd.AVX2
	simd.Function("quantizeAVX2", "func(records *byte, values *float32, count int)",
		"equals quantize, for a positive multiple of 32 values.")
	records, values := simd.Argument("records"), simd.Argument("values")
	order := build.GLOBL("packOrder", attr.RODATA|attr.NOPTR)
	for index, word := range []uint32{0, 4, 1, 5, 2, 6, 3, 7} {
		build.DATA(4*index, operand.U32(word))
	}
	permutation, magnitudeBits := width.Load(order), width.Broadcast(simd.Word(0x7fffffff))
	limit, tiny := width.Broadcast(simd.Single(127)), width.Broadcast(simd.Single(1e-30))
	bias, minusOne := width.Broadcast(simd.Word(0x80808080)), width.Broadcast(simd.Word(0xffffffff))
	simd.Loop("records", simd.Argument("count"), 32, func(index reg.Register) {
		var parts [4]reg.VecVirtual
		largest := width.Zero()
		for part := range parts {
			parts[part] = width.Load(simd.Indexed(values, index, 4, 32*part))
			magnitude := width.Vector()
			build.VANDPS(magnitudeBits, parts[part], magnitude)
			// Compared as integers, so that a NaN wins and reaches the scale.
			build.VPMAXSD(magnitude, largest, largest)
		}
		top, scale, inverse := width.Reduce(largest, 4, build.VPMAXSD), build.XMM(), width.Vector()
		build.VDIVSS(limit.AsX(), top, scale)
		build.VMOVSS(scale, simd.At(records, scaleField))
		build.VMAXSS(tiny.AsX(), top, top)
		build.VDIVSS(top, limit.AsX(), top)
		build.VBROADCASTSS(top, inverse)
		for _, part := range parts {
			build.VMULPS(inverse, part, part)
			build.VCVTPS2DQ(part, part)
		}
		codes := parts[0]
		build.VPACKSSDW(parts[1], codes, codes)
		build.VPACKSSDW(parts[3], parts[2], parts[2])
		build.VPACKSSWB(parts[2], codes, codes)
		build.VPERMD(codes, permutation, codes)
		build.VMOVDQU(codes, simd.At(records, 0))

		sums, upper := width.Vector(), build.XMM()
		build.VPMADDUBSW(codes, bias, sums)
		storeLaneSums(sums, simd.At(records, laneSumsField))
		build.VPMADDWD(minusOne, sums, sums)
		build.VEXTRACTI128(operand.U8(1), sums, upper)
		build.VPHADDD(upper, sums.AsX(), upper)
		build.VPHADDD(upper, upper, upper)
		build.VMOVQ(upper, simd.At(records, lowerSumField))
		build.VPHADDD(upper, upper, upper)
		build.VMOVD(upper, simd.At(records, sumField))
		build.ADDQ(operand.U8(recordBytes), records)
	})
	simd.Return()
}

// storeLaneSums folds 128 times the sums of pairs of codes, [half][4][lane], into -32 times those of [half][lane].
func storeLaneSums(pairs reg.VecVirtual, target operand.Mem) {
	lanes, other := simd.AVX2.Zero(), build.YMM()
	build.VPSRAW(operand.U8(2), pairs, other)
	build.VPSUBW(other, lanes, lanes)
	for _, swap := range []operand.U8{0x4e, 0xb1} {
		build.VPSHUFD(swap, lanes, other)
		build.VPADDW(other, lanes, lanes)
	}
	build.VEXTRACTI128(operand.U8(1), lanes, other.AsX())
	build.VPUNPCKLDQ(other.AsX(), lanes.AsX(), lanes.AsX())
	build.VMOVQ(lanes.AsX(), target)
}

func prefetch() {
	simd.Function("prefetchLines", "func(data *byte, count int)",
		"asks for the cache lines of a positive number of bytes.")
	data := simd.Argument("data")
	simd.Loop("lines", simd.Argument("count"), lineBytes, func(offset reg.Register) {
		build.PREFETCHT1(simd.Indexed(data, offset, 1, 0))
	})
	build.RET()
}
