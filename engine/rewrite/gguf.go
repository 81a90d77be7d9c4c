package rewrite

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/container"
)

func (p *planner) addGGUF() error {
	if !p.even {
		return p.uneven("GGUF states one number for all")
	}
	if p.Set.Metadata[p.Architecture+".expert_count"] == nil {
		return fmt.Errorf("the ref has no %s.expert_count, so llama.cpp would not load the result: convert it again",
			p.Architecture)
	}
	const maverickExperts = 128
	if p.Architecture == "llama4" && (p.before == maverickExperts) != (p.after == maverickExperts) {
		return fmt.Errorf("a llama4 file shows only by having %d experts that its queries and keys have no norm, "+
			"so the result would be another model: prune the safetensors", maverickExperts)
	}
	count := 0
	for _, shard := range p.Set.Files {
		for _, t := range p.tensors[shard] {
			if err := t.checkWholeRows(); err != nil {
				return err
			}
			count++
		}
	}
	for _, shard := range slices.Backward(p.Set.Files) {
		version, entries, alignment, err := shard.GGUFEntries()
		if err != nil {
			return err
		}
		for index := range entries {
			p.updateEntry(&entries[index], count)
		}
		if p.record != nil && (shard == p.Set.Files[0] || slices.ContainsFunc(entries, namesTheModel)) {
			entries = p.described(entries)
		}
		p.GGUF = p.markedFile(shard.Name) // the first shard comes last
		p.files = append(p.files, file{p.GGUF, ggufPieces(version, entries, p.tensors[shard], alignment)})
	}
	return nil
}

// checkWholeRows refuses a cut through bytes that several rows, or all of a row's weights, share.
func (t tensor) checkWholeRows() error {
	format := t.origin.Format
	if format == nil || !format.ByRow() {
		return nil
	}
	fixed := 1 // of the innermost dimensions
	if format.BundleRows > 1 {
		fixed = 2
	}
	first := max(len(t.shape)-fixed, 0)
	if slices.Equal(t.shape[first:], t.origin.Shape[first:]) {
		return nil
	}
	return fmt.Errorf("tensor %s is %s, which stores the weights of several experts together, so it cannot be cut: "+
		"prune a file in which it has a plain type, such as F32", t.name, format)
}

func (p *planner) updateEntry(entry *container.Entry, tensors int) {
	switch entry.Key {
	case p.Architecture + ".expert_count":
		entry.SetInteger(p.after)
	case "split.tensors.count":
		entry.SetInteger(tensors)
	}
}

func ggufPieces(version uint32, entries []container.Entry, tensors []tensor, alignment int64) []piece {
	order := binary.LittleEndian
	text := func(header []byte, text string) []byte {
		return append(order.AppendUint64(header, uint64(len(text))), text...)
	}
	zeros := make([]byte, alignment)
	padding := func(bytes int64) piece { return literal(zeros[:-bytes&(alignment-1)]) }

	header := order.AppendUint32([]byte("GGUF"), version)
	header = order.AppendUint64(order.AppendUint64(header, uint64(len(tensors))), uint64(len(entries)))
	for _, entry := range entries {
		header = append(text(header, entry.Key), entry.Bytes...)
	}
	var data []piece
	offset := int64(0)
	for _, t := range tensors {
		header = order.AppendUint32(text(header, t.name), uint32(len(t.shape)))
		for _, size := range slices.Backward(t.shape) {
			header = order.AppendUint64(header, uint64(size))
		}
		header = order.AppendUint64(order.AppendUint32(header, t.origin.GGMLType()), uint64(offset))
		bytes := total(t.pieces)
		data = append(append(data, t.pieces...), padding(bytes))
		offset += bytes + padding(bytes).bytes
	}
	return append([]piece{literal(header), padding(int64(len(header)))}, data...)
}
