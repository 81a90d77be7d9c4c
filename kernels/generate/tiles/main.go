// Command tiles writes the amd64 assembly of kernels/tiles.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/pass"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// The layout that kernels/tiles documents.
const (
	tokens      = 6  // the most input rows in a tile
	fewTokens   = 2  // in its narrow form, for generation and for the last of a batch
	lineBytes   = 64 // one 32-bit word of each of a strip's 16 rows
	recordBytes = 56 // 32 activations: codes, then the fields below

	scaleField    = 32
	sumField      = 36
	lowerSumField = 40 // the upper half's follows it
	laneSumsField = 48 // likewise
)

var (
	narrow = shape{simd.AVX2, tokens, 2}
	wide   = shape{simd.AVX512, tokens, 2}

	byteSets = []integerSet{
		{"AVX2", shape{simd.AVX2, tokens, 1}, signedProductsAVX2},
		{"AVXVNNI", narrow, dotProducts},
		{"AVX512", wide, signedProductsAVX512},
		{"VNNI", wide, dotProducts},
	}
	shortSets = []shortSet{
		{"AVX2", shape{simd.AVX2, 4, 2}, multiplyThenAdd, 3},
		{"AVXVNNI", narrow, dotShorts, 0},
		{"AVX512", wide, multiplyThenAdd, 0},
		{"VNNI", wide, dotShorts, 0},
		{"WinogradVNNI", wide, dotShorts, 2},
	}
)

func main() {
	simd.Begin()
	for _, shape := range []shape{narrow, wide} {
		width := shape.width
		floatTile(width)
		transpose(width)
		roundShorts(width)
		integerTile("small", integerSet{width.Name, shape, smallProducts}, 32, true)
		integerTile("small", integerSet{width.Name, shape, smallProducts}, 16, true)
		integerTile("small", integerSet{width.Name, shape, centredProducts}, 32, false)
		integerTile("small", integerSet{width.Name, shape, centredProducts}, 16, false)
		integerTile("fiveBit", integerSet{width.Name, shape, recentredProducts}, 32, true)
	}
	for _, set := range byteSets {
		for _, groupColumns := range []int{32, 16} {
			for _, form := range []string{"integer", "nibble"} {
				integerTile(form, set, groupColumns, false)
				integerTile(form, set, groupColumns, true)
			}
		}
	}
	for _, set := range shortSets {
		shortTile(set)
	}
	quantize()
	prefetch()
	peaks()
	processor()
	pass.Compile = pass.Concat(pass.Compile, pass.FunctionPass(encodeAVXVNNI))
	build.Generate()
}
