// Package tiles multiplies weight matrices by many rows of activations.
//
// Weights are packed once into a Panel. A panel is made of strips of 16 weight rows, transposed in
// 32-bit words: a strip's line holds the same word of each of its rows, so that every SIMD lane sums
// its own output and nothing is added across lanes. A word is one float32, a word of a Short, or four
// 8-bit codes; a strip of the last is followed by its scales and then its minimums, laid out likewise.
//
// Each output is summed over the columns in order. It therefore does not depend on which other
// tokens or rows are multiplied with it, provided that panels start at multiples of RowStep.
package tiles

import (
	"unsafe"

	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/vector"
)

const (
	// StripRows is the number of weight rows that are packed together.
	StripRows = 16
	// RowStep is the most weight rows that any tile takes.
	RowStep = 64
	// Tokens is the number of input rows in a tile.
	Tokens = 6
)

// Kind says how a matrix's weights are held. The zero Kind is float32.
type Kind struct {
	Group      int // 8-bit codes for each scale: 16 or 32
	HasMinimum bool
	// CodeBits, unless 0, is enough for every code: unsigned if there is a minimum, and else signed.
	CodeBits int
	Nibbles  *Nibbles // nil for a byte to each code; set it only if HasNibbleTiles
	// Short, with no other field, has weights of any format rounded to Shorts as they are packed.
	Short bool
}

// KindOf is the integer form of a format, or float32 if it has none.
func KindOf(format *formats.Format) Kind {
	return Kind{Group: format.Group, HasMinimum: format.HasMinimum, CodeBits: format.CodeBits}
}

// Integer reports whether the weights are 8-bit codes with scales, which multiply Records.
func (k Kind) Integer() bool { return k.Group != 0 }

// words returns the words in a row's codes and in its scales.
func (k Kind) words(columns int) (codes, scales int) {
	if k.Short {
		return Shorts(columns) * shortWords, 0
	}
	if !k.Integer() {
		return columns, 0
	}
	if k.Nibbles != nil {
		return columns / 8, columns / k.Group
	}
	return columns / 4, columns / k.Group
}

// RowBytes is the packed size of one weight row.
func (k Kind) RowBytes(columns int) int {
	codes, scales := k.words(columns)
	if k.HasMinimum {
		scales *= 2
	}
	return 4 * (codes + scales)
}

// Panel is packed weight rows. It keeps its memory from one Reset to the next.
type Panel struct {
	// Cold says that the panel will have left the caches when it is multiplied. It changes no result.
	Cold bool

	kind          Kind
	rows, columns int
	stripWords    int
	words         []uint32
}

// Reset shapes the panel for [rows, columns] weights. Integer kinds need a multiple of 32 columns.
func (p *Panel) Reset(kind Kind, rows, columns int) {
	p.kind, p.rows, p.columns = kind, rows, columns
	p.stripWords = stripWords(kind, columns)
	p.words = resize(p.words, PanelWords(kind, rows, columns))
}

// Kind is that of the last Reset.
func (p *Panel) Kind() Kind { return p.kind }

// Adopt gives the panel memory to use, which should start on a cache line.
func (p *Panel) Adopt(memory []float32) { p.words = asWords(memory) }

// Rows returns a panel that shares some rows, from a multiple of RowStep on.
func (p *Panel) Rows(first, count int) Panel {
	part := *p
	part.rows, part.words = count, p.words[first/StripRows*p.stripWords:]
	return part
}

// PanelWords is the size of a panel, in 32-bit words.
func PanelWords(kind Kind, rows, columns int) int {
	return roundUp(rows, RowStep) / StripRows * stripWords(kind, columns)
}

// stripWords is an odd number of lines, which keeps neighbouring strips out of each other's cache sets.
func stripWords(kind Kind, columns int) int { return (kind.RowBytes(columns)/4 | 1) * StripRows }

func (p *Panel) strip(firstRow int) []uint32 {
	return p.words[firstRow/StripRows*p.stripWords:][:p.stripWords]
}

// Pack stores a band as the strip that starts at firstRow. Different strips may be packed at once.
// A panel of Nibbles needs Band.Narrow first.
func (p *Panel) Pack(firstRow int, band *Band) {
	strip := p.strip(firstRow)
	codes, scales := p.kind.words(p.columns)
	if p.kind.Short {
		packShorts(strip, band)
		return
	}
	if !p.kind.Integer() {
		transposeRows(strip, asWords(band.floats), band.floatStride, codes, 0)
		return
	}
	packCodes(strip, band, p.kind, codes)
	transposeRows(strip[codes*StripRows:], asWords(band.scales), band.scaleStride, scales, 0)
	if p.kind.HasMinimum {
		minimums := strip[(codes+scales)*StripRows:][:scales*StripRows]
		transposeRows(minimums, asWords(band.minimums), band.scaleStride, scales, 0)
		// The tiles multiply them by -128 times the activations' sum, which is at hand.
		scaled := unsafe.Slice((*float32)(unsafe.Pointer(&minimums[0])), len(minimums))
		vector.Scale(scaled, 1.0/128)
	}
}

// transposeRows lays out columns words of each of StripRows rows as lines, and adds bias to every byte.
func transposeRows(strip, rows []uint32, stride, columns int, bias byte) {
	strip, rows = strip[:columns*StripRows], rows[:(StripRows-1)*stride+columns]
	biases := uint32(bias) * 0x01010101
	done := transposeWide(strip, rows, stride, columns, biases)
	transpose(strip[done*StripRows:], rows[done:], stride, columns-done, biases)
}

func transpose(strip, rows []uint32, stride, columns int, biases uint32) {
	const tops = 0x80808080 // added apart, so that no byte carries into the next
	for column := range columns {
		line := strip[column*StripRows:][:StripRows]
		for row := range line {
			word := rows[row*stride+column]
			line[row] = (word&^tops + biases&^tops) ^ (word^biases)&tops
		}
	}
}

func asWords[T int8 | float32](values []T) []uint32 {
	var element T
	return unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(element))/4)
}

func roundUp(value, step int) int { return (value + step - 1) / step * step }

// resize returns count elements that start on a cache line, reusing the buffer if it is large enough.
func resize[T int8 | uint32 | float32](buffer []T, count int) []T {
	if cap(buffer) >= count {
		return buffer[:count]
	}
	buffer = make([]T, count+64)
	skip := -uintptr(unsafe.Pointer(&buffer[0])) % 64 / unsafe.Sizeof(buffer[0])
	return buffer[skip:][:count]
}
