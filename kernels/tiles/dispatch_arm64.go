//go:build arm64 && !noasm

package tiles

import "github.com/moeval/moeval/kernels"

// The assembly takes its offsets from the compiler, but its shape is fixed.
var _ [6][16]float32 = [Tokens][StripRows]float32{}

// runTile calls each routine by name: through a table of functions, the task would escape to the heap.
func runTile(t *task, kind Kind) {
	switch {
	case !hasTile(kind.Integer()) || kind.Nibbles != nil || kind.Short:
		portableTile(t, kind)
	case !kind.Integer():
		floatTileNEON(t)
	case kernels.Active() == kernels.I8MM:
		runMatrixTile(t, kind)
	case kind.Group == 32 && kind.HasMinimum:
		integerTile32MinimumNEON(t)
	case kind.Group == 32:
		integerTile32NEON(t)
	case kind.HasMinimum:
		integerTile16MinimumNEON(t)
	default:
		integerTile16NEON(t)
	}
}

func runMatrixTile(t *task, kind Kind) {
	switch {
	case kind.Group == 32 && kind.HasMinimum:
		matrixTile32MinimumNEON(t)
	case kind.Group == 32:
		matrixTile32NEON(t)
	case kind.HasMinimum:
		matrixTile16MinimumNEON(t)
	default:
		matrixTile16NEON(t)
	}
}

// packCodes lays out a band's 8-bit codes for the active tier's tile.
func packCodes(strip []uint32, band *Band, kind Kind, words int) {
	transposeRows(strip, asWords(band.codes), band.codeStride/4, words, 0)
	if kernels.Active() == kernels.I8MM && kind.Nibbles == nil {
		pairLinesNEON(&strip[0], words)
	}
}

// HasNibbleTiles reports whether a panel of Nibbles is multiplied at full speed.
func HasNibbleTiles() bool { return false }

func tileTokens(Kind) int { return Tokens }

// HasShortTiles reports whether Shorts are multiplied faster than float32.
func HasShortTiles() bool { return false }

func roundShortsWide([]Short, []float32, shortLimits) bool { return false }

// secondCacheBytes is the least share of a second-level cache that a core of such processors has.
func secondCacheBytes() int { return 512 << 10 }

func hasTile(integer bool) bool {
	return kernels.Active().IsArm() && (!integer || kernels.HasSDOT())
}

// transposeWide does as many of transpose's columns as it can, and returns their number. No tile here
// needs a bias.
func transposeWide(strip, rows []uint32, stride, columns int, biases uint32) int {
	columns &^= 3
	if columns == 0 || biases != 0 || !kernels.Active().IsArm() {
		return 0
	}
	transposeNEON(&strip[0], &rows[0], 4*stride, columns)
	return columns
}

func quantizeWide(records []Record, values []float32) bool {
	if !kernels.Active().IsArm() {
		return false
	}
	quantizeNEON(&records[0], &values[0], len(values))
	return true
}

// BareLoop runs the active tier's multiply-add on registers alone, which no tile can beat, and returns
// the operations done (two for each multiply-add). It returns 0 for a tier with no such loop.
func BareLoop(kind Kind, rounds int) (operations float64) {
	integer := kind.Integer()
	if !hasTile(integer) || kind.Short {
		return 0
	}
	loop, lanes := floatPeakNEON, 4
	if integer && kernels.Active() == kernels.I8MM {
		loop, lanes = matrixPeakNEON, 32
	} else if integer {
		loop, lanes = integerPeakNEON, 16
	}
	loop(rounds)
	return 2 * 24 * float64(lanes) * float64(rounds)
}

// Prefetch does nothing on this architecture.
func Prefetch([]byte) {}
