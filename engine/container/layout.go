package container

import (
	"cmp"
	"slices"
)

// checkLayout verifies that a file's tensors follow one another from start, with nothing between them but
// padding to the alignment, and that the file holds them all. It returns where the last one ends.
//
// Both formats' own libraries demand as much. It is also the only evidence that a tensor is laid out as
// its type says: read with too small a block, it would pass a bounds check and decode to noise.
func checkLayout(file *File, tensors []*Tensor, start, alignment int64) (end int64, err error) {
	slices.SortStableFunc(tensors, func(a, b *Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Bytes, b.Bytes))
	})
	if len(tensors) == 0 {
		return start, nil
	}
	if first := tensors[0]; first.Offset != start {
		return 0, first.Errorf("starts %d bytes into the data, with no tensor before it; the header is damaged, so %s",
			first.Offset-start, downloadAgain)
	}
	for i, next := range tensors[1:] {
		tensor := tensors[i]
		switch gap := next.Offset - tensor.Offset; {
		case tensor.Name == next.Name:
			return 0, tensor.listedTwice()
		case gap < tensor.Bytes:
			return 0, tensor.Errorf("overlaps %q: %s of shape %v takes %d bytes, and they are %d apart; "+
				"convert the model again", next.Name, tensor.Type, tensor.Shape, tensor.Bytes, gap)
		case gap%alignment != 0:
			return 0, next.Errorf("does not start on a multiple of %d bytes; convert the model again", alignment)
		case gap != roundUp(tensor.Bytes, alignment):
			return 0, tensor.Errorf("has %d bytes before %q, but %s of shape %v takes %d; its layout is not the "+
				"standard one, so convert the model again", gap, next.Name, tensor.Type, tensor.Shape, tensor.Bytes)
		}
	}
	last := tensors[len(tensors)-1]
	end = last.Offset + last.Bytes
	for _, tensor := range tensors {
		if tensor.Offset+tensor.Bytes > file.Size {
			return 0, file.errorf("is cut off in tensor %q: it has %d of %d bytes; %s",
				tensor.Name, file.Size, end, downloadAgain)
		}
	}
	return end, nil
}

func roundUp(n, multiple int64) int64 {
	return (n + multiple - 1) / multiple * multiple
}
