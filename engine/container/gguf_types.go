package container

import (
	"slices"

	"github.com/moeval/moeval/kernels/formats"
)

// block is how a ggml type packs weights.
type block struct {
	name           string
	weights, bytes int64
}

// plainTypes are the ggml types, by id, that a file may hold although they are no weight format.
var plainTypes = map[uint32]block{
	24: {"I8", 1, 1},
	25: {"I16", 1, 2},
	26: {"I32", 1, 4},
	27: {"I64", 1, 8},
	28: {"F64", 1, 8},
	43: {"F8_E4M3", 1, 1},
}

// rivalLayouts are the layouts that forks store under the id of a standard type, by that type's name.
var rivalLayouts = map[string]block{
	"Q2_0":    {"PrismML's earlier Q2_0 (also type 42)", 128, 34},
	"F8_E4M3": {"MXFP8 from unsloth's fork (also type 43)", 32, 33},
}

// setGGMLType fills in the type and size of a tensor whose shape is known.
func (t *Tensor) setGGMLType(id uint32) error {
	packing, known := plainTypes[id]
	if format, ok := formats.ByGGMLType(id); ok {
		t.Format, known = format, true
		packing = block{format.Name, int64(format.BlockWeights), int64(format.BlockBytes)}
	}
	if !known {
		return t.Errorf("has ggml %s, which moeval cannot read; quantise the model to a type of standard llama.cpp",
			formats.DescribeUnknown(id))
	}
	if t.rowLength()%packing.weights != 0 {
		return t.Errorf("has rows of %d weights, which is no multiple of %s's block of %d; quantise the model again",
			t.rowLength(), packing.name, packing.weights)
	}
	t.Type, t.Bytes = packing.name, t.Weights()/packing.weights*packing.bytes
	if t.Format == nil || t.Bytes == 0 {
		return nil
	}
	if t.matrixRows()%t.Format.BundleRows != 0 {
		return t.Errorf("has %d rows, but %s interleaves them %d at a time; quantise the model again",
			t.matrixRows(), t.Type, t.Format.BundleRows)
	}
	t.Bytes += t.Weights() / t.rowLength() * int64(t.Format.RowHeaderBytes)
	return nil
}

// matrixRows is the number of rows in the tensor, or in each matrix of a stack.
func (t *Tensor) matrixRows() int {
	if len(t.Shape) < 2 {
		return 1
	}
	return t.Shape[len(t.Shape)-2]
}

func (t *Tensor) rowLength() int64 {
	if len(t.Shape) == 0 {
		return 1
	}
	return int64(t.Shape[len(t.Shape)-1])
}

// checkRivalLayouts refuses, by name, a tensor whose room in the file fits a fork's layout for its type id
// and not the standard one. The header alone cannot tell the two apart.
func checkRivalLayouts(file *File, tensors []*Tensor, alignment int64) error {
	var starts []int64
	for _, tensor := range tensors {
		starts = append(starts, tensor.Offset)
	}
	slices.Sort(starts)
	for _, tensor := range tensors {
		rival, ambiguous := rivalLayouts[tensor.Type]
		if !ambiguous || tensor.rowLength()%rival.weights != 0 {
			continue
		}
		room := file.Size - tensor.Offset
		if next, _ := slices.BinarySearch(starts, tensor.Offset+1); next < len(starts) {
			room = starts[next] - tensor.Offset
		}
		// Some writers pad the last tensor and some do not.
		fits := func(bytes int64) bool { return room == bytes || room == roundUp(bytes, alignment) }
		if fits(tensor.Weights()/rival.weights*rival.bytes) && !fits(tensor.Bytes) {
			return tensor.Errorf("has %d bytes where %s takes %d: it is %s, with %d bytes for %d weights; "+
				"quantise the model with standard llama.cpp", room, tensor.Type, tensor.Bytes, rival.name, rival.bytes,
				rival.weights)
		}
	}
	return nil
}
