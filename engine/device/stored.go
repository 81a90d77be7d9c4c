package device

import "github.com/moeval/moeval/kernels/formats"

// Number is a type of float in safetensors.
type Number int

// The numbers.
const (
	E2M1 Number = iota + 1 // two in a byte, the first in the low bits
	E4M3
	E5M2
	E8M0
	Float16
	BFloat16
	Float32
)

// Encoding says how a matrix's rows are stored. The zero Encoding means that only Load can read them.
type Encoding struct {
	RowBytes int
	// Format is that of blocks which hold their own scales. If it is nil, the rows are Codes, with a grid of scales.
	Format *formats.Format

	Codes, Scales Number
	// One scale serves GroupColumns columns of LineRows rows, counted from the matrix's first. The last of each may be
	// fewer. A line is the scales that some rows share.
	GroupColumns, LineRows, LineBytes int
}

// BlockEncoding is the Encoding of rows in a format. It is zero for a format whose blocks mean nothing alone.
func BlockEncoding(format *formats.Format, columns int) Encoding {
	if format.ByRow() {
		return Encoding{}
	}
	return Encoding{Format: format, RowBytes: format.Bytes(columns)}
}

// StoredSource is a Source that may give its rows without decoding them. A device with a decoder of its own for their
// Encoding takes them so, and falls back on Load otherwise.
type StoredSource interface {
	// Encoding reads no file. If it is zero, nothing else may be called.
	Encoding() Encoding
	// ReadRows fills target with any number of rows, end to end. It never reads from target, which may be uncached.
	ReadRows(stage *Stage, target []byte, firstRow, rows int) error
}

// ScaledSource is a StoredSource that may have scales apart from its rows.
type ScaledSource interface {
	StoredSource
	// ReadScales fills target with the lines of count rows that are step apart, if the Encoding has a grid.
	ReadScales(target []byte, firstRow, step, count int) error
	// Factor multiplies the grid's scales, or else the weights of an integer format. For most matrices it is 1.
	Factor() (float32, error)
}

// EncodingOf returns the Encoding of any source.
func EncodingOf(source Source) Encoding {
	if stored, is := source.(StoredSource); is {
		return stored.Encoding()
	}
	return Encoding{}
}
