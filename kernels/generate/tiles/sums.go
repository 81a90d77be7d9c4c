package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// floatSums is the running float32 sums of an integer tile. Sixteen registers cannot hold them beside the
// integer products, so a 256-bit tile keeps them on the stack.
type floatSums struct {
	*frame
	registers grid         // or nil
	stack     reg.Register // aligned to a vector
}

func (f *frame) newSums() *floatSums {
	if f.width == simd.AVX512 {
		return &floatSums{frame: f, registers: f.grid(f.width.Zero)}
	}
	if f.spill == nil {
		room := build.AllocLocal((f.tokens*f.vectors + 1) * f.width.Bytes)
		f.spill = &room
	}
	s := &floatSums{frame: f, stack: build.GP64()}
	build.LEAQ(f.spill.Offset(f.width.Bytes), s.stack)
	build.ANDQ(operand.I8(-f.width.Bytes), s.stack)
	zero := f.width.Zero()
	for slot := range len(f.inputs) * f.vectors {
		build.VMOVUPS(zero, simd.At(s.stack, slot*f.width.Bytes))
	}
	return s
}

// add adds each token's products, times its scale. It may overwrite the products.
func (s *floatSums) add(products grid, scales []operand.Mem) {
	for token, field := range scales {
		scale := s.width.Broadcast(field)
		for index, product := range products[token] {
			if s.registers != nil {
				build.VFMADD231PS(scale, product, s.registers[token][index])
				continue
			}
			slot := simd.At(s.stack, (token*s.vectors+index)*s.width.Bytes)
			build.VFMADD213PS(slot, scale, product)
			build.VMOVUPS(product, slot)
		}
	}
}

// finish returns the sums in registers.
func (s *floatSums) finish() grid {
	if s.registers != nil {
		return s.registers
	}
	slot := -1
	return s.grid(func() reg.VecVirtual {
		slot++
		return s.width.Load(simd.At(s.stack, slot*s.width.Bytes))
	})
}

// applyWeightScales turns integer products into float32, and multiplies each vector by its line of scales.
func (f *frame) applyWeightScales(products grid, scales []operand.Mem) {
	for index, line := range scales {
		scale := f.width.Load(line)
		for _, vectors := range products {
			build.VCVTDQ2PS(vectors[index], vectors[index])
			build.VMULPS(scale, vectors[index], vectors[index])
		}
	}
}
