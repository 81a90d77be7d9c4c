package tiles

import "github.com/moeval/moeval/kernels/formats"

// Band holds StripRows weight rows in natural order, between a decoder and Panel.Pack. It has room
// for both the float and the integer form, so that one can be made from the other.
type Band struct {
	columns, groups int

	floats                               []float32
	codes                                []int8
	scales, minimums                     []float32
	floatStride, codeStride, scaleStride int
}

// stride returns the distance between rows of count values of a size: count itself, unless that would
// put a column of all rows into one cache set.
func stride(count, size int) int {
	const setBytes, lineBytes = 4096, 64
	if count*size%setBytes == 0 {
		return count + lineBytes/size
	}
	return count
}

// Reset shapes the band for rows of a kind. Rows that are then left unwritten are packed as they
// are; the outputs that they give are never stored.
func (b *Band) Reset(kind Kind, columns int) {
	b.columns, b.floatStride = columns, stride(columns, 4)
	b.floats = resize(b.floats, StripRows*b.floatStride)
	b.groups = 0
	if !kind.Integer() {
		return
	}
	b.groups = columns / kind.Group
	b.codeStride, b.scaleStride = stride(columns, 1), stride(b.groups, 4)
	b.codes = resize(b.codes, StripRows*b.codeStride)
	b.scales = resize(b.scales, StripRows*b.scaleStride)
	b.minimums = resize(b.minimums, StripRows*b.scaleStride)
}

// Contiguous reports whether the rows of a form lie end to end, so that several can be taken at once.
func (b *Band) Contiguous(integer bool) bool {
	if integer {
		return b.codeStride == b.columns && b.scaleStride == b.groups
	}
	return b.floatStride == b.columns
}

// Floats returns a row's float32 form.
func (b *Band) Floats(row int) []float32 { return b.FloatRows(row, 1) }

// FloatRows is Floats for contiguous rows.
func (b *Band) FloatRows(row, count int) []float32 {
	return b.floats[row*b.floatStride:][:count*b.columns]
}

// Integers returns a row's integer form.
func (b *Band) Integers(row int) formats.Integers { return b.IntegerRows(row, 1) }

// IntegerRows is Integers for contiguous rows.
func (b *Band) IntegerRows(row, count int) formats.Integers {
	return formats.Integers{
		Codes:    b.codes[row*b.codeStride:][:count*b.columns],
		Scales:   b.scales[row*b.scaleStride:][:count*b.groups],
		Minimums: b.minimums[row*b.scaleStride:][:count*b.groups],
	}
}

// Narrow turns the codes of the first rows into nibbles. It reports whether all of them have one.
func (b *Band) Narrow(nibbles *Nibbles, rows int) (fits bool) {
	for row := range rows {
		if !nibbles.narrow(b.Integers(row).Codes) {
			return false
		}
	}
	return true
}
