package rewrite

import (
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
		entries, alignment, err := shard.GGUFEntries()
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
		p.files = append(p.files, file{p.GGUF, ggufPieces(entries, p.tensors[shard], alignment)})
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

func ggufPieces(entries []container.Entry, tensors []tensor, alignment int64) []piece {
	zeros := make([]byte, alignment)
	var listed []*container.Tensor
	var data []piece
	for _, t := range tensors {
		bytes := total(t.pieces)
		listed = append(listed, &container.Tensor{
			Name: t.name, Shape: t.shape, Type: t.origin.Type, Format: t.origin.Format, Bytes: bytes,
		})
		data = append(append(data, t.pieces...), literal(zeros[:container.Padded(bytes, alignment)-bytes]))
	}
	return append([]piece{literal(container.GGUFHeader(entries, listed, alignment))}, data...)
}
