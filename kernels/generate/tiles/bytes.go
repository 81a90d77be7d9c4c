package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// This file has the ways to multiply a group of weight codes by 8-bit activations. All give the same integers.

// eachProduct calls emit for every vector of weights and every token's four codes, broadcast.
func (g group) eachProduct(emit func(line, token, vector int, weight, codes reg.VecVirtual)) {
	for line, loaders := range g.weights {
		var loaded []reg.VecVirtual
		for _, load := range loaders {
			loaded = append(loaded, load())
		}
		for token, input := range g.inputs[line] {
			codes := g.width.BroadcastIntegers(input)
			for vector, weight := range loaded {
				emit(line, token, vector, weight, codes)
			}
		}
	}
}

// repeated returns a token's registers, which all start as the first.
func (g group) repeated(first reg.VecVirtual) []reg.VecVirtual {
	registers := []reg.VecVirtual{first}
	for range g.vectors - 1 {
		next := g.width.Vector()
		build.VMOVAPS(first, next)
		registers = append(registers, next)
	}
	return registers
}

// dotProducts needs VNNI, and codes that are stored plus 128. The products start from the activations' stored
// sum, which cancels that.
func dotProducts(g group) (products grid) {
	for _, sum := range g.sums {
		products = append(products, g.repeated(g.width.BroadcastIntegers(sum)))
	}
	g.eachProduct(func(_, token, vector int, weight, codes reg.VecVirtual) {
		build.VPDPBUSD(codes, weight, products[token][vector])
	})
	return products
}

// Without VNNI, pairs of products are summed in 16 bits. Multiplying |w| by sign(w)·x keeps them
// under 2·128·127, so they cannot saturate.

// signedProductsAVX2 inverts the bits of x in place of negating it, because on AMD's cores VPSIGNB competes with the
// multiplications. That gives -x - 1, so each product with a negative weight comes out |w| too low, which the
// excess makes good. A pair's sum still fits, at -2·128·128.
func signedProductsAVX2(g group) grid {
	products, ones := g.grid(g.width.Zero), g.ones()
	zero, excess := g.width.Zero(), g.width.Zero()
	for line, loaders := range g.weights {
		magnitude, negative := loaders[0](), build.YMM()
		build.VPCMPGTB(magnitude, zero, negative)
		build.VPABSB(magnitude, magnitude)
		g.addToLanes(magnitude, negative, excess)
		for token, input := range g.inputs[line] {
			codes := g.width.BroadcastIntegers(input)
			build.VPXOR(negative, codes, codes)
			addPairs(magnitude, codes, ones, products[token][0])
		}
	}
	build.VPMADDWD(ones, excess, excess)
	for _, vectors := range products {
		build.VPSUBD(excess, vectors[0], vectors[0])
	}
	return products
}

func signedProductsAVX512(g group) grid {
	products := g.grid(g.width.Zero)
	for line, loaders := range g.weights {
		zero, ones := g.width.Zero(), g.ones()
		for vector, load := range loaders {
			magnitude, negative := load(), build.K()
			build.VPMOVB2M(magnitude, negative)
			build.VPABSB(magnitude, magnitude)
			for token, input := range g.inputs[line] {
				codes := g.width.BroadcastIntegers(input)
				build.VPSUBB(codes, zero, negative, codes)
				addPairs(magnitude, codes, ones, products[token][vector])
			}
		}
	}
	return products
}

func (f *frame) ones() reg.VecVirtual { return f.width.BroadcastIntegers(simd.Word(0x00010001)) }

func addPairs(unsigned, signed, ones, products reg.VecVirtual) {
	build.VPMADDUBSW(signed, unsigned, signed)
	build.VPMADDWD(ones, signed, signed)
	build.VPADDD(signed, products, products)
}

// Codes of few bits need no sign trick, and a whole group sums in 16 bits: two instructions for each vector of
// products in place of four. Each output has two such lanes, which take alternate pairs of columns.

// smallProducts is for unsigned codes below 512/columns.
func smallProducts(g group) grid {
	lanes := g.grid(g.width.Vector)
	g.eachProduct(func(line, token, vector int, weight, codes reg.VecVirtual) {
		if line == 0 {
			build.VPMADDUBSW(codes, weight, lanes[token][vector])
			return
		}
		g.addToLanes(weight, codes, lanes[token][vector])
	})
	return g.joinLanes(lanes)
}

// centredProducts is for signed codes within ±512/columns, which are stored plus 32. The lanes start from the
// activations' laneSums, which cancel that. They may wrap around on the way, but end in range.
func centredProducts(g group) (lanes grid) {
	for token := range g.frame.inputs {
		start := g.width.BroadcastIntegers(g.laneSums[0][token])
		for _, half := range g.laneSums[1:] {
			build.VPADDW(g.width.BroadcastIntegers(half[token]), start, start)
		}
		lanes = append(lanes, g.repeated(start))
	}
	g.eachProduct(func(_, token, vector int, weight, codes reg.VecVirtual) {
		g.addToLanes(weight, codes, lanes[token][vector])
	})
	return g.joinLanes(lanes)
}

// recentredProducts is for unsigned codes of five bits, 32 to a group. They are stored plus 16, which makes
// them signed codes that are 16 too low.
func recentredProducts(g group) grid {
	products := centredProducts(g)
	for token, field := range g.sums {
		sum := g.width.BroadcastIntegers(field)
		build.VPSRAD(operand.U8(3), sum, sum) // -16 times the activations' sum
		for _, product := range products[token] {
			build.VPSUBD(sum, product, product)
		}
	}
	return products
}

func (g group) addToLanes(weight, codes, lanes reg.VecVirtual) {
	pairs := g.width.Vector()
	build.VPMADDUBSW(codes, weight, pairs)
	build.VPADDW(pairs, lanes, lanes)
}

func (g group) joinLanes(lanes grid) grid {
	ones := g.ones()
	for _, vectors := range lanes {
		for _, vector := range vectors {
			build.VPMADDWD(ones, vector, vector)
		}
	}
	return lanes
}
