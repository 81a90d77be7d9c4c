package formats

import "math"

// The search for each group's scale and minimum: try several, round, refit by least squares, keep the cheapest.

// span is count numbers, evenly spaced from first to last.
type span struct {
	first, last float32
	count       int
}

func (s span) at(index int) float32 {
	return s.first + (s.last-s.first)*float32(index)/float32(max(s.count-1, 1))
}

func (b *batch) forgetBest() {
	b.best = fit{}
	repeat(b.best.cost[:], math.MaxFloat32)
}

// search leaves the best fit that it finds in b.best.
func (q *quantiser) search(b *batch, measure measurer) {
	b.forgetBest()
	if q.minimum == noMinimum {
		q.tryScales(b, measure)
	} else {
		q.tryRanges(b, measure)
	}
	for range q.refinements {
		b.trial = b.best
		b.forgetBest() // A refit never costs more, and reckons the cost more exactly than the one before.
		measure(b, true)
	}
}

// tryScales puts each group's extreme value near the lowest level, and then near the highest.
func (q *quantiser) tryScales(b *batch, measure measurer) {
	extremes := b.high
	for lane, low := range b.low {
		if -low > extremes[lane] {
			extremes[lane] = low
		}
	}
	try := func(level float32) {
		inverse := 1 / level
		for lane, extreme := range &extremes {
			b.trial.scale[lane] = extreme * inverse
		}
		b.trial.minimum = lanes{}
		measure(b, true)
	}
	for i := range q.below.count {
		try(q.lowest - q.below.at(i))
	}
	for i := range q.above.count {
		try(q.highest + q.above.at(i))
	}

	// A small weight in a column of overwhelming importance is worth a scale of its own size. A larger scale is
	// never tried, since it would coarsen the unit that the block's other groups share.
	if b.foremost != (lanes{}) {
		for lane, value := range &b.foremost {
			b.trial.scale[lane] = withSign(min(abs(value), abs(b.best.scale[lane])), b.best.scale[lane])
		}
		measure(b, true)
	}
}

// tryRanges puts each group's least value near the lowest level, which is zero, and its greatest near the highest.
func (q *quantiser) tryRanges(b *batch, measure measurer) {
	var widths, lows lanes
	for lane := range lows {
		lows[lane] = min(b.low[lane], -b.leastMinimum)
		widths[lane] = b.high[lane] - lows[lane]
	}
	for i := range q.below.count {
		below := q.below.at(i)
		for j := range q.above.count {
			inverse := 1 / (below + q.highest + q.above.at(j))
			for lane := range lows {
				scale := widths[lane] * inverse
				b.trial.scale[lane], b.trial.minimum[lane] = scale, -lows[lane]-float32(below*scale)
			}
			measure(b, true)
		}
	}
}
