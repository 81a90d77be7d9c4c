package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// The layout of tiles.Short, in 32-bit words. A strip has a line for each.
const (
	shortCodeWords = 32
	shortScaleWord = 32
	shortPairsWord = 33
	shortWords     = 34
)

// shortSet is one way to multiply 16-bit codes. All give the same integers.
type shortSet struct {
	name string
	shape
	// multiplyAdd adds the products of two pairs of columns, summed in each pair.
	multiplyAdd func(width simd.Width, a, b, sum reg.VecVirtual)
	// winograd is how many tokens in three take Winograd's inner product (1968), which trades a multiplication
	// for two additions:
	//
	//	x₀·w₀ + x₁·w₁ = (x₀ + w₁)·(x₁ + w₀) - x₀·x₁ - w₀·w₁
	//
	// The last two terms are stored with the operands. AMD's cores have two vector pipes that multiply and two
	// more that only add, and with VNNI two tokens in three fill all four. Without it, both forms take four
	// instructions, and this one waits less for the pipes that multiply.
	winograd int
}

func dotShorts(_ simd.Width, a, b, sum reg.VecVirtual) { build.VPDPWSSD(a, b, sum) }

func multiplyThenAdd(width simd.Width, a, b, sum reg.VecVirtual) {
	product := width.Vector()
	build.VPMADDWD(a, b, product)
	build.VPADDD(product, sum, sum)
}

func (set shortSet) trades(token int) bool { return token%3 < set.winograd }

// addTwoWords adds inputs[0]·weights[0] + inputs[1]·weights[1] to a token's sum.
func (set shortSet) addTwoWords(token int, inputs, weights [2]reg.VecVirtual, sum reg.VecVirtual) {
	if !set.trades(token) {
		set.multiplyAdd(set.width, inputs[0], weights[0], sum)
		set.multiplyAdd(set.width, inputs[1], weights[1], sum)
		return
	}
	left, right := set.width.Vector(), set.width.Vector()
	build.VPADDW(inputs[0], weights[1], left)
	build.VPADDW(inputs[1], weights[0], right)
	set.multiplyAdd(set.width, left, right, sum)
}

// shortTile writes a tile of the set's shape, which has two vectors of rows.
func shortTile(set shortSet) {
	f := newFrame("shortTile"+set.name, "equals shortTile.", set.shape)
	f.run(func() grid {
		sums, strip := f.newSums(), f.field(stripBytesField)
		weights, offset := f.weights(codesField), build.GP64()
		build.XORQ(offset, offset)
		f.label("records")
		f.prefetchUpcoming(offset, 3)
		products := set.start(f, f.lines(weights, strip, shortPairsWord), f.inputFields(offset, 4*shortPairsWord))

		const unrolled = 16 // words
		simd.Loop(f.name("words"), operand.U8(shortCodeWords), unrolled, func(reg.Register) {
			for word := 0; word < unrolled; word += 2 {
				lines := [2][]operand.Mem{f.lines(weights, strip, word), f.lines(weights, strip, word+1)}
				inputs := [2][]operand.Mem{f.inputFields(offset, 4*word), f.inputFields(offset, 4*word+4)}
				set.step(products, lines, inputs)
			}
			build.ADDQ(operand.U32(unrolled*lineBytes), weights)
			build.ADDQ(operand.U8(4*unrolled), offset)
		})

		const rest = shortWords - shortCodeWords
		f.applyWeightScales(products, f.lines(weights, strip, shortScaleWord-shortCodeWords))
		sums.add(products, f.inputFields(offset, 4*(shortScaleWord-shortCodeWords)))
		build.ADDQ(operand.U32(rest*lineBytes), weights)
		build.ADDQ(operand.U8(4*rest), offset)
		build.CMPQ(offset, simd.At(f.task, inputBytesField))
		build.JLT(f.target("records"))
		return sums.finish()
	})
}

// start returns a record's products before its first column: zeros, or the terms that Winograd's form takes away.
func (set shortSet) start(f *frame, weightPairs, inputPairs []operand.Mem) grid {
	products := f.grid(set.width.Vector)
	for token, vectors := range products {
		if !set.trades(token) {
			for index := range vectors {
				vectors[index] = set.width.Zero()
			}
			continue
		}
		own := set.width.BroadcastIntegers(inputPairs[token])
		for index, product := range vectors {
			build.VPADDD(weightPairs[index], own, product)
		}
	}
	return products
}

// step adds the products of two words: lines is [word][vector], and inputs [word][token].
func (set shortSet) step(products grid, lines, inputs [2][]operand.Mem) {
	if set.winograd == 0 { // a word at a time takes fewer registers
		for word := range lines {
			weights := []reg.VecVirtual{set.width.LoadIntegers(lines[word][0]), set.width.LoadIntegers(lines[word][1])}
			for token, input := range inputs[word] {
				codes := set.width.BroadcastIntegers(input)
				for vector, weight := range weights {
					set.multiplyAdd(set.width, codes, weight, products[token][vector])
				}
			}
		}
		return
	}
	var weights [2][2]reg.VecVirtual // [vector][word]
	for vector := range weights {
		for word := range weights[vector] {
			weights[vector][word] = set.width.LoadIntegers(lines[word][vector])
		}
	}
	for token, sums := range products {
		var codes [2]reg.VecVirtual
		for word := range codes {
			codes[word] = set.width.BroadcastIntegers(inputs[word][token])
		}
		for vector, sum := range sums {
			set.addTwoWords(token, codes, weights[vector], sum)
		}
	}
}
