// Command tiles writes the amd64 assembly of kernels/tiles.
package main

import (
	"github.com/mmcloughlin/avo/build"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// The layout that kernels/tiles documents.
const (
	tokens      = 6  // input rows in a tile
	fewTokens   = 2  // in its narrow form, for generation and for the last of a batch
	lineBytes   = 64 // one 32-bit word of each of a strip's 16 rows
	recordBytes = 48 // 32 activations: codes, then the four fields below

	scaleField    = 32
	sumField      = 36
	lowerSumField = 40 // the upper half's follows it
)

func main() {
	simd.Begin()
	for _, width := range []simd.Width{simd.AVX2, simd.AVX512} {
		floatTile(width)
		transpose(width)
	}
	for _, set := range []integerSet{avx2Set, avx512Set, vnniSet} {
		for _, group := range []int{32, 16} {
			for _, nibbles := range []bool{false, true} {
				integerTile(set, group, false, nibbles)
				integerTile(set, group, true, nibbles)
			}
		}
	}
	quantize()
	prefetch()
	peaks()
	build.Generate()
}
