package tiles

import (
	"math"
	"unsafe"
)

// In trained models a few activations are far larger than the rest. One of them coarsens the 31 values
// that share its scale, and those few records cause most of the error of rounding to 8 bits. So what
// rounding lost there is rounded again and multiplied too.
const (
	mostOutliers = 4
	// outlierRatio is how far above the geometric mean of its row a record's scale must be. Normally
	// distributed values never reach it.
	outlierRatio = 3
)

// Outliers is the remainders of one row's coarsest records. Their number is kept apart, where looking
// it up for a row that has none costs no cache miss.
type Outliers struct {
	indices    [mostOutliers]int32 // of the records, ascending
	remainders [mostOutliers]Record
}

// Find fills in the outliers of a row of values, which Quantize has rounded to records, and
// returns their number.
func (o *Outliers) Find(records []Record, values []float32) (count int32) {
	// The mean of floats' bits is, to 6 %, their geometric mean.
	var sum uint64
	for index := range records {
		sum += uint64(math.Float32bits(records[index].scale))
	}
	threshold := outlierRatio * math.Float32frombits(uint32(sum/uint64(len(records))))

	for index := range records {
		if records[index].scale > threshold {
			count = o.admit(records, index, count)
		}
	}
	for slot, index := range o.indices[:count] {
		var remainder [RecordValues]float32
		record := &records[index]
		for position, value := range values[index*RecordValues:][:RecordValues] {
			remainder[position] = value - record.scale*float32(record.codes[position])
		}
		Quantize(o.remainders[slot:slot+1], remainder[:])
	}
	return count
}

// admit appends a record's index, if need be in place of the one with the smallest scale, and
// returns the new count.
func (o *Outliers) admit(records []Record, index int, count int32) int32 {
	if count == mostOutliers {
		least := 0
		for slot, held := range o.indices {
			if records[held].scale < records[o.indices[least]].scale {
				least = slot
			}
		}
		if records[index].scale <= records[o.indices[least]].scale {
			return count
		}
		copy(o.indices[least:], o.indices[least+1:])
		count--
	}
	o.indices[count] = int32(index)
	return count + 1
}

var noRemainder Record

// addOutliers multiplies the remainders within a block's columns, for the tile of tokens from first on.
// A token with none in some record adds exactly 0 there, so its neighbours cannot change its sums.
func (p *Panel) addOutliers(t *task, product *Product, region, block Region, first int) {
	var rows [Tokens]*Outliers
	var counts [Tokens]int32
	for slot := range t.tokens {
		row := pick(product.InputRows, first+slot)
		rows[slot], counts[slot] = &product.Input.Outliers[row], product.Input.OutlierCounts[row]
	}
	if counts == [Tokens]int32{} {
		return
	}
	single := *t
	single.inputBytes, single.cold = RecordBytes, 0
	var done [Tokens]int32
	for {
		next := int32(math.MaxInt32)
		for slot, row := range rows {
			if done[slot] < counts[slot] {
				next = min(next, row.indices[done[slot]])
			}
		}
		if int(next) >= (block.FirstColumn+block.Columns)/RecordValues {
			return
		}
		for slot, row := range rows {
			single.inputs[slot] = unsafe.Pointer(&noRemainder)
			if done[slot] < counts[slot] && row.indices[done[slot]] == next {
				single.inputs[slot] = unsafe.Pointer(&row.remainders[done[slot]])
				done[slot]++
			}
		}
		if column := int(next) * RecordValues; column >= block.FirstColumn {
			p.runRows(&single, region.FirstRow+block.FirstRow, block.Rows, region.FirstColumn+column, true)
		}
	}
}
