package checkpoint

import (
	"cmp"
	"fmt"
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
	if !isBias || tensor.Format == nil || inBlocks(tensor.Format) {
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
		var failures [readers]error
		var group sync.WaitGroup
		for index, bias := range batch {
			group.Go(func() { failures[index] = c.checkZero(bias) })
		}
		group.Wait()
		if err := cmp.Or(failures[:]...); err != nil {
			c.Failf("%v", err)
			return
		}
	}
}

// checkZero reads a bias, a piece at a time.
func (c *Checkpoint) checkZero(bias *container.Tensor) error {
	const pieceValues = 1 << 16
	count := elements(bias.Shape)
	for first := 0; first < count; first += pieceValues {
		values := make([]float32, min(pieceValues, count-first))
		data := make([]byte, bias.Format.Bytes(len(values)))
		if err := bias.ReadLines(data, first, bias.Format.BlockBytes); err != nil {
			return err
		}
		bias.Format.Decode(values, data)
		if slices.ContainsFunc(values, func(value float32) bool { return value != 0 }) {
			return fmt.Errorf("tensor %s is left over: it is not all zero, and a %s model with these settings has no "+
				"such bias\nleaving it out would give wrong numbers; check that the settings belong to these weights",
				bias.Name, c.Architecture)
		}
	}
	return nil
}
