package formats

import "math"

// The search for each group's scale and minimum: try several, round, refit by least squares, keep the cheapest.

const (
	// tooLarge is beyond what the largest half scale reaches in any type.
	tooLarge = 0x1p30
	// leastImportance, as a share of a group's greatest, keeps a column that calibration never saw from any error.
	leastImportance = 0x1p-28
)

// emphasis says how much more a large weight counts than a small one: floor + weight²/(the group's mean square), or
// the root of that. Least squares alone would shrink the large weights, on which a model depends most.
type emphasis struct {
	floor float32
	root  bool
}

// span is count numbers, evenly spaced from first to last.
type span struct {
	first, last float32
	count       int
}

func (s span) at(index int) float32 {
	return s.first + (s.last-s.first)*float32(index)/float32(max(s.count-1, 1))
}

var ones = func() (group [longestGroup]float32) {
	repeat(group[:], 1)
	return group
}()

// load takes up to eight groups. Lanes beyond them are zeros.
func (b *batch) load(source, importance []float32, e emphasis) {
	var zeros [longestGroup]float32
	for lane := range laneCount {
		values, columns := zeros[:b.size], ones[:b.size]
		if start := lane * b.size; start < len(source) {
			values = source[start:][:b.size]
			if importance != nil {
				columns = importance[start:][:b.size]
			}
		}
		b.faulty[lane] = largest(values) >= math.Float32bits(tooLarge)
		if b.faulty[lane] {
			values = zeros[:b.size]
		}
		b.loadLane(lane, values, columns, e)
	}
}

// loadLane scales importance to about 1, so that no sum overflows or vanishes.
func (b *batch) loadLane(lane int, values, columns []float32, e emphasis) {
	low, high, squares := values[0], values[0], float32(0)
	for i, value := range values {
		b.values[i][lane] = value
		low, high = min(low, value), max(high, value)
		squares += float32(value * value)
	}
	b.low[lane], b.high[lane] = low, high
	meanSquare := squares/float32(len(values)) + negligible

	greatest := math.Float32frombits(largest(columns))
	if !(greatest >= 0x1p-120 && greatest <= math.MaxFloat32) {
		columns, greatest = ones[:len(values)], 0x1p-120
	}
	perColumn, perSquare := 1/math.Float32frombits(largest(columns)), 1/meanSquare
	var total float32
	for i, value := range values {
		factor := e.floor + float32(value*value*perSquare)
		if e.root {
			factor = float32(math.Sqrt(float64(factor)))
		}
		importance := float32(max(columns[i]*perColumn, leastImportance) * factor)
		b.importance[i][lane] = importance
		total += importance
	}
	b.totalImportance[lane] = total

	b.costUnit[lane] = float64(greatest)
	if !e.root {
		b.costUnit[lane] *= float64(meanSquare)
	}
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
