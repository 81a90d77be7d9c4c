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

// grid describes what a type can store.
type grid struct {
	lowest, highest float32 // levels
	iq4             bool    // the levels are iq4Values, and not every whole number
	minimum         minimumKind
	// A block of 256 stores each group's scale and minimum as a multiple of a half, within these limits.
	leastMultiple, greatestMultiple float32
	pack                            func(block []byte, r *rounded)
}

// quantiser encodes one type, either with an imatrix or without.
type quantiser struct {
	grid
	effort
}

// effort says what a search minimises, and how widely it looks.
type effort struct {
	emphasis emphasis
	// How many levels beyond the lowest and the highest a group's extremes are tried. Negative is within them.
	below, above span
	refinements  int // times that the best fit is rounded and refitted again
	anchorings   int // units that are tried for the sake of a block's most important group
	reach        int // how many steps from the nearest scale and minimum that can be stored others are tried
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
func (q *quantiser) quantise(f *Format, destination []byte, source, importance []float32) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	measure := evenMeasurer.active()
	if q.iq4 {
		measure = iq4Measurer.active()
	}
	batches := w.batches[:superblockWeights/(laneCount*f.Group)]
	for len(source) > 0 {
		blocks := destination[:f.Bytes(min(len(source), superblockWeights))]
		destination = destination[len(blocks):]
		for i := range batches {
			b, count := &batches[i], min(len(source), laneCount*f.Group)
			q.setLimits(b, f.Group)
			b.load(source[:count], importance, q.emphasis)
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
	q.chooseHalves(b, measure)
	b.trial = b.best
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

// chooseHalves replaces the best fits by the cheapest nearby ones that halves can hold.
func (q *quantiser) chooseHalves(b *batch, measure measurer) {
	var scales, minimums [laneCount]uint16
	for lane := range laneCount {
		scales[lane], minimums[lane] = toHalf(b.best.scale[lane]), toHalf(b.best.minimum[lane])
		if !finiteHalf(scales[lane]) || !finiteHalf(minimums[lane]) {
			b.faulty[lane], scales[lane], minimums[lane] = true, 0, 0
		}
		b.best.scale[lane], b.best.minimum[lane] = fromHalf(scales[lane]), fromHalf(minimums[lane])
	}
	if q.reach == 0 {
		return
	}
	b.forgetBest()
	for i := -q.reach; i <= q.reach; i++ {
		for j := -q.reach; j <= q.reach; j++ {
			for lane := range laneCount {
				b.trial.scale[lane], b.trial.minimum[lane] = halfNear(scales[lane], i), halfNear(minimums[lane], j)
			}
			measure(b, false)
		}
	}
}

// halfNear is the finite half that is some steps further from zero.
func halfNear(half uint16, steps int) float32 {
	magnitude := min(max(int(half&0x7fff)+steps, 0), halfInfinity-1)
	return fromHalf(half&0x8000 | uint16(magnitude))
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
