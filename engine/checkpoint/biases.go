package checkpoint

import (
	"slices"
	"strings"
	"sync"

	"github.com/moeval/moeval/engine/container"
)

// AutoGPTQ, and the tools that copied its layers, give every matrix a bias, which is zero where the model has none.
const zeroBiasRule = "zero biases"

// isSpareBias reports whether an unused tensor is a bias of weights that are there.
func (c *Checkpoint) isSpareBias(tensor *container.Tensor) bool {
	stem, isBias := strings.CutSuffix(tensor.Name, ".bias")
	if !isBias || tensor.Format == nil || tensor.Format.Group > 0 {
		return false
	}
	return c.tensors[stem+".weight"] != nil || c.packed != nil && c.packed.Has(stem)
}

// requireZeros fails unless biases, for which the model has no place, would change nothing.
func (c *Checkpoint) requireZeros(biases []*container.Tensor) {
	if c.Failed() {
		return
	}
	// A mixture of experts has thousands, and on the Hub each costs a round trip.
	const readers = 8
	slices.SortFunc(biases, func(a, b *container.Tensor) int { return strings.Compare(a.Name, b.Name) })
	for batch := range slices.Chunk(biases, readers) {
		var zero [readers]bool
		var failures [readers]error
		var group sync.WaitGroup
		for index, bias := range batch {
			group.Go(func() { zero[index], failures[index] = allZero(bias) })
		}
		group.Wait()
		for index, bias := range batch {
			if failures[index] != nil {
				c.Failf("%v", failures[index])
			} else if !zero[index] {
				c.Failf("tensor %s is left over: it is not all zero, and a %s model with these settings has no such "+
					"bias\nleaving it out would give wrong numbers; check that the settings belong to these weights",
					bias.Name, c.Architecture)
			}
		}
		if c.Failed() {
			return
		}
	}
}

// allZero reads a tensor of floats, a piece at a time.
func allZero(tensor *container.Tensor) (bool, error) {
	const pieceValues = 1 << 16
	count := elements(tensor.Shape)
	for first := 0; first < count; first += pieceValues {
		values := make([]float32, min(pieceValues, count-first))
		data := make([]byte, tensor.Format.Bytes(len(values)))
		if _, err := tensor.File.ReadAt(data, tensor.Offset+int64(tensor.Format.Bytes(first))); err != nil {
			return false, err
		}
		tensor.Format.Decode(values, data)
		if slices.ContainsFunc(values, func(value float32) bool { return value != 0 }) {
			return false, nil
		}
	}
	return true, nil
}
