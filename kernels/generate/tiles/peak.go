package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// peaks writes the bare loops against which the tiles are measured, each with the best mix of instructions
// that is known for its operands.
func peaks() {
	for _, width := range []simd.Width{simd.AVX2, simd.AVX512} {
		peak("floatPeak"+width.Name, width, func(_ int, a, b, sum reg.VecVirtual) { build.VFMADD231PS(a, b, sum) })
		peak("integerPeak"+width.Name, width, func(_ int, a, b, sum reg.VecVirtual) {
			pairs := width.Vector()
			build.VPMADDUBSW(a, b, pairs)
			build.VPMADDWD(a, pairs, pairs)
			build.VPADDD(pairs, sum, sum)
		})
		peak("smallPeak"+width.Name, width, func(_ int, a, b, sum reg.VecVirtual) {
			pairs := width.Vector()
			build.VPMADDUBSW(a, b, pairs)
			build.VPADDW(pairs, sum, sum)
		})
	}
	dot := func(_ int, a, b, sum reg.VecVirtual) { build.VPDPBUSD(a, b, sum) }
	peak("integerPeakAVXVNNI", simd.AVX2, dot)
	peak("integerPeakVNNI", simd.AVX512, dot)
	for _, set := range shortSets {
		peak("shortPeak"+set.name, set.width, func(index int, a, b, sum reg.VecVirtual) {
			set.addTwoWords(index, [2]reg.VecVirtual{a, b}, [2]reg.VecVirtual{b, a}, sum)
		})
	}
}

func peak(name string, width simd.Width, multiplyAdd func(index int, a, b, sum reg.VecVirtual)) {
	simd.Function(name, "func(rounds int)", "adds products of registers to twelve independent sums in each round.")
	a, b := width.Broadcast(simd.Single(0.7)), width.Broadcast(simd.Single(1e-3))
	var sums [12]reg.VecVirtual
	for index := range sums {
		sums[index] = width.Zero()
	}
	simd.Loop("rounds", simd.Argument("rounds"), 1, func(reg.Register) {
		for index, sum := range sums {
			multiplyAdd(index, a, b, sum)
		}
	})
	simd.Return()
}
