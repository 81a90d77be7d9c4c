package formats

import (
	"fmt"
	"math"

	"github.com/moeval/moeval/kernels/vector"
)

// Most of ik_llama.cpp's types can be read only by row, for either of two reasons. A row may have a scale of its own,
// before its blocks. And the blocks of several rows may be interleaved, so that the rows are stored as one bundle:
// all their scales, and then one wide block for each block of a row. A row that is not interleaved is a bundle of one.

// These kernels take one row out of wide blocks.
type (
	rowUnpacker func(codes []byte, scales, minimums []float32, source []byte, row int)
	rowDecoder  func(destination []float32, source []byte, row int)
)

// ByRow reports whether the format must be read with UnpackRow and DecodeRow, since its blocks mean nothing alone.
func (f *Format) ByRow() bool { return f.BundleRows > 1 || f.RowHeaderBytes > 0 }

func (f *Format) requireBlocks() {
	if f.ByRow() {
		panic("formats: " + f.Name + " is read by row")
	}
}

// UnpackRow is Unpack for one row of a bundle, in any integer type.
func (f *Format) UnpackRow(destination Integers, bundle []byte, row int) {
	if f.Group == 0 {
		panic("formats: " + f.Name + " has no integer form")
	}
	source := f.split(bundle, row)
	if source.weights == 0 {
		return
	}
	groups := source.weights / f.Group
	var minimums []float32
	if f.HasMinimum {
		minimums = first(destination.Minimums, groups)
	}
	f.unpackNext(first(destination.Codes, source.weights), first(destination.Scales, groups), minimums, &source)
}

// DecodeRow is Decode for one row of a bundle, in any type.
func (f *Format) DecodeRow(destination []float32, bundle []byte, row int) {
	source := f.split(bundle, row)
	destination = first(destination, source.weights)
	switch {
	case source.weights == 0:
	case f.Group > 0:
		f.decodeIntegers(destination, &source)
	case f.BundleRows > 1:
		f.decodeRow(destination, source.blocks, row)
	default:
		f.decode.active()(destination, source.blocks)
	}
}

// storedRow is one row of a bundle, while it is read.
type storedRow struct {
	blocks  []byte // those that are still unread
	index   int    // in the bundle
	weights int
	scale   float32 // if the type has one for each row
}

func (f *Format) split(bundle []byte, row int) storedRow {
	if row < 0 || row >= f.BundleRows {
		panic(fmt.Sprintf("formats: a bundle of %s has no row %d", f.Name, row))
	}
	source := storedRow{blocks: bundle[f.BundleRows*f.RowHeaderBytes:], index: row}
	source.weights = f.wholeBlocks(len(source.blocks), f.BundleRows*f.BlockBytes) * f.BlockWeights
	switch header := bundle[row*f.RowHeaderBytes:]; {
	case f.RowHeaderBytes == halfBytes:
		source.scale = loadHalf(header) * f.gain
	case f.RowHeaderBytes > 0:
		source.scale = math.Float32frombits(load32(header)) * f.gain
	}
	return source
}

// unpackNext takes as many of a row's blocks as fill codes.
func (f *Format) unpackNext(codes []int8, scales, minimums []float32, source *storedRow) {
	blocks := source.blocks[:len(codes)/f.BlockWeights*f.BundleRows*f.BlockBytes]
	source.blocks = source.blocks[len(blocks):]
	if f.BundleRows > 1 {
		f.unpackRow.active()(asBytes(codes), scales, minimums, blocks, source.index)
	} else {
		f.unpack.active()(asBytes(codes), scales, minimums, blocks)
	}
	if f.RowHeaderBytes > 0 {
		vector.Scale(scales, source.scale)
	}
}
