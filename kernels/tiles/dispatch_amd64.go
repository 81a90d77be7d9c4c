//go:build amd64 && !noasm

package tiles

import (
	"unsafe"

	"github.com/moeval/moeval/kernels"
)

type tile = func(task *byte)

// groupTiles is one way to multiply bytes, for each kind of group.
type groupTiles struct{ of32, of32Minimum, of16, of16Minimum tile }

func (g *groupTiles) of(kind Kind) tile {
	switch {
	case kind.Group == 32 && kind.HasMinimum:
		return g.of32Minimum
	case kind.Group == 32:
		return g.of32
	case kind.HasMinimum:
		return g.of16Minimum
	}
	return g.of16
}

// routines is a tier's tiles and bare loops. A tier with a dot product of bytes needs no tiles for small codes.
type routines struct {
	float, short, fiveBit                     tile
	bytes, nibbles, small                     groupTiles
	floatPeak, shortPeak, bytePeak, smallPeak func(rounds int)
}

var tiers = [...]routines{
	kernels.AVX2: {
		float: floatTileAVX2, short: shortTileAVX2, fiveBit: fiveBitTile32MinimumAVX2,
		bytes:     groupTiles{integerTile32AVX2, integerTile32MinimumAVX2, integerTile16AVX2, integerTile16MinimumAVX2},
		nibbles:   groupTiles{nibbleTile32AVX2, nibbleTile32MinimumAVX2, nibbleTile16AVX2, nibbleTile16MinimumAVX2},
		small:     groupTiles{smallTile32AVX2, smallTile32MinimumAVX2, smallTile16AVX2, smallTile16MinimumAVX2},
		floatPeak: floatPeakAVX2, shortPeak: shortPeakAVX2, bytePeak: integerPeakAVX2, smallPeak: smallPeakAVX2,
	},
	kernels.AVXVNNI: {
		float: floatTileAVX2, short: shortTileAVXVNNI,
		bytes: groupTiles{
			integerTile32AVXVNNI, integerTile32MinimumAVXVNNI, integerTile16AVXVNNI, integerTile16MinimumAVXVNNI,
		},
		nibbles: groupTiles{
			nibbleTile32AVXVNNI, nibbleTile32MinimumAVXVNNI, nibbleTile16AVXVNNI, nibbleTile16MinimumAVXVNNI,
		},
		floatPeak: floatPeakAVX2, shortPeak: shortPeakAVXVNNI, bytePeak: integerPeakAVXVNNI,
	},
	kernels.AVX512: {
		float: floatTileAVX512, short: shortTileAVX512, fiveBit: fiveBitTile32MinimumAVX512,
		bytes: groupTiles{
			integerTile32AVX512, integerTile32MinimumAVX512, integerTile16AVX512, integerTile16MinimumAVX512,
		},
		nibbles: groupTiles{
			nibbleTile32AVX512, nibbleTile32MinimumAVX512, nibbleTile16AVX512, nibbleTile16MinimumAVX512,
		},
		small:     groupTiles{smallTile32AVX512, smallTile32MinimumAVX512, smallTile16AVX512, smallTile16MinimumAVX512},
		floatPeak: floatPeakAVX512, shortPeak: shortPeakAVX512, bytePeak: integerPeakAVX512,
		smallPeak: smallPeakAVX512,
	},
	kernels.VNNI: {
		float: floatTileAVX512, short: shortTileVNNI,
		bytes:     groupTiles{integerTile32VNNI, integerTile32MinimumVNNI, integerTile16VNNI, integerTile16MinimumVNNI},
		nibbles:   groupTiles{nibbleTile32VNNI, nibbleTile32MinimumVNNI, nibbleTile16VNNI, nibbleTile16MinimumVNNI},
		floatPeak: floatPeakAVX512, shortPeak: shortPeakVNNI, bytePeak: integerPeakVNNI,
	},
}

// method is how the active tier multiplies a kind of weights.
type method struct {
	tile tile
	bias byte // that is added to each 8-bit code: x86-64 multiplies unsigned bytes by signed ones
	peak func(rounds int)
}

func methodFor(kind Kind) method {
	tier := kernels.Active()
	own := &tiers[tier]
	// span is the number of products in a group, times the range of a code. Half of them are summed in each 16-bit
	// lane, with activations of up to 127, and 512 / 2 × 127 still fits. Signed codes are half as large.
	span := kind.Group << kind.CodeBits
	switch {
	case kind.Short && tier == kernels.VNNI && addsBesideMultiplying:
		return method{shortTileWinogradVNNI, 0, shortPeakWinogradVNNI}
	case kind.Short:
		return method{own.short, 0, own.shortPeak}
	case !kind.Integer():
		return method{own.float, 0, own.floatPeak}
	case kind.Nibbles != nil:
		return method{own.nibbles.of(kind), 0, own.bytePeak}
	case hasDotProduct():
		return method{own.bytes.of(kind), 128, own.bytePeak}
	case kind.CodeBits == 0 || tier == kernels.Portable:
	case !kind.HasMinimum && span <= 1024:
		return method{own.small.of(kind), 32, own.smallPeak}
	case kind.HasMinimum && span <= 512:
		return method{own.small.of(kind), 0, own.smallPeak}
	case kind.HasMinimum && kind.Group == 32 && kind.CodeBits == 5:
		return method{own.fiveBit, 16, own.smallPeak}
	}
	return method{own.bytes.of(kind), 0, own.bytePeak}
}

// tileTokens is the number of tokens that the tile for a kind takes at once.
func tileTokens(kind Kind) int {
	if kind.Short && kernels.Active() == kernels.AVX2 {
		return 4 // Winograd's inner product needs the registers of the other two
	}
	return Tokens
}

func hasDotProduct() bool {
	return kernels.Active() == kernels.VNNI || kernels.Active() == kernels.AVXVNNI
}

// packCodes lays out a band's 8-bit codes for the active tier's tile.
func packCodes(strip []uint32, band *Band, kind Kind, words int) {
	transposeRows(strip, asWords(band.codes), band.codeStride/4, words, methodFor(kind).bias)
}

func runTile(t *task, kind Kind) {
	if kernels.Active() == kernels.Portable {
		portableTile(t, kind)
		return
	}
	if kind.Nibbles != nil {
		t.values = &kind.Nibbles.values
		if hasDotProduct() {
			t.values = &kind.Nibbles.biased
		}
	}
	methodFor(kind).tile(unescaped((*byte)(unsafe.Pointer(t))))
}

// HasNibbleTiles reports whether a panel of Nibbles is multiplied at full speed.
func HasNibbleTiles() bool { return kernels.Active() != kernels.Portable }

// HasShortTiles reports whether Shorts are multiplied faster than float32.
func HasShortTiles() bool { return kernels.Active() != kernels.Portable }

// transposeWide does as many of transpose's columns as it can, and returns their number.
func transposeWide(strip, rows []uint32, stride, columns int, biases uint32) int {
	columns &^= 3
	switch {
	case columns == 0 || kernels.Active() == kernels.Portable:
		return 0
	case kernels.Active().Has512Bits():
		transposeAVX512(&strip[0], &rows[0], 4*stride, 4*columns, biases)
	default:
		transposeAVX2(&strip[0], &rows[0], 4*stride, 4*columns, biases)
	}
	return columns
}

func quantizeWide(records []Record, values []float32) bool {
	if kernels.Active() == kernels.Portable {
		return false
	}
	quantizeAVX2((*byte)(unsafe.Pointer(&records[0])), &values[0], len(values))
	return true
}

func roundShortsWide(shorts []Short, values []float32, l shortLimits) bool {
	target, count := (*byte)(unsafe.Pointer(&shorts[0])), len(shorts)*ShortValues
	switch {
	case kernels.Active() == kernels.Portable:
		return false
	case kernels.Active().Has512Bits():
		roundShortsAVX512(target, &values[:count][0], count, l.largest, l.norm, l.scaleBits)
	default:
		roundShortsAVX2(target, &values[:count][0], count, l.largest, l.norm, l.scaleBits)
	}
	return true
}

// BareLoop multiplies and adds operands of a kind on registers alone, which no tile can beat, and returns
// the operations done (two for each multiply-add). It returns 0 for a tier with no such loop.
func BareLoop(kind Kind, rounds int) (operations float64) {
	if kernels.Active() == kernels.Portable {
		return 0
	}
	lanes := 8
	if kernels.Active().Has512Bits() {
		lanes = 16
	}
	if kind.Integer() || kind.Short {
		lanes *= 4 // columns for each sum in a round
	}
	methodFor(kind).peak(rounds)
	return 2 * 12 * float64(lanes) * float64(rounds)
}

// Prefetch starts loading bytes into the processor's cache. Its own prefetcher stops at the end of each
// page, and a mapped file's pages are small.
func Prefetch(data []byte) {
	if len(data) > 0 {
		prefetchLines(&data[0], len(data))
	}
}
