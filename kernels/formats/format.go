// Package formats decodes ggml's weight types bit for bit as ggml does, and those of ik_llama.cpp. It also
// encodes the commonest, with or without an imatrix.
//
// Every function works on whole blocks and takes their number from its source. A destination may be
// longer than needed, and its tail is left alone. Sizes that come from a file are the caller's to
// check: a partial block or a short destination is a programming error, and panics.
package formats

import (
	"fmt"
	"sync"
)

// Format is one weight type. Formats are shared and compare by pointer; never change one.
type Format struct {
	Name           string // as ggml spells it, such as "Q4_K"
	GGMLType       uint32
	BlockWeights   int
	BlockBytes     int
	Group          int // weights per scale in Integers: 16 or 32; 0 for the float types
	HasMinimum     bool
	CodeBits       int // enough for every code in Integers: unsigned if there is a minimum, and else signed
	BundleRows     int // that are stored interleaved; 1 for most types
	RowHeaderBytes int // for a row's own scale; 0 for most types

	unpack kernel[unpacker] // integer types
	decode kernel[decoder]  // float types
	encode kernel[encoder]

	quantisers // for the types whose scales are searched for

	unpackRow kernel[rowUnpacker] // in place of unpack, if rows are interleaved
	decodeRow rowDecoder          // in place of decode, likewise
	gain      float32             // multiplies a row's scale
}

// Integers holds weights exactly, in their natural order:
//
//	weight[i] = Scales[i/Group]*Codes[i] - Minimums[i/Group]
//
// Minimums is untouched, and may be nil, unless the format has HasMinimum. Codes can be -128.
type Integers struct {
	Codes    []int8
	Scales   []float32
	Minimums []float32
}

// Kernels are given slices of exactly the right length, and at least one block.
type (
	unpacker func(codes []byte, scales, minimums []float32, source []byte)
	decoder  func(destination []float32, source []byte)
	encoder  func(destination []byte, source []float32)
)

// kernel is a portable function and, where there is one, its twin in assembly.
type kernel[F unpacker | rowUnpacker | decoder | encoder | expander | measurer] struct{ portable, assembly F }

func (k *kernel[F]) active() F {
	if k.assembly != nil && useAssembly() {
		return k.assembly
	}
	return k.portable
}

func (f *Format) String() string { return f.Name }

// Bytes is the stored size of a number of weights, which must be a multiple of BlockWeights. If the format is read
// ByRow, they must be one row.
func (f *Format) Bytes(weights int) int {
	return f.RowHeaderBytes + weights/f.BlockWeights*f.BlockBytes
}

// Bits is the stored size of one weight, with its share of its block's scales.
func (f *Format) Bits() float64 { return 8 * float64(f.BlockBytes) / float64(f.BlockWeights) }

// Unpack splits the blocks of an integer type (Group > 0) into codes and scales, without rounding. The format must
// not be one that is read ByRow.
func (f *Format) Unpack(destination Integers, source []byte) {
	f.requireBlocks()
	f.UnpackRow(destination, source, 0)
}

// pieceWeights is how many weights Decode unpacks at once: a multiple of every block, and small
// enough to stay in the first-level cache.
const pieceWeights = 2048

type piece struct {
	codes            [pieceWeights]int8
	scales, minimums [pieceWeights / 16]float32
}

// Pieces are pooled because a local passed to a function value would move to the heap on each call.
var pieces = sync.Pool{New: func() any { return new(piece) }}

// Decode converts blocks to float32, as ggml's dequantize_row functions do. The format must not be one that is read
// ByRow.
func (f *Format) Decode(destination []float32, source []byte) {
	f.requireBlocks()
	f.DecodeRow(destination, source, 0)
}

func (f *Format) decodeIntegers(destination []float32, source *storedRow) {
	expand, scratch := expansion.active(), pieces.Get().(*piece)
	for len(destination) > 0 {
		weights := min(len(destination), pieceWeights)
		groups := weights / f.Group
		codes, scales := scratch.codes[:weights], scratch.scales[:groups]
		var minimums []float32
		if f.HasMinimum {
			minimums = scratch.minimums[:groups]
		}
		f.unpackNext(codes, scales, minimums, source)
		expand(destination[:weights], codes, scales, minimums, f.Group)
		destination = destination[weights:]
	}
	pieces.Put(scratch)
}

// CanEncode reports whether Encode and EncodeWeighted support the format.
func (f *Format) CanEncode() bool { return f.encode.portable != nil || f.plain != nil }

// Encode rounds weights to blocks, with the same bytes on every tier and processor.
//
// The float types, Q8_0, Q5_0, Q4_0, Q2_0 and MXFP4 get the bytes of ggml's quantize_row_*_ref functions on x86-64
// (see offsetCode for where its builds differ). For the others it searches for scales in its own way, and leaves no
// more error than ggml. A block that holds a NaN or an infinity decodes to non-finite values throughout, where ggml
// can lose the fault. So does one whose scale is too large for a half.
func (f *Format) Encode(destination []byte, source []float32) {
	f.EncodeWeighted(destination, source, nil)
}

// EncodeWeighted encodes one row, and spends its precision on the columns that matter. importance holds each column's
// imatrix value, finite and not negative, in any unit; nil makes this Encode. Columns whose importance is all zero
// count alike. As in ggml, the float types, Q8_0, Q2_0 and MXFP4 make no use of it.
func (f *Format) EncodeWeighted(destination []byte, source, importance []float32) {
	if !f.CanEncode() {
		panic("formats: " + f.Name + " has no encoder")
	}
	if importance != nil && len(importance) != len(source) {
		panic(fmt.Sprintf("formats: the importance of %d columns, for a row of %d", len(importance), len(source)))
	}
	blocks := f.wholeBlocks(len(source), f.BlockWeights)
	if blocks == 0 {
		return
	}
	destination = first(destination, blocks*f.BlockBytes)
	switch {
	case importance != nil && f.weighted != nil:
		f.weighted.quantise(f, destination, source, importance)
	case f.plain != nil:
		f.plain.quantise(f, destination, source, nil)
	default:
		f.encode.active()(destination, source)
	}
}

func (f *Format) wholeBlocks(length, perBlock int) int {
	if length%perBlock != 0 {
		panic(fmt.Sprintf("formats: a source of length %d is not whole %s blocks of %d", length, f.Name, perBlock))
	}
	return length / perBlock
}

// first is values[:count], checked against the length rather than the capacity.
func first[T any](values []T, count int) []T { return values[:len(values):len(values)][:count] }
