package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// floatTile writes a tile of 6 tokens by 64 rows (AVX-512) or 16 rows (AVX2).
func floatTile(width simd.Width) {
	vectors := 2
	if width == simd.AVX512 {
		vectors = 4
	}
	f := newFrame("floatTile"+width.Name, "equals floatTile.", shape{width, tokens, vectors})
	f.run(func() grid {
		sums := f.grid(width.Zero)
		weights, offset := f.weights(codesField), build.GP64()
		lines := []operand.Mem{simd.At(weights, 0), simd.At(weights, width.Bytes)}
		if width == simd.AVX512 {
			strip, three := f.field(stripBytesField), build.GP64()
			build.LEAQ(simd.Indexed(strip, strip, 2, 0), three)
			lines = []operand.Mem{
				simd.At(weights, 0), simd.Indexed(weights, strip, 1, 0),
				simd.Indexed(weights, strip, 2, 0), simd.Indexed(weights, three, 1, 0),
			}
		}
		columns := func(count int) {
			for column := range count {
				loaded := make([]reg.VecVirtual, vectors)
				for index, line := range lines {
					loaded[index] = width.Load(line.Offset(column * lineBytes))
				}
				for token, input := range f.inputs {
					value := width.Broadcast(simd.Indexed(input, offset, 1, 4*column))
					for index, weight := range loaded {
						build.VFMADD231PS(value, weight, sums[token][index])
					}
				}
			}
			build.ADDQ(operand.U32(count*lineBytes), weights)
			build.ADDQ(operand.U32(4*count), offset)
		}

		const unrolled = 8
		build.XORQ(offset, offset)
		f.label("unrolled")
		end := build.GP64()
		build.LEAQ(simd.At(offset, 4*unrolled), end)
		build.CMPQ(end, simd.At(f.task, inputBytesField))
		build.JGT(f.target("single"))
		f.prefetchUpcoming(offset, 1)
		columns(unrolled)
		build.JMP(f.target("unrolled"))

		f.label("single")
		build.CMPQ(offset, simd.At(f.task, inputBytesField))
		build.JGE(f.target("multiplied"))
		columns(1)
		build.JMP(f.target("single"))
		f.label("multiplied")
		return sums
	})
}
