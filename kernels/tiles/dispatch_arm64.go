//go:build arm64 && !noasm

package tiles

import "github.com/moeval/moeval/kernels"

// The assembly takes its offsets from the compiler, but its shape is fixed.
var _ [6][16]float32 = [Tokens][StripRows]float32{}

// runTile calls each routine by name: through a table of functions, the task would escape to the heap.
func runTile(t *task, kind Kind) {
	switch {
	case !hasTile(kind.Integer()) || kind.Nibbles != nil:
		portableTile(t, kind)
	case !kind.Integer():
		floatTileNEON(t)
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

// HasNibbleTiles reports whether a panel of Nibbles is multiplied at full speed.
func HasNibbleTiles() bool { return false }

func hasTile(integer bool) bool {
	return kernels.Active() == kernels.NEON && (!integer || kernels.HasSDOT())
}

// transposeWide does as many of transpose's columns as it can, and returns their number. No tile here
// needs its codes flipped.
func transposeWide(strip, rows []uint32, stride, columns int, flip uint32) int {
	columns &^= 3
	if columns == 0 || flip != 0 || kernels.Active() != kernels.NEON {
		return 0
	}
	transposeNEON(&strip[0], &rows[0], 4*stride, columns)
	return columns
}

func quantizeWide(records []Record, values []float32) bool {
	if kernels.Active() != kernels.NEON {
		return false
	}
	quantizeNEON(&records[0], &values[0], len(values))
	return true
}

// BareLoop runs the active tier's multiply-add on registers alone, which no tile can beat, and returns
// the operations done (two for each multiply-add). It returns 0 for a tier with no such loop.
func BareLoop(integer bool, rounds int) (operations float64) {
	if !hasTile(integer) {
		return 0
	}
	loop, lanes := floatPeakNEON, 4
	if integer {
		loop, lanes = integerPeakNEON, 16
	}
	loop(rounds)
	return 2 * 24 * float64(lanes) * float64(rounds)
}

// Prefetch does nothing on this architecture.
func Prefetch([]byte) {}
