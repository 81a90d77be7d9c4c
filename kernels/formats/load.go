package formats

import "math"

// How weights and their importance enter a batch.

const (
	// tooLarge is beyond what the largest half scale reaches in any type.
	tooLarge = 0x1p30
	// leastImportance, a share of a group's greatest, lets columns that calibration never saw decide between ties.
	leastImportance = 0x1p-28
	// unseen is the importance below which a whole group's is taken for zero.
	unseen = 0x1p-120
)

// emphasis says how much more a large weight counts than a small one: floor + weight²/(the group's mean square), or
// the root of that. Least squares alone would shrink the large weights.
type emphasis struct {
	floor float32
	root  bool
}

var (
	zeroGroup [longestGroup]float32
	evenGroup = func() (group [longestGroup]float32) {
		repeat(group[:], 1)
		return group
	}()
)

// load takes up to eight groups. Lanes beyond them are zeros.
func (b *batch) load(source, importance []float32, e emphasis) {
	for lane := range laneCount {
		values, start := zeroGroup[:b.size], lane*b.size
		if start < len(source) {
			values = source[start:][:b.size]
		}
		low, high := bounds(values)
		b.faulty[lane] = !(low > -tooLarge && high < tooLarge)
		if b.faulty[lane] {
			values, low, high = zeroGroup[:b.size], 0, 0
		}
		b.low[lane], b.high[lane] = low, high

		columns, greatest := evenGroup[:b.size], float32(1)
		b.costUnit[lane], b.foremost[lane] = unseen, 0
		if start < len(importance) {
			given := importance[start:][:b.size]
			if at := indexOfLargest(given); given[at] > unseen && given[at] <= math.MaxFloat32 {
				columns, greatest = given, given[at]
				b.costUnit[lane], b.foremost[lane] = float64(greatest), values[at]
			}
		}
		b.loadLane(lane, values, columns, 1/greatest, e)
	}
}

// bounds returns the least and the greatest value. A NaN is beyond the infinity of its sign.
func bounds(values []float32) (low, high float32) {
	// Integers compare without branches. This turns a float's bits into one of the same order, and back.
	ordered := func(bits int32) int32 { return bits ^ bits>>31&magnitudeMask }
	var least, greatest int32 = math.MaxInt32, math.MinInt32
	for _, value := range values {
		key := ordered(int32(math.Float32bits(value)))
		least, greatest = min(least, key), max(greatest, key)
	}
	return math.Float32frombits(uint32(ordered(least))), math.Float32frombits(uint32(ordered(greatest)))
}

// indexOfLargest finds a value of the greatest magnitude, among at most 256.
func indexOfLargest(values []float32) int {
	var greatest uint64
	for i, value := range values {
		greatest = max(greatest, uint64(math.Float32bits(value)&magnitudeMask)<<8|uint64(i))
	}
	return int(byte(greatest))
}

// loadLane scales importance to about 1, so that no sum overflows or vanishes.
func (b *batch) loadLane(lane int, values, columns []float32, perColumn float32, e emphasis) {
	var squares, total float32
	for i, value := range values {
		b.values[i][lane] = value
		squares += float32(value * value)
	}
	meanSquare := squares/float32(len(values)) + negligible
	perSquare := 1 / meanSquare
	for i, value := range values {
		factor := e.floor + float32(value*value*perSquare)
		if e.root {
			factor = float32(math.Sqrt(float64(factor)))
		}
		importance := float32((float32(columns[i]*perColumn) + leastImportance) * factor)
		b.importance[i][lane] = importance
		total += importance
	}
	b.totalImportance[lane] = total
	if !e.root {
		b.costUnit[lane] *= float64(meanSquare)
	}
}
