package formats

import "math"

// A block of 256 weights stores its groups' scales as small multiples of one unit, a half, and likewise their minimums.
// Rounding them moves every level, so the candidates are judged by rounding the weights again.

// units are a scale and a minimum: those of a block, unless a name says otherwise.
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

// survey returns the block's scale and minimum of the greatest magnitude, and those of its most important group. It
// fails if the block holds a value that is too large or not finite.
func survey(batches []batch) (greatest, anchor units, ok bool) {
	var most float64
	for i := range batches {
		b := &batches[i]
		for lane, faulty := range b.faulty {
			if faulty {
				return units{}, units{}, false
			}
			group := units{b.best.scale[lane], b.best.minimum[lane]}
			if abs(group.scale) > abs(greatest.scale) {
				greatest.scale = group.scale
			}
			greatest.minimum = max(greatest.minimum, group.minimum)
			if importance := b.costUnit[lane] * float64(b.totalImportance[lane]); importance > most {
				anchor, most = group, importance
			}
		}
	}
	return greatest, anchor, true
}

// chooseUnits fails if no block can hold the values. One column can matter a million times more than the rest, so
// besides the finest units it tries those of which the most important group's fit is an exact multiple.
func (q *quantiser) chooseUnits(batches []batch, measure measurer) (chosen units, ok bool) {
	greatest, anchor, usable := survey(batches)
	if !usable {
		return units{}, false
	}
	limit := q.greatestMultiple
	if q.leastMultiple < 0 {
		limit = q.leastMultiple
	}
	finest := units{greatest.scale / limit, greatest.minimum / limit}
	chosen = units{storedUnit(finest.scale), storedUnit(finest.minimum)}
	if q.anchorings == 0 || !chosen.finite() {
		return chosen, chosen.finite()
	}
	leastCost := q.costOfUnits(batches, chosen, measure)
	for fewer := range q.anchorings {
		candidate := units{
			storedUnit(divisorNear(finest.scale, anchor.scale, fewer)),
			storedUnit(divisorNear(finest.minimum, anchor.minimum, fewer)),
		}
		if !candidate.finite() {
			continue
		}
		if cost := q.costOfUnits(batches, candidate, measure); cost < leastCost {
			chosen, leastCost = candidate, cost
		}
	}
	return chosen, true
}

// divisorNear returns a unit that goes into value a whole number of times: as often as the given one, less fewer.
func divisorNear(unit, value float32, fewer int) float32 {
	times := nearestEven(abs(value*reciprocal(unit))) - float32(fewer)
	if value == 0 || times < 1 && fewer > 0 {
		return unit
	}
	return withSign(value/max(times, 1), unit)
}

func (u units) finite() bool { return max(abs(u.scale), abs(u.minimum)) <= math.MaxFloat32 }

// storedUnit rounds to a half, but never down to zero.
func storedUnit(unit float32) float32 {
	if unit == 0 {
		return 0
	}
	half := toHalf(unit)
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

func withSign(value, sign float32) float32 {
	return float32(math.Copysign(float64(value), float64(sign)))
}
