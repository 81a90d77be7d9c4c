package container

import (
	"bytes"
	"math/bits"
	"slices"
)

const (
	ggufMagic = "GGUF"
	// DefaultAlignment is that of tensors in a file which states none, in bytes.
	DefaultAlignment = 32
	maxAlignment     = 1 << 30

	// The fewest bytes that a header spends on one entry.
	smallestKeyBytes    = 8 + 4 + 1
	smallestTensorBytes = 8 + 4 + 4 + 8
)

// ggufHeader is what one GGUF file says of itself.
type ggufHeader struct {
	file     *File
	metadata map[string]any
	tensors  []*Tensor
}

func readGGUF(file *File) (*ggufHeader, error) {
	d := newDecoder(file)
	if err := d.preamble(); err != nil {
		return nil, err
	}
	tensorCount, keyCount := d.unsigned(8), d.unsigned(8)
	d.claim("tensors", tensorCount, smallestTensorBytes, maxTensors)
	d.claim("metadata keys", keyCount, smallestKeyBytes, maxMetadataKeys)

	header := &ggufHeader{file: file, metadata: map[string]any{}}
	for ; keyCount > 0 && d.err == nil; keyCount-- {
		key := d.name()
		if _, doubled := header.metadata[key]; doubled {
			d.damaged("key %q is there twice", key)
		}
		header.metadata[key] = d.value(key)
	}
	for ; tensorCount > 0 && d.err == nil; tensorCount-- {
		header.tensors = append(header.tensors, d.tensor())
	}
	if d.err != nil {
		return nil, d.err
	}
	return header, header.place(d.position)
}

// preamble reads the magic and the version.
func (d *decoder) preamble() error {
	start, err := d.reader.Peek(int(min(d.file.Size, 512)))
	if err != nil {
		return err
	}
	if len(start) == 0 || !bytes.HasPrefix([]byte(ggufMagic), start[:min(len(start), len(ggufMagic))]) {
		return d.file.impostor(start, "a GGUF file")
	}
	d.unsigned(4)
	switch version := uint32(d.unsigned(4)); {
	case d.err != nil:
		return d.err
	case version == 2 || version == 3:
		return nil
	case version != 0 && bits.ReverseBytes32(version) <= 3:
		return d.file.errorf(
			"is a big-endian GGUF file; use the little-endian one, or convert it with gguf-convert-endian")
	default:
		return d.file.errorf("is GGUF version %d, and moeval reads versions 2 and 3; convert the model again", version)
	}
}

// tensor reads one tensor's entry. Its Offset still counts from the start of the data.
func (d *decoder) tensor() *Tensor {
	tensor := &Tensor{Name: d.name(), File: d.file}
	dimensions := d.unsigned(4)
	if dimensions > maxDimensions {
		d.damaged("tensor %q has %d dimensions, and the limit is %d", tensor.Name, dimensions, maxDimensions)
		return nil
	}
	extents := make([]uint64, dimensions)
	for i := range slices.Backward(extents) { // the file has the innermost first
		extents[i] = d.unsigned(8)
	}
	id, offset := uint32(d.unsigned(4)), d.unsigned(8)
	if offset > maxOffset {
		d.damaged("tensor %q has the impossibly large offset %d", tensor.Name, offset)
	}
	if d.err != nil {
		return nil
	}
	tensor.Offset = int64(offset)
	d.err = tensor.setShape(extents)
	if d.err == nil {
		d.err = tensor.setGGMLType(id)
	}
	return tensor
}

// place makes the tensors' offsets count from the start of the file, and checks them.
func (h *ggufHeader) place(headerBytes int64) error {
	alignment := int64(DefaultAlignment)
	if value, given := h.metadata["general.alignment"]; given {
		alignment, _ = value.(int64)
		if alignment <= 0 || alignment > maxAlignment || alignment&(alignment-1) != 0 {
			return h.file.errorf("general.alignment is not a power of two up to %d; convert the model again",
				maxAlignment)
		}
	}
	start := roundUp(headerBytes, alignment)
	for _, tensor := range h.tensors {
		tensor.Offset += start
	}
	if err := checkRivalLayouts(h.file, h.tensors, alignment); err != nil {
		return err
	}
	end, err := checkLayout(h.file, h.tensors, start, alignment)
	if err != nil || h.file.Size <= roundUp(end, alignment) || len(h.tensors) == 0 {
		return err
	}
	if _, cut := h.file.reader.(parts); cut { // spare bytes in any part would shift all that follows them
		return h.file.errorf("its parts have %d bytes, and its header accounts for %d; download the parts again",
			h.file.Size, end)
	}
	// Like llama.cpp, ignore bytes after the last tensor, unless they leave its layout in doubt.
	last := h.tensors[len(h.tensors)-1]
	if _, ambiguous := rivalLayouts[last.Type]; ambiguous {
		return last.Errorf("has %d bytes before the file ends, but %s of shape %v takes %d; its layout is not the "+
			"standard one, so convert the model again", h.file.Size-last.Offset, last.Type, last.Shape, last.Bytes)
	}
	return nil
}
