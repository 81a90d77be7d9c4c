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
	step func(products [][]reg.VecVirtual, weights, inputs []operand.Mem)
}

var (
	avx2Set   = integerSet{"AVX2", simd.AVX2, 1, false, avx2Step}
	avx512Set = integerSet{"AVX512", simd.AVX512, 2, false, avx512Step}
	vnniSet   = integerSet{"VNNI", simd.AVX512, 2, true, vnniStep}
)

func vnniStep(products [][]reg.VecVirtual, weights, inputs []operand.Mem) {
	loaded := []reg.VecVirtual{simd.AVX512.Load(weights[0]), simd.AVX512.Load(weights[1])}
	for token, input := range inputs {
		codes := simd.AVX512.Broadcast(input)
		for index, weight := range loaded {
			build.VPDPBUSD(codes, weight, products[token][index])
		}
	}
}

// Without VNNI, pairs of products are summed in 16 bits. Multiplying |w| by sign(w)·x keeps them
// under 2·128·127, so they cannot saturate.

func avx2Step(products [][]reg.VecVirtual, weights, inputs []operand.Mem) {
	weight, magnitude := simd.AVX2.Load(weights[0]), build.YMM()
	ones := simd.AVX2.Broadcast(simd.Word(0x00010001))
	build.VPABSB(weight, magnitude)
	for token, input := range inputs {
		codes := build.YMM()
		build.VPBROADCASTD(input, codes)
		build.VPSIGNB(weight, codes, codes)
		addPairs(magnitude, codes, ones, products[token][0])
	}
}

func avx512Step(products [][]reg.VecVirtual, weights, inputs []operand.Mem) {
	zero, ones := simd.AVX512.Zero(), simd.AVX512.Broadcast(simd.Word(0x00010001))
	for index, line := range weights {
		magnitude, negative := simd.AVX512.Load(line), build.K()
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
func integerTile(set integerSet, group int, minimum bool) {
	name := fmt.Sprintf("integerTile%d", group)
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
		groups := 32 / group
		simd.Loop(f.name("records"), simd.At(f.task, inputBytesField), recordBytes, func(offset reg.Register) {
			record := func(field int) (fields []operand.Mem) {
				for _, input := range f.inputs {
					fields = append(fields, simd.Indexed(input, offset, 1, field))
				}
				return fields
			}
			f.prefetchUpcoming(offset)
			for part := range groups {
				stored := record(sumField)
				if groups > 1 {
					stored = record(lowerSumField + 4*part)
				}
				products := set.start(stored)
				for line := part * group / 4; line < (part+1)*group/4; line++ {
					set.step(products, lines(codes, line), record(4*line))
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
			build.ADDQ(operand.U32(8*lineBytes), codes)
			build.ADDQ(operand.U32(groups*lineBytes), scales)
			if minimum {
				build.ADDQ(operand.U32(groups*lineBytes), minimums)
			}
		})
	})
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
