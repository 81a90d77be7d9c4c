package container

import (
	"encoding/binary"
	"slices"
)

// Padded rounds a size up to an alignment, which is a power of two.
func Padded(bytes, alignment int64) int64 { return bytes + -bytes&(alignment-1) }

// GGUFHeader returns all that precedes some tensors in a file. They follow in their order, each padded.
func GGUFHeader(entries []Entry, tensors []*Tensor, alignment int64) []byte {
	const version = 3 // which differs from 2 only in allowing big-endian files
	order := binary.LittleEndian
	text := func(header []byte, text string) []byte {
		return append(order.AppendUint64(header, uint64(len(text))), text...)
	}
	header := order.AppendUint32([]byte("GGUF"), version)
	header = order.AppendUint64(order.AppendUint64(header, uint64(len(tensors))), uint64(len(entries)))
	for _, entry := range entries {
		header = append(text(header, entry.Key), entry.Bytes...)
	}
	offset := int64(0)
	for _, t := range tensors {
		header = order.AppendUint32(text(header, t.Name), uint32(len(t.Shape)))
		for _, size := range slices.Backward(t.Shape) {
			header = order.AppendUint64(header, uint64(size))
		}
		header = order.AppendUint64(order.AppendUint32(header, t.GGMLType()), uint64(offset))
		offset += Padded(t.Bytes, alignment)
	}
	return append(header, make([]byte, Padded(int64(len(header)), alignment)-int64(len(header)))...)
}
