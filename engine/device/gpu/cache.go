//go:build gpu

package gpu

import (
	"maps"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

// smallCache holds the small matrices that were decoded last in this wave. It is a ring, so the oldest make way.
type smallCache struct {
	memory *vulkan.Buffer
	held   map[*device.Matrix]vulkan.Range
	next   int // the offset of the next matrix
}

func (c *smallCache) forget() { c.held, c.next = nil, 0 }

// admit returns the place for a matrix in a ring of so many bytes.
func (c *smallCache) admit(matrix *device.Matrix, bytes, ringBytes int) vulkan.Range {
	if c.next+bytes > ringBytes {
		c.next = 0
	}
	place := vulkan.Range{Buffer: c.memory, Offset: c.next, Size: bytes}
	c.next += alignUp(bytes)
	maps.DeleteFunc(c.held, func(_ *device.Matrix, old vulkan.Range) bool {
		return old.Offset < c.next && place.Offset < old.Offset+old.Size
	})
	if c.held == nil {
		c.held = map[*device.Matrix]vulkan.Range{}
	}
	c.held[matrix] = place
	return place
}

// small returns a norm, a bias or a router as float32, in new scratch; the zero Tensor for nil. If it was asked for a
// short while ago, it is copied on the card and does not cross again.
func (w *workspace) small(matrix *device.Matrix) device.Tensor {
	if matrix == nil {
		return device.Tensor{}
	}
	values := w.Tensor(matrix.Rows, matrix.Columns)
	if place, held := w.cache.held[matrix]; held && !w.Idle() {
		w.queue.Copy(rangeOf(values), place)
		w.Fail(w.queue.Err())
		return values
	}
	w.decode(values, band{matrix, 0, matrix.Rows})
	if bytes, ringBytes := 4*extent(values), w.backend.tuning.CacheBytes; !w.Idle() && bytes <= ringBytes {
		w.queue.Copy(w.cache.admit(matrix, bytes, ringBytes), rangeOf(values))
		w.Fail(w.queue.Err())
	}
	return values
}
