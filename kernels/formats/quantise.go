package formats

import (
	"math"
	"sync"
)

// minimumKind says which minimums a type can store.
type minimumKind int

const (
	noMinimum minimumKind = iota
	unsignedMinimum
	signedMinimum
)

// quantiser describes a type to the search, and how widely to search it.
type quantiser struct {
	lowest, highest float32 // levels
	iq4             bool    // the levels are iq4Values, and not every whole number
	minimum         minimumKind
	// A block of 256 stores each group's scale and minimum as a multiple of a half, within these limits.
	leastMultiple, greatestMultiple float32
	pack                            func(block []byte, r *rounded)

	plain, weighted emphasis
	// How many levels beyond the lowest and the highest a group's extremes are tried. Negative is within them.
	below, above span
	refinements  int // times that the best fit is rounded and refitted again
	anchorings   int // units that are tried for the sake of a block's most important group
	reach        int // how far from the nearest multiples others are tried
}

const superblockWeights = 256

// rounded is a block that is ready to be packed.
type rounded struct {
	scale, minimum   uint16   // halves
	scales, minimums [16]int8 // each group's multiples of those
	codes            [superblockWeights]byte
}

type workspace struct {
	batches [2]batch // a block of 256 has 8 or 16 groups
	rounded
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// quantise encodes whole blocks. Each depends only on its own weights and their importance, which may be nil.
func (f *Format) quantise(destination []byte, source, importance []float32) {
	q, w := f.quantiser, workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	measure, emphasis := evenMeasurer.active(), q.plain
	if q.iq4 {
		measure = iq4Measurer.active()
	}
	if importance != nil {
		emphasis = q.weighted
	}
	batches := w.batches[:superblockWeights/(laneCount*f.Group)]
	for len(source) > 0 {
		blocks := destination[:f.Bytes(min(len(source), superblockWeights))]
		destination = destination[len(blocks):]
		for i := range batches {
			b, count := &batches[i], min(len(source), laneCount*f.Group)
			q.setLimits(b, f.Group)
			b.load(source[:count], importance, emphasis)
			q.search(b, measure)
			source = source[count:]
			if importance != nil {
				importance = importance[count:]
			}
		}
		clear(blocks)
		if f.BlockWeights == superblockWeights {
			q.roundSuperblock(&w.rounded, batches, measure)
			q.pack(blocks, &w.rounded)
		} else {
			q.writeSmallBlocks(blocks, f.BlockBytes, w, measure)
		}
	}
}

func (q *quantiser) setLimits(b *batch, groupSize int) {
	b.size, b.lowest, b.highest = groupSize, q.lowest, q.highest
	b.leastMinimum, b.greatestMinimum = 0, 0
	if q.minimum != noMinimum {
		b.greatestMinimum = math.MaxFloat32
	}
	if q.minimum == signedMinimum {
		b.leastMinimum = -math.MaxFloat32
	}
}

// writeSmallBlocks writes up to eight blocks of one group each.
func (q *quantiser) writeSmallBlocks(blocks []byte, blockBytes int, w *workspace, measure measurer) {
	b := &w.batches[0]
	for lane := range laneCount {
		scale, minimum := toHalf(b.best.scale[lane]), toHalf(b.best.minimum[lane])
		if !finiteHalf(scale) || !finiteHalf(minimum) {
			b.faulty[lane], scale, minimum = true, 0, 0
		}
		b.trial.scale[lane], b.trial.minimum[lane] = fromHalf(scale), fromHalf(minimum)
	}
	measure(b, false)
	for lane := range len(blocks) / blockBytes {
		w.scale, w.minimum = toHalf(b.trial.scale[lane]), toHalf(b.trial.minimum[lane])
		if b.faulty[lane] {
			w.scale = halfNaN
		}
		q.readCodes(w.codes[:b.size], b, lane)
		q.pack(blocks[lane*blockBytes:], &w.rounded)
	}
}

func finiteHalf(half uint16) bool { return half&halfInfinity != halfInfinity }

// readCodes gives the latest levels of one group as they are stored: counted from the lowest.
func (q *quantiser) readCodes(codes []byte, b *batch, lane int) {
	if q.iq4 {
		for i := range codes {
			codes[i] = iq4Nearest[iq4Step(b.levels[i][lane])].code
		}
		return
	}
	lowest := int32(q.lowest)
	for i := range codes {
		codes[i] = byte(int32(b.levels[i][lane]) - lowest)
	}
}
