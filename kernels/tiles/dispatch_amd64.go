//go:build amd64 && !noasm

package tiles

import (
	"unsafe"

	"github.com/moeval/moeval/kernels"
)

// runTile calls each routine by name: through a table of functions, the task would escape to the heap.
func runTile(t *task, kind Kind) {
	argument := (*byte)(unsafe.Pointer(t))
	switch tier := kernels.Active(); {
	case tier == kernels.Portable:
		portableTile(t, kind)
	case !kind.Integer() && tier == kernels.AVX2:
		floatTileAVX2(argument)
	case !kind.Integer():
		floatTileAVX512(argument)
	case kind.Nibbles != nil:
		t.values = &kind.Nibbles.values
		if tier == kernels.VNNI {
			t.values = &kind.Nibbles.biased
		}
		runNibbleTile(argument, variant{tier, kind.Group, kind.HasMinimum})
	default:
		runIntegerTile(argument, variant{tier, kind.Group, kind.HasMinimum})
	}
}

type variant struct {
	tier       kernels.Tier
	group      int
	hasMinimum bool
}

func runIntegerTile(task *byte, chosen variant) {
	switch chosen {
	case variant{kernels.VNNI, 32, false}:
		integerTile32VNNI(task)
	case variant{kernels.VNNI, 32, true}:
		integerTile32MinimumVNNI(task)
	case variant{kernels.VNNI, 16, false}:
		integerTile16VNNI(task)
	case variant{kernels.VNNI, 16, true}:
		integerTile16MinimumVNNI(task)
	case variant{kernels.AVX512, 32, false}:
		integerTile32AVX512(task)
	case variant{kernels.AVX512, 32, true}:
		integerTile32MinimumAVX512(task)
	case variant{kernels.AVX512, 16, false}:
		integerTile16AVX512(task)
	case variant{kernels.AVX512, 16, true}:
		integerTile16MinimumAVX512(task)
	case variant{kernels.AVX2, 32, false}:
		integerTile32AVX2(task)
	case variant{kernels.AVX2, 32, true}:
		integerTile32MinimumAVX2(task)
	case variant{kernels.AVX2, 16, false}:
		integerTile16AVX2(task)
	case variant{kernels.AVX2, 16, true}:
		integerTile16MinimumAVX2(task)
	}
}

// HasNibbleTiles reports whether a panel of Nibbles is multiplied at full speed.
func HasNibbleTiles() bool { return kernels.Active() != kernels.Portable }

func runNibbleTile(task *byte, chosen variant) {
	switch chosen {
	case variant{kernels.VNNI, 32, false}:
		nibbleTile32VNNI(task)
	case variant{kernels.VNNI, 32, true}:
		nibbleTile32MinimumVNNI(task)
	case variant{kernels.VNNI, 16, false}:
		nibbleTile16VNNI(task)
	case variant{kernels.VNNI, 16, true}:
		nibbleTile16MinimumVNNI(task)
	case variant{kernels.AVX512, 32, false}:
		nibbleTile32AVX512(task)
	case variant{kernels.AVX512, 32, true}:
		nibbleTile32MinimumAVX512(task)
	case variant{kernels.AVX512, 16, false}:
		nibbleTile16AVX512(task)
	case variant{kernels.AVX512, 16, true}:
		nibbleTile16MinimumAVX512(task)
	case variant{kernels.AVX2, 32, false}:
		nibbleTile32AVX2(task)
	case variant{kernels.AVX2, 32, true}:
		nibbleTile32MinimumAVX2(task)
	case variant{kernels.AVX2, 16, false}:
		nibbleTile16AVX2(task)
	case variant{kernels.AVX2, 16, true}:
		nibbleTile16MinimumAVX2(task)
	}
}

// transposeWide does as many of transpose's columns as it can, and returns their number.
func transposeWide(strip, rows []uint32, stride, columns int, flip uint32) int {
	columns &^= 3
	switch {
	case columns == 0 || kernels.Active() == kernels.Portable:
		return 0
	case kernels.Active() == kernels.AVX2:
		transposeAVX2(&strip[0], &rows[0], 4*stride, 4*columns, flip)
	default:
		transposeAVX512(&strip[0], &rows[0], 4*stride, 4*columns, flip)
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

// BareLoop runs the active tier's multiply-add on registers alone, which no tile can beat, and returns
// the operations done (two for each multiply-add). It returns 0 for a tier with no such loop.
func BareLoop(integer bool, rounds int) (operations float64) {
	tier := kernels.Active()
	loops := map[kernels.Tier]func(int){
		kernels.AVX2: floatPeakAVX2, kernels.AVX512: floatPeakAVX512, kernels.VNNI: floatPeakAVX512,
	}
	lanes := 16
	if integer {
		loops = map[kernels.Tier]func(int){
			kernels.AVX2: integerPeakAVX2, kernels.AVX512: integerPeakAVX512, kernels.VNNI: integerPeakVNNI,
		}
		lanes = 64
	}
	if tier == kernels.Portable {
		return 0
	}
	if tier == kernels.AVX2 {
		lanes /= 2
	}
	loops[tier](rounds)
	return 2 * 12 * float64(lanes) * float64(rounds)
}

// Prefetch starts loading bytes into the processor's cache. Its own prefetcher stops at the end of each
// page, and a mapped file's pages are small.
func Prefetch(data []byte) {
	if len(data) > 0 {
		prefetchLines(&data[0], len(data))
	}
}
