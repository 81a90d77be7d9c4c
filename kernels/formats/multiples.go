package formats

import "math"

// A block of 256 weights stores its groups' scales as small multiples of one unit, a half, and likewise their minimums.
// Rounding them moves every level, so the candidates are judged by rounding the weights again.

// units are the values of a block's two halves.
type units struct{ scale, minimum float32 }

// roundSuperblock turns the batches' best fits into a block.
func (q *quantiser) roundSuperblock(r *rounded, batches []batch, measure measurer) {
	chosen, ok := q.chooseUnits(batches, measure)
	if !ok {
		*r = rounded{scale: halfNaN}
		return
	}
	r.scale, r.minimum = toHalf(chosen.scale), toHalf(chosen.minimum)
	for i := range batches {
		b := &batches[i]
		q.chooseMultiples(b, chosen, measure)
		scales, minimums := q.nearestMultiples(&b.best, chosen)
		b.trial = b.best
		measure(b, false)
		for lane := range laneCount {
			group := laneCount*i + lane
			r.scales[group], r.minimums[group] = int8(scales[lane]), int8(minimums[lane])
			q.readCodes(r.codes[group*b.size:][:b.size], b, lane)
		}
	}
}

// chooseUnits fails if the block holds a value that is too large or not finite.
func (q *quantiser) chooseUnits(batches []batch, measure measurer) (chosen units, ok bool) {
	var scale, minimum float32 // of the greatest magnitude
	for i := range batches {
		b := &batches[i]
		for lane, faulty := range b.faulty {
			if faulty {
				return units{}, false
			}
			if abs(b.best.scale[lane]) > abs(scale) {
				scale = b.best.scale[lane]
			}
			minimum = max(minimum, b.best.minimum[lane])
		}
	}
	limit := q.greatestMultiple
	if q.leastMultiple < 0 {
		limit = q.leastMultiple
	}
	leastCost := math.Inf(1)
	for i := range q.units.count {
		share := q.units.at(i)
		candidate := units{unitFor(scale, share*limit), unitFor(minimum, share*q.greatestMultiple)}
		if max(abs(candidate.scale), candidate.minimum) > math.MaxFloat32 {
			continue
		}
		if cost := q.costOfUnits(batches, candidate, measure); cost < leastCost {
			chosen, leastCost, ok = candidate, cost, true
		}
	}
	return chosen, ok
}

// unitFor is the half of which value is about the given multiple. It is zero only for a value of zero.
func unitFor(value, multiple float32) float32 {
	if value == 0 {
		return 0
	}
	half := toHalf(value / multiple)
	if half&0x7fff == 0 {
		half++
	}
	return fromHalf(half)
}

// costOfUnits is the block's cost with the nearest multiples. It leaves the best fits as they were.
func (q *quantiser) costOfUnits(batches []batch, u units, measure measurer) (cost float64) {
	for i := range batches {
		b := &batches[i]
		ideal := b.best
		scales, minimums := q.nearestMultiples(&ideal, u)
		for lane := range laneCount {
			b.trial.scale[lane], b.trial.minimum[lane] = scales[lane]*u.scale, minimums[lane]*u.minimum
		}
		measure(b, false)
		b.best = ideal
		for lane, unit := range &b.costUnit {
			cost += float64(unit * float64(b.trial.cost[lane]))
		}
	}
	return cost
}

// chooseMultiples replaces the best fits by the cheapest nearby ones that the block can store.
func (q *quantiser) chooseMultiples(b *batch, u units, measure measurer) {
	scales, minimums := q.nearestMultiples(&b.best, u)
	minimumReach := q.reach
	if q.minimum == noMinimum {
		minimumReach = 0
	}
	b.forgetBest()
	for i := -q.reach; i <= q.reach; i++ {
		for lane, multiple := range &scales {
			b.trial.scale[lane] = q.limited(multiple+float32(i)) * u.scale
		}
		for j := -minimumReach; j <= minimumReach; j++ {
			for lane, multiple := range &minimums {
				b.trial.minimum[lane] = q.limited(multiple+float32(j)) * u.minimum
			}
			measure(b, false)
		}
	}
}

func (q *quantiser) nearestMultiples(f *fit, u units) (scales, minimums lanes) {
	perScale, perMinimum := reciprocal(u.scale), reciprocal(u.minimum)
	for lane := range laneCount {
		scales[lane] = nearestEven(q.limited(float32(f.scale[lane] * perScale)))
		minimums[lane] = nearestEven(q.limited(float32(f.minimum[lane] * perMinimum)))
	}
	return scales, minimums
}

func (q *quantiser) limited(multiple float32) float32 {
	return min(max(multiple, q.leastMultiple), q.greatestMultiple)
}

func abs(value float32) float32 { return math.Float32frombits(math.Float32bits(value) & magnitudeMask) }
