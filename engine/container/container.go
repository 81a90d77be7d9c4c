// Package container reads the headers of GGUF and safetensors checkpoints: which tensors there are, and
// where their bytes lie. It knows nothing of architectures, and reads no weights until asked.
//
// A checkpoint that opens is whole: every shard is present, and every tensor has bytes of its own, of
// exactly the size that its type and shape imply.
package container

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/moeval/moeval/kernels/formats"
)

// Limits on what a header may claim, so that a damaged one is refused before it costs time or memory.
// The largest real checkpoints have 500,000 tensors, an index of 60 MB and about a million metadata values.
const (
	maxHeaderBytes    = 256 << 20 // one header or index
	maxStringBytes    = 64 << 20  // one metadata string, which may be a whole tokenizer.json
	maxNameBytes      = 1 << 10   // a tensor's name or a metadata key
	maxTensors        = 4_000_000
	maxMetadataKeys   = 1 << 20
	maxMetadataValues = 16 << 20 // in all the arrays of one header
	maxDimensions     = 8
	maxWeights        = 1 << 52 // in one tensor; its size in bits then fits an int64
	maxOffset         = 1 << 60 // leaves room to add a header's length and a tensor's size
	maxNesting        = 64      // of JSON
)

const downloadAgain = "download it again"

// Tensor says where one tensor is stored.
type Tensor struct {
	Name string
	// Shape is outermost first in both containers: [out, in], or [experts, out, in].
	Shape []int
	// Type is the container's name for the encoding: "BF16", "Q4_K", "I32", "U8", "F8_E4M3".
	Type string
	// Format is nil for known types that are no weight format, such as integers and FP8.
	Format *formats.Format
	File   *File
	// Offset counts from the start of File. Bytes excludes any padding.
	Offset, Bytes int64

	checksum checksum
}

// Set is the tensors of one checkpoint, however many files hold them.
type Set struct {
	Tensors map[string]*Tensor
	// Metadata is nil for safetensors. For GGUF it is the first shard's, less the split.* keys, and each
	// value is a string, bool, int64 or float64, or a slice of one of these. A uint64 keeps its bits.
	Metadata map[string]any
	// Files are in shard order.
	Files []*File
}

// Close closes every file.
func (s *Set) Close() error { return parts(s.Files).close() }

// add takes in the tensors of one file.
func (s *Set) add(tensors []*Tensor) error {
	if s.Tensors == nil {
		s.Tensors = make(map[string]*Tensor, len(tensors))
	}
	for _, tensor := range tensors {
		switch earlier := s.Tensors[tensor.Name]; {
		case earlier != nil && earlier.File == tensor.File:
			return tensor.listedTwice()
		case earlier != nil:
			return tensor.Errorf("is also in %s; keep one copy of each shard, all from the same model",
				earlier.File.Path)
		case len(s.Tensors) == maxTensors:
			return tensor.File.errorf("the checkpoint has more than %d tensors, which is the limit", maxTensors)
		}
		s.Tensors[tensor.Name] = tensor
	}
	byOffset := func(a, b *Tensor) int { return cmp.Compare(a.Offset, b.Offset) }
	for _, tensor := range slices.SortedFunc(slices.Values(tensors), byOffset) {
		if tensor.Bytes > 0 {
			tensor.File.tensors = append(tensor.File.tensors, tensor)
		}
	}
	return nil
}

// Errorf returns an error that starts with the tensor's file and name.
func (t *Tensor) Errorf(format string, arguments ...any) error {
	return t.File.errorf("tensor %q %w", t.Name, fmt.Errorf(format, arguments...))
}

func (t *Tensor) listedTwice() error { return t.Errorf("is listed twice; convert the model again") }

// setShape checks the extents that a header gives, outermost first.
func (t *Tensor) setShape(extents []uint64) error {
	t.Shape = make([]int, len(extents))
	bound := uint64(1) // the product without zeros, which must not hide an absurd extent
	for i, extent := range extents {
		if extent > maxWeights/bound || uint64(int(extent)) != extent {
			return t.Errorf("has the impossibly large shape %v; the header is damaged, so %s", extents, downloadAgain)
		}
		bound *= max(extent, 1)
		t.Shape[i] = int(extent)
	}
	return nil
}

// Weights is the number of its elements.
func (t *Tensor) Weights() int64 {
	count := int64(1)
	for _, extent := range t.Shape {
		count *= int64(extent)
	}
	return count
}

// ReadLines fills data from the start of one of the tensor's lines, which are lineBytes long.
func (t *Tensor) ReadLines(data []byte, line, lineBytes int) error {
	_, err := t.File.ReadAt(data, t.Offset+int64(line)*int64(lineBytes))
	return err
}

// Integers reads all of a small tensor of any integer type.
func (t *Tensor) Integers() ([]int64, error) {
	data, values := make([]byte, t.Bytes), make([]int64, t.Weights())
	err := t.ReadLines(data, 0, 0)
	for index := range values {
		values[index] = t.IntegerAt(data, index)
	}
	return values, err
}

// IntegerAt returns one element of such a tensor, given all its bytes.
func (t *Tensor) IntegerAt(data []byte, index int) int64 {
	var wide [8]byte
	size := len(data) / int(t.Weights())
	copy(wide[:size], data[index*size:])
	value, spare := int64(binary.LittleEndian.Uint64(wide[:])), 64-8*size
	if t.Type[0] == 'I' {
		return value << spare >> spare
	}
	return value
}
