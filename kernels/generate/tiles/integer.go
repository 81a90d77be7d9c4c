package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// integerSet is one way to multiply bytes.
type integerSet struct {
	name    string
	width   simd.Width
	vectors int
	// biased says that weight codes are stored plus 128, so a group's products start from the
	// activations' stored sum, which cancels the bias.
	biased bool
	// step adds the products of four columns to products[token][vector].
	step func(products [][]reg.VecVirtual, weights []loader, inputs []operand.Mem)
}

// loader puts a vector of weight codes into a new register.
type loader func() reg.VecVirtual

var (
	avx2Set   = integerSet{"AVX2", simd.AVX2, 1, false, avx2Step}
	avx512Set = integerSet{"AVX512", simd.AVX512, 2, false, avx512Step}
	vnniSet   = integerSet{"VNNI", simd.AVX512, 2, true, vnniStep}
)

func vnniStep(products [][]reg.VecVirtual, weights []loader, inputs []operand.Mem) {
	loaded := []reg.VecVirtual{weights[0](), weights[1]()}
	for token, input := range inputs {
		codes := simd.AVX512.Broadcast(input)
		for index, weight := range loaded {
			build.VPDPBUSD(codes, weight, products[token][index])
		}
	}
}

// Without VNNI, pairs of products are summed in 16 bits. Multiplying |w| by sign(w)·x keeps them
// under 2·128·127, so they cannot saturate.

func avx2Step(products [][]reg.VecVirtual, weights []loader, inputs []operand.Mem) {
	weight, magnitude := weights[0](), build.YMM()
	ones := simd.AVX2.Broadcast(simd.Word(0x00010001))
	build.VPABSB(weight, magnitude)
	for token, input := range inputs {
		codes := build.YMM()
		build.VPBROADCASTD(input, codes)
		build.VPSIGNB(weight, codes, codes)
		addPairs(magnitude, codes, ones, products[token][0])
	}
}

func avx512Step(products [][]reg.VecVirtual, weights []loader, inputs []operand.Mem) {
	zero, ones := simd.AVX512.Zero(), simd.AVX512.Broadcast(simd.Word(0x00010001))
	for index, load := range weights {
		magnitude, negative := load(), build.K()
		build.VPMOVB2M(magnitude, negative)
		build.VPABSB(magnitude, magnitude)
		for token, input := range inputs {
			codes := simd.AVX512.Broadcast(input)
			build.VPSUBB(codes, zero, negative, codes)
			addPairs(magnitude, codes, ones, products[token][index])
		}
	}
}

func addPairs(unsigned, signed, ones, products reg.VecVirtual) {
	build.VPMADDUBSW(signed, unsigned, signed)
	build.VPMADDWD(ones, signed, signed)
	build.VPADDD(signed, products, products)
}

// integerTile writes a tile of 6 tokens by 32 rows (512-bit sets) or 8 rows (AVX2).
func integerTile(set integerSet, group int, minimum, nibbles bool) {
	name, codeLines := fmt.Sprintf("integerTile%d", group), 8
	if nibbles {
		name, codeLines = fmt.Sprintf("nibbleTile%d", group), 4
	}
	if minimum {
		name += "Minimum"
	}
	f := newFrame(name+set.name, "equals integerTile for such weights.", set.width, set.vectors)
	f.run(func(sums [][]reg.VecVirtual) {
		strip := f.field(stripBytesField)
		codes, scales, minimums := f.weights(codesField), f.weights(scalesField), reg.Register(nil)
		if minimum {
			minimums = f.weights(minimumsField)
		}
		lines := func(base reg.Register, line int) []operand.Mem {
			both := []operand.Mem{simd.At(base, line*lineBytes), simd.Indexed(base, strip, 1, line*lineBytes)}
			return both[:set.vectors]
		}
		weights := func(line int) (loaders []loader) {
			for _, source := range lines(codes, line*codeLines/8) {
				loaders = append(loaders, func() reg.VecVirtual {
					if nibbles {
						return f.widen(source, line%2)
					}
					return set.width.Load(source)
				})
			}
			return loaders
		}
		groups := 32 / group
		recordLines := codeLines + groups
		if minimum {
			recordLines += groups
		}
		prefetchWeights := f.weightsAhead(codes, strip, recordLines)
		simd.Loop(f.name("records"), simd.At(f.task, inputBytesField), recordBytes, func(offset reg.Register) {
			record := func(field int) (fields []operand.Mem) {
				for _, input := range f.inputs {
					fields = append(fields, simd.Indexed(input, offset, 1, field))
				}
				return fields
			}
			f.prefetchUpcoming(offset)
			prefetchWeights()
			for part := range groups {
				stored := record(sumField)
				if groups > 1 {
					stored = record(lowerSumField + 4*part)
				}
				products := set.start(stored)
				for line := part * group / 4; line < (part+1)*group/4; line++ {
					set.step(products, weights(line), record(4*line))
				}
				set.scale(products, lines(scales, part))
				if minimum {
					set.subtractMinimums(products, lines(minimums, part), stored)
				}
				for token, field := range record(scaleField) {
					scale := set.width.Broadcast(field)
					for index, product := range products[token] {
						build.VFMADD231PS(scale, product, sums[token][index])
					}
				}
			}
			build.ADDQ(operand.U32(codeLines*lineBytes), codes)
			build.ADDQ(operand.U32(groups*lineBytes), scales)
			if minimum {
				build.ADDQ(operand.U32(groups*lineBytes), minimums)
			}
		})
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

func (set integerSet) start(storedSums []operand.Mem) [][]reg.VecVirtual {
	products := make([][]reg.VecVirtual, len(storedSums))
	for token, sum := range storedSums {
		if !set.biased {
			for range set.vectors {
				products[token] = append(products[token], set.width.Zero())
			}
			continue
		}
		first, second := set.width.Broadcast(sum), set.width.Vector()
		build.VMOVAPS(first, second)
		products[token] = []reg.VecVirtual{first, second}
	}
	return products
}

// scale turns integer products into float32 and applies the weights' scales.
func (set integerSet) scale(products [][]reg.VecVirtual, scales []operand.Mem) {
	for index, line := range scales {
		scale := set.width.Load(line)
		for _, vectors := range products {
			build.VCVTDQ2PS(vectors[index], vectors[index])
			build.VMULPS(scale, vectors[index], vectors[index])
		}
	}
}

// subtractMinimums adds minimum/128 times the stored sum, which is -128 times the codes' sum.
func (set integerSet) subtractMinimums(products [][]reg.VecVirtual, minimums, storedSums []operand.Mem) {
	var loaded []reg.VecVirtual
	for _, line := range minimums {
		loaded = append(loaded, set.width.Load(line))
	}
	for token, field := range storedSums {
		sum := set.width.Broadcast(field)
		build.VCVTDQ2PS(sum, sum)
		for index, minimum := range loaded {
			build.VFMADD231PS(sum, minimum, products[token][index])
		}
	}
}
