package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// stateRowBytes is one row of the recurrence's state: 64 values.
const stateRowBytes = 256

func deltaStep(width simd.Width) {
	simd.Function("deltaStep"+width.Name,
		"func(state, decays, keys, queries, probes *float32, count int, lanes *float32)", "equals deltaStep.")
	decays := simd.Argument("decays")
	keys := simd.Argument("keys")
	queries := simd.Argument("queries")
	probes := simd.Argument("probes")
	lanes, count, vectors := simd.Argument("lanes"), simd.Argument("count"), 2
	if width == simd.AVX512 {
		vectors = 4
	}
	for first := 0; first < stateRowBytes; first += vectors * width.Bytes {
		state := simd.Argument("state")
		var corrections, outputs, recalled []reg.VecVirtual
		for index := range vectors {
			corrections = append(corrections, width.Load(simd.At(lanes, first+index*width.Bytes)))
			outputs, recalled = append(outputs, width.Zero()), append(recalled, width.Zero())
		}
		simd.Loop(fmt.Sprintf("rows%d", first), count, 1, func(row reg.Register) {
			broadcast := func(base reg.Register) reg.VecVirtual {
				return width.Broadcast(simd.Indexed(base, row, 4, 0))
			}
			decay, key, query, probe := broadcast(decays), broadcast(keys), broadcast(queries), broadcast(probes)
			for index := range vectors {
				value, at := width.Vector(), simd.At(state, first+index*width.Bytes)
				build.VMULPS(at, decay, value)
				build.VFMADD231PS(key, corrections[index], value)
				build.VMOVUPS(value, at)
				build.VFMADD231PS(query, value, outputs[index])
				build.VFMADD231PS(probe, value, recalled[index])
			}
			build.ADDQ(operand.U32(stateRowBytes), state)
		})
		for index := range vectors {
			build.VMOVUPS(outputs[index], simd.At(lanes, stateRowBytes+first+index*width.Bytes))
			build.VMOVUPS(recalled[index], simd.At(lanes, 2*stateRowBytes+first+index*width.Bytes))
		}
	}
	simd.Return()
}

func multiplyAdd(width simd.Width) {
	function("multiplyAdd", width, "func(sums, xs, ys *float32, count int)")
	sums, xs, ys := simd.Argument("sums"), simd.Argument("xs"), simd.Argument("ys")
	each(width, 4, func(at addresser, _ int) {
		sum := width.Load(at(sums))
		build.VFMADD231PS(at(xs), width.Load(at(ys)), sum)
		build.VMOVUPS(sum, at(sums))
	})
	simd.Return()
}
