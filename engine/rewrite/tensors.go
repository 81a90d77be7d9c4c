package rewrite

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/container"
)

// addTensor copies, renumbers, slices or drops a tensor.
func (p *planner) addTensor(stored *container.Tensor) error {
	t := tensor{stored, stored.Name, stored.Shape, []piece{{stored.File, stored.Offset, stored.Bytes}}}
	block, kind, from, to := p.classify(stored.Name)
	layer, pruned := p.blocks[block]
	switch {
	case !pruned || len(layer.Kept) == layer.Experts:
	case kind == single:
		number, kept := layer.renumber(t.name[from:to])
		if !kept {
			return nil
		}
		t.name = t.name[:from] + number + t.name[to:]
	default:
		if err := t.prune(kind, layer, p.Set.Tensors[stored.Name+".absmax"] != nil); err != nil {
			return err
		}
	}
	p.tensors[stored.File] = append(p.tensors[stored.File], t)
	return nil
}

// renumber returns an expert's new number, if it stays.
func (l Layer) renumber(old string) (number string, kept bool) {
	expert, err := strconv.ParseInt(old, 10, 32)
	index, kept := slices.BinarySearch(l.Kept, int32(expert))
	return strconv.Itoa(index), kept && err == nil
}

// prune takes the kept experts' part of a stack's or a router's tensor. Names decide before shapes do, since any
// size may happen to equal the number of experts. A flat tensor holds the 4-bit codes of bitsandbytes.
func (t *tensor) prune(kind role, layer Layer, flat bool) error {
	last, kept := ending(t.name), int64(len(layer.Kept))
	bias := strings.HasSuffix(last, "bias") || last == "exp_probs_b"
	axis := slices.IndexFunc(t.shape, func(size int) bool { return size != 1 })
	switch {
	case last == "weight_shape":
		return t.editIntegers(func(sizes []int64) []int64 { return slices.Replace(sizes, 0, 1, kept) })
	case last == "expert_tiers" && slices.Equal(t.shape, []int{layer.Experts}):
		return t.editIntegers(func(tiers []int64) []int64 { return keptTiers(tiers, layer.Kept) })
	case last == "trellis", flat:
		return fmt.Errorf("tensor %s is in a format of EXL3 or bitsandbytes whose blocks span experts, "+
			"so it cannot be cut without quantising again", t.name)
	case last == "qweight", last == "qzeros", kind == router && last == "weight_zero_point" && t.origin.Type == "I32":
		return fmt.Errorf(
			"tensor %s packs values of several experts together, so it cannot be cut without quantising again", t.name)
	case axis < 0, last == "weight_g_idx", last == "g_idx", kind == router && axis > 0 && !bias && !isMatrix(t.name):
		return nil // all experts share it
	case t.shape[axis] != layer.Experts && (!bias || t.shape[axis]%layer.Experts != 0),
		t.origin.Bytes%int64(layer.Experts) != 0:
		return fmt.Errorf("tensor %s of shape %v has no separate part for each of %d experts, "+
			"so it cannot be cut without quantising again", t.name, t.shape, layer.Experts)
	}
	t.shape = slices.Clone(t.shape)
	t.shape[axis] = t.shape[axis] / layer.Experts * len(layer.Kept)
	t.pieces = nil
	size := t.origin.Bytes / int64(layer.Experts)
	for index, expert := range layer.Kept {
		if index > 0 && layer.Kept[index-1] == expert-1 {
			t.pieces[len(t.pieces)-1].bytes += size
		} else {
			t.pieces = append(t.pieces, piece{t.origin.File, t.origin.Offset + int64(expert)*size, size})
		}
	}
	return nil
}

// keptTiers minds that only a 0 shows that tiers count from 0. If none stays, they must count from 1.
func keptTiers(tiers []int64, experts []int32) (kept []int64) {
	for _, expert := range experts {
		kept = append(kept, tiers[expert])
	}
	if slices.Contains(tiers, 0) && !slices.Contains(kept, 0) {
		for index := range kept {
			kept[index]++
		}
	}
	return kept
}

// editIntegers replaces a short vector of integers, in its own type.
func (t *tensor) editIntegers(edit func([]int64) []int64) error {
	if len(t.shape) != 1 || t.shape[0] == 0 || !strings.ContainsAny(t.origin.Type[:1], "IU") {
		return fmt.Errorf("tensor %s is %s of shape %v, but must be a list of integers", t.name, t.origin.Type, t.shape)
	}
	values, err := t.origin.Integers()
	if err != nil {
		return err
	}
	width := int(t.origin.Bytes) / len(values)
	values = edit(values)
	var data []byte
	for _, value := range values {
		data = append(data, binary.LittleEndian.AppendUint64(nil, uint64(value))[:width]...)
	}
	t.shape, t.pieces = []int{len(values)}, []piece{literal(data)}
	return nil
}
