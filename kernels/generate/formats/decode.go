package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// expand has one loop for each group size, with and without minimums.
func expand() {
	simd.Function("expandAVX2", "func(destination []float32, codes []int8, scales, minimums []float32, group int)",
		"equals expand.")
	destination, codes, scales, minimums := start("destination"), start("codes"), start("scales"), start("minimums")
	groups, group, minimumCount := length("scales"), simd.Argument("group"), length("minimums")
	loop := func(size int, hasMinimum bool) {
		countDown(fmt.Sprintf("group%d_%t", size, hasMinimum), groups, 1, func() {
			scale := apply(build.VBROADCASTSS, scales)
			var minimum vector
			if hasMinimum {
				minimum = apply(build.VBROADCASTSS, minimums)
				advance(minimums, 4)
			}
			for j := 0; j < size; j += 8 {
				weights := apply(build.VMULPS, scale, apply(build.VCVTDQ2PS, apply(build.VPMOVSXBD, codes.Offset(j))))
				if hasMinimum {
					weights = apply(build.VSUBPS, minimum, weights)
				}
				build.VMOVUPS(weights, destination.Offset(4*j))
			}
			advance(scales, 4)
			advance(codes, size)
			advance(destination, 4*size)
		})
		simd.Return()
	}
	for _, size := range []int{32, 16} {
		if size == 32 {
			build.CMPQ(group, operand.U8(16))
			build.JEQ(operand.LabelRef("narrow"))
		} else {
			build.Label("narrow")
		}
		build.TESTQ(minimumCount, minimumCount)
		build.JNE(operand.LabelRef(fmt.Sprintf("group%d_true", size)))
		loop(size, false)
		loop(size, true)
	}
}

func floatDecoders() {
	floatDecoder("F16", func(source operand.Mem) vector { return apply(build.VCVTPH2PS, source) })
	floatDecoder("BF16", func(source operand.Mem) vector {
		return apply(build.VPSLLD, operand.U8(16), apply(build.VPMOVZXWD, source))
	})
}

func floatDecoder(name string, widen func(source operand.Mem) vector) {
	simd.Function("decode"+name+"AVX2", "func(destination []float32, source []byte)",
		"equals decode"+name+", for a positive multiple of 32 weights.")
	destination, source := start("destination"), start("source")
	countDown("weights", length("destination"), 32, func() {
		for j := 0; j < 32; j += 8 {
			build.VMOVUPS(widen(source.Offset(2*j)), destination.Offset(4*j))
		}
		advance(source, 2*32)
		advance(destination, 4*32)
	})
	simd.Return()
}
