package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// peaks writes the bare loops against which the tiles are measured.
func peaks() {
	for _, width := range []simd.Width{simd.AVX2, simd.AVX512} {
		peak("floatPeak"+width.Name, width, func(a, b, sum reg.VecVirtual) { build.VFMADD231PS(a, b, sum) })
		peak("integerPeak"+width.Name, width, func(a, b, sum reg.VecVirtual) {
			pairs := width.Vector()
			build.VPMADDUBSW(a, b, pairs)
			build.VPMADDWD(a, pairs, pairs)
			build.VPADDD(pairs, sum, sum)
		})
	}
	peak("integerPeakVNNI", simd.AVX512, func(a, b, sum reg.VecVirtual) { build.VPDPBUSD(a, b, sum) })
}

func peak(name string, width simd.Width, multiplyAdd func(a, b, sum reg.VecVirtual)) {
	simd.Function(name, "func(rounds int)", "does twelve independent multiply-adds of registers in each round.")
	a, b := width.Broadcast(simd.Single(0.7)), width.Broadcast(simd.Single(1e-3))
	var sums [12]reg.VecVirtual
	for index := range sums {
		sums[index] = width.Zero()
	}
	simd.Loop("rounds", simd.Argument("rounds"), 1, func(reg.Register) {
		for _, sum := range sums {
			multiplyAdd(a, b, sum)
		}
	})
	simd.Return()
}
