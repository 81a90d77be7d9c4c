package formats

// The quantisers' one hot loop. It takes eight groups of weights at once, one in each lane, so that a lane's sums
// have the same order on every tier. Here and in the rest of the search, every product that meets a sum is wrapped in
// float32(), or arm64 would fuse the two and choose other codes.

const (
	laneCount    = 8
	longestGroup = 32

	// negligible is far below any scale that a half can hold, and keeps divisors from zero.
	negligible = 0x1p-60
	// Adding and then subtracting rounder gives the nearest whole number, ties to even.
	rounder = 0x1.8p23
	// damping keeps a minimum in place when nearly all the importance lies on one level, and cannot decide it.
	damping = 0x1p-21
)

type lanes [laneCount]float32

// fit reads a level as scale*level - minimum. Its cost is the sum of importance*error².
type fit struct{ scale, minimum, cost lanes }

// batch holds eight groups, indexed [position][lane]. kernels/generate/formats repeats the fields' offsets.
type batch struct {
	values, importance [longestGroup]lanes
	levels             [longestGroup]lanes // of the latest trial
	totalImportance    lanes
	trial, best        fit

	size                          int // weights in a group
	lowest, highest               float32
	leastMinimum, greatestMinimum float32

	low, high lanes              // each group's least and greatest value
	foremost  lanes              // the value in its most important column; zero without an imatrix
	costUnit  [laneCount]float64 // makes the costs of different groups comparable
	faulty    [laneCount]bool    // the group has a value that no block can hold, and was replaced by zeros
}

// A measurer rounds the values to the levels of b.trial, and sets its cost. With refit, it first moves the trial's
// scale and minimum to the least squares for those levels. Lanes of b.best that cost more then take the trial's.
type measurer func(b *batch, refit bool)

var (
	evenMeasurer = kernel[measurer]{portable: measureEven}
	iq4Measurer  = kernel[measurer]{portable: measureIQ4}
)

func measureEven(b *batch, refit bool) { b.measure(refit, false) }
func measureIQ4(b *batch, refit bool)  { b.measure(refit, true) }

// moments are one group's sums, each weighted by importance. A miss is a value less its rounded value.
type moments struct{ level, miss, levelSquared, levelMiss, missSquared float32 }

func (b *batch) measure(refit, iq4 bool) {
	lowest, highest := b.lowest, b.highest
	for lane := range laneCount {
		scale, minimum := b.trial.scale[lane], b.trial.minimum[lane]
		inverse := reciprocal(scale)
		var sums moments
		for i := range b.values[:b.size] {
			shifted := b.values[i][lane] + minimum
			level := float32(shifted * inverse)
			if level < lowest {
				level = lowest
			}
			if level > highest {
				level = highest
			}
			if iq4 {
				level = iq4Nearest[iq4Step(level)].level
			} else {
				level = nearestEven(level)
			}
			b.levels[i][lane] = level
			miss := shifted - float32(scale*level)
			weightedLevel, weightedMiss := float32(b.importance[i][lane]*level), float32(b.importance[i][lane]*miss)
			sums.level += weightedLevel
			sums.miss += weightedMiss
			sums.levelSquared += float32(weightedLevel * level)
			sums.levelMiss += float32(weightedLevel * miss)
			sums.missSquared += float32(weightedMiss * miss)
		}
		b.trial.cost[lane] = sums.missSquared
		if refit {
			b.refit(lane, sums)
		}
		if b.trial.cost[lane] < b.best.cost[lane] {
			b.best.scale[lane], b.best.minimum[lane] = b.trial.scale[lane], b.trial.minimum[lane]
			b.best.cost[lane] = b.trial.cost[lane]
		}
	}
}

// refit solves for the changes of minimum and scale, rather than for their values, so that a small cost is not the
// difference of two large sums.
func (b *batch) refit(lane int, sums moments) {
	total, before := b.totalImportance[lane], b.trial.minimum[lane]
	product := float32(total * sums.levelSquared)
	determinant := max(product-float32(sums.level*sums.level), float32(product*damping))
	step := (float32(sums.levelMiss*sums.level) - float32(sums.miss*sums.levelSquared)) / (determinant + negligible)
	minimum := before + step
	if minimum <= b.leastMinimum {
		minimum = b.leastMinimum
	}
	if minimum >= b.greatestMinimum {
		minimum = b.greatestMinimum
	}
	shift := minimum - before
	levelMiss := sums.levelMiss + float32(shift*sums.level)
	stretch := levelMiss / (sums.levelSquared + negligible)
	shiftCost := float32(shift * (sums.miss + sums.miss + float32(shift*total)))

	b.trial.minimum[lane] = minimum
	b.trial.scale[lane] += stretch
	b.trial.cost[lane] = sums.missSquared + shiftCost - float32(stretch*levelMiss)
}

// reciprocal is zero for a negligible value.
func reciprocal(value float32) float32 {
	if value > negligible || value < -negligible {
		return 1 / value
	}
	return 0
}

// nearestEven takes a magnitude below 2^22.
func nearestEven(value float32) float32 { return float32(value+rounder) - rounder }

// iq4Step counts half units from -128, since the midpoints of iq4Values are multiples of a half.
func iq4Step(level float32) int { return int(2*float64(level)+256) & 511 }

// iq4Nearest holds the nearest of iq4Values for each step. A tie goes to the greater.
var iq4Nearest = func() (table [512]struct {
	level float32
	code  byte
}) {
	var code byte
	for step := range table {
		if code < 15 && step-256 >= int(iq4Values[code])+int(iq4Values[code+1]) {
			code++
		}
		table[step].level, table[step].code = float32(iq4Values[code]), code
	}
	return table
}()
