package container

import (
	"slices"
	"sync"

	"github.com/moeval/moeval/kernels/formats"
)

// Converted returns the tensor as a file would hold it in another format. Its bytes are made whenever they are read.
// importance gives what formats.Format.EncodeWeighted takes for a row, which is counted through all slabs.
//
// The tensor's own format must not be read ByRow, and its rows must be whole blocks of the new one.
func (t *Tensor) Converted(format *formats.Format, importance func(row int) []float32) *Tensor {
	columns := int(t.rowLength())
	c := &converter{
		source: t, format: format, importance: importance, columns: columns,
		sourceBytes: t.Format.Bytes(columns), rowBytes: format.Bytes(columns),
	}
	size := t.Weights() / int64(columns) * int64(c.rowBytes)
	file := &File{Path: t.File.Path, Name: t.File.Name, Size: size, reader: c}
	return &Tensor{Name: t.Name, Shape: t.Shape, Type: format.Name, Format: format, File: file, Bytes: size}
}

// IsConverted reports whether the tensor came from Converted.
func (t *Tensor) IsConverted() bool {
	_, is := t.File.reader.(*converter)
	return is
}

// converter is the reader of a converted tensor's file.
type converter struct {
	source                *Tensor
	format                *formats.Format
	importance            func(row int) []float32
	columns               int
	sourceBytes, rowBytes int // of a row, before and after
}

// conversionBytes is about how much of the source is read at once.
const conversionBytes = 64 << 10

type conversionScratch struct {
	stored, encoded []byte
	values          []float32
}

var conversionScratches = sync.Pool{New: func() any { return new(conversionScratch) }}

// rows returns the first row that a range touches, and the one after the last.
func (c *converter) rows(offset, bytes int64) (first, end int) {
	size := int64(c.rowBytes)
	return int(offset / size), int((offset + bytes + size - 1) / size)
}

// ReadAt implements io.ReaderAt, for ranges within the tensor.
func (c *converter) ReadAt(p []byte, offset int64) (done int, err error) {
	s := conversionScratches.Get().(*conversionScratch)
	defer conversionScratches.Put(s)
	s.values = slices.Grow(s.values[:0], c.columns)[:c.columns]
	s.encoded = slices.Grow(s.encoded[:0], c.rowBytes)[:c.rowBytes]

	row, end := c.rows(offset, int64(len(p)))
	skipped := int(offset % int64(c.rowBytes))
	for row < end {
		bytes := min(end-row, max(conversionBytes/c.sourceBytes, 1)) * c.sourceBytes
		s.stored = slices.Grow(s.stored[:0], bytes)[:bytes]
		if err := c.source.ReadLines(s.stored, row, c.sourceBytes); err != nil {
			return done, err
		}
		for stored := range slices.Chunk(s.stored, c.sourceBytes) {
			c.source.Format.Decode(s.values, stored)
			c.format.EncodeWeighted(s.encoded, s.values, c.importance(row))
			done += copy(p[done:], s.encoded[skipped:])
			row, skipped = row+1, 0
		}
	}
	return done, nil
}

// Prefetch asks for the rows from which a range is made.
func (c *converter) Prefetch(offset, bytes int64) {
	first, end := c.rows(offset, bytes)
	size := int64(c.sourceBytes)
	c.source.File.Prefetch(c.source.Offset+int64(first)*size, int64(end-first)*size)
}
