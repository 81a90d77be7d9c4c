package checkpoint

import (
	"maps"
	"slices"

	"github.com/moeval/moeval/engine/container"
)

// Used returns the tensors that the network has taken, in any order.
func (c *Checkpoint) Used() []*container.Tensor {
	// A tensor that was asked for and is absent is among the keys as nil.
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.used)),
		func(tensor *container.Tensor) bool { return tensor == nil })
}
