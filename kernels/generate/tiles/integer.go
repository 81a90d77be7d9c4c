package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// group is the columns that share a scale, as a way of multiplying bytes sees them.
type group struct {
	*frame
	// weights and inputs have an entry for every four columns: a loader for each vector, and a word for each token.
	weights [][]loader
	inputs  [][]operand.Mem
	// For each token: -128 times the sum of its codes, and the laneSums of each half that the group covers.
	sums     []operand.Mem
	laneSums [][]operand.Mem
}

// loader puts a vector of weight codes into a new register.
type loader func() reg.VecVirtual

// integerSet is one way to multiply bytes.
type integerSet struct {
	name string
	shape
	// multiply returns a group's products, in 32 bits.
	multiply func(group) grid
}

// integerTile writes a tile of the set's shape. Its name starts with form, which is
// "nibble" for codes that are packed in four bits.
func integerTile(form string, set integerSet, groupColumns int, minimum bool) {
	name, codeLines := fmt.Sprintf("%sTile%d", form, groupColumns), 8
	if form == "nibble" {
		codeLines = 4
	}
	if minimum {
		name += "Minimum"
	}
	f := newFrame(name+set.name, "equals integerTile for such weights.", set.shape)
	f.run(func() grid {
		sums, strip := f.newSums(), f.field(stripBytesField)
		codes, scales, minimums := f.weights(codesField), f.weights(scalesField), reg.Register(nil)
		if minimum {
			minimums = f.weights(minimumsField)
		}
		weights := func(line int) (loaders []loader) {
			for _, source := range f.lines(codes, strip, line*codeLines/8) {
				loaders = append(loaders, func() reg.VecVirtual {
					if form == "nibble" {
						return f.widen(source, line%2)
					}
					return set.width.LoadIntegers(source)
				})
			}
			return loaders
		}
		groups := 32 / groupColumns
		recordLines := codeLines + groups
		if minimum {
			recordLines += groups
		}
		prefetchWeights := f.weightsAhead(codes, strip, recordLines)
		simd.Loop(f.name("records"), simd.At(f.task, inputBytesField), recordBytes, func(offset reg.Register) {
			f.prefetchUpcoming(offset, 1)
			prefetchWeights()
			for part := range groups {
				g := group{frame: f, sums: f.inputFields(offset, sumField)}
				if groups > 1 {
					g.sums = f.inputFields(offset, lowerSumField+4*part)
				}
				for half := part; half < part+groupColumns/16; half++ {
					g.laneSums = append(g.laneSums, f.inputFields(offset, laneSumsField+4*half))
				}
				for line := part * groupColumns / 4; line < (part+1)*groupColumns/4; line++ {
					g.weights = append(g.weights, weights(line))
					g.inputs = append(g.inputs, f.inputFields(offset, 4*line))
				}
				products := set.multiply(g)
				f.applyWeightScales(products, f.lines(scales, strip, part))
				if minimum {
					f.subtractMinimums(products, f.lines(minimums, strip, part), g.sums)
				}
				sums.add(products, f.inputFields(offset, scaleField))
			}
			build.ADDQ(operand.U32(codeLines*lineBytes), codes)
			build.ADDQ(operand.U32(groups*lineBytes), scales)
			if minimum {
				build.ADDQ(operand.U32(groups*lineBytes), minimums)
			}
		})
		return sums.finish()
	})
}

// widen returns the codes for which the low (0) or high (1) nibbles of a vector stand.
func (f *frame) widen(source operand.Mem, half int) reg.VecVirtual {
	indices := f.width.Load(source)
	if half == 1 {
		build.VPSRLW(operand.U8(4), indices, indices)
	}
	build.VANDPS(f.width.Broadcast(simd.Word(0x0f0f0f0f)), indices, indices)
	values, table := f.width.Vector(), simd.At(f.field(valuesField), 0)
	if f.width == simd.AVX512 {
		build.VBROADCASTI32X4(table, values)
	} else {
		build.VBROADCASTI128(table, values)
	}
	build.VPSHUFB(indices, values, indices)
	return indices
}

// subtractMinimums adds minimum/128 times the stored sum, which is -128 times the codes' sum.
func (f *frame) subtractMinimums(products grid, minimums, storedSums []operand.Mem) {
	var loaded []reg.VecVirtual
	for _, line := range minimums {
		loaded = append(loaded, f.width.Load(line))
	}
	for token, field := range storedSums {
		sum := f.width.BroadcastIntegers(field)
		build.VCVTDQ2PS(sum, sum)
		for index, minimum := range loaded {
			build.VFMADD231PS(sum, minimum, products[token][index])
		}
	}
}
