package tiles

import "github.com/moeval/moeval/internal/kernels/formats"

// Band holds StripRows weight rows in natural order, between a decoder and Panel.Pack. It has room
// for both the float and the integer form, so that one can be made from the other.
type Band struct {
	columns, groups int

	floats           []float32
	codes            []int8
	scales, minimums []float32
	// Rows are an odd number of cache lines apart, so that a column does not crowd one cache set.
	floatStride, codeStride, scaleStride int
}

// Reset shapes the band for rows of a kind. Rows that are then left unwritten are packed as they
// are; the outputs that they give are never stored.
func (b *Band) Reset(kind Kind, columns int) {
	b.columns = columns
	b.floatStride = ((columns+15)/16 | 1) * 16
	b.floats = resize(b.floats, StripRows*b.floatStride)
	if !kind.Integer() {
		return
	}
	b.groups = columns / kind.Group
	b.codeStride, b.scaleStride = ((columns+63)/64|1)*64, ((b.groups+15)/16|1)*16
	b.codes = resize(b.codes, StripRows*b.codeStride)
	b.scales = resize(b.scales, StripRows*b.scaleStride)
	b.minimums = resize(b.minimums, StripRows*b.scaleStride)
}

// Floats returns a row's float32 form.
func (b *Band) Floats(row int) []float32 { return b.floats[row*b.floatStride:][:b.columns] }

// Integers returns a row's integer form.
func (b *Band) Integers(row int) formats.Integers {
	return formats.Integers{
		Codes:    b.codes[row*b.codeStride:][:b.columns],
		Scales:   b.scales[row*b.scaleStride:][:b.groups],
		Minimums: b.minimums[row*b.scaleStride:][:b.groups],
	}
}
