package device

import (
	"fmt"
	"unsafe"

	"github.com/moeval/moeval/kernels/tiles"
)

// Tensor is [Rows, Width] activations, one row for each token.
type Tensor struct {
	Values      []float32
	Rows, Width int
}

// Row returns one token's values.
func (t Tensor) Row(row int) []float32 { return t.Values[row*t.Width:][:t.Width] }

// Reshaped returns a tensor of another shape, no larger, in the same memory.
func (t Tensor) Reshaped(rows, width int) Tensor {
	if t.Values != nil {
		t.Values = t.Values[:rows*width]
	}
	return Tensor{t.Values, rows, width}
}

// arena hands out one block of memory from both ends: scratch from the bottom, as a stack, and what
// outlives a layer from the top. The collector never sees it, so a run's peak is what was planned.
type arena struct {
	memory      []byte // nil in a rehearsal
	bottom, top int    // bytes in use at each end
	peak        int
}

func (a *arena) reserve(bytes int) (err error) {
	if a.memory, err = mapMemory(max(alignUp(bytes), alignment)); err != nil {
		return fmt.Errorf("cannot reserve %d MiB for activations: %w; lower --memory", bytes>>20, err)
	}
	return nil
}

func (a *arena) free() {
	unmapMemory(a.memory)
	a.memory = nil
}

const alignment = 64

func alignUp(bytes int) int { return (bytes + alignment - 1) / alignment * alignment }

// take returns count elements with arbitrary contents, or nil in a rehearsal.
func take[T float32 | int32 | tiles.Record | tiles.Outliers](a *arena, count int, kept bool) []T {
	var element T
	bytes := alignUp(count * int(unsafe.Sizeof(element)))
	start := a.bottom
	if kept {
		a.top += bytes
		start = len(a.memory) - a.top
	} else {
		a.bottom += bytes
	}
	a.peak = max(a.peak, a.bottom+a.top)
	switch {
	case a.memory == nil:
		return nil
	case count == 0 || a.bottom+a.top > len(a.memory):
		// A little more than was rehearsed is no reason to fail.
		return make([]T, count)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&a.memory[start])), count)
}

// Tensor returns scratch with arbitrary contents.
func (a *arena) Tensor(rows, width int) Tensor {
	return Tensor{take[float32](a, rows*width, false), rows, width}
}

// Indices returns scratch integers with arbitrary contents.
func (a *arena) Indices(count int) []int32 { return take[int32](a, count, false) }

// Kept returns a tensor that lasts until Reset.
func (a *arena) Kept(rows, width int) Tensor {
	return Tensor{take[float32](a, rows*width, true), rows, width}
}

// Mark returns the point to which Release frees scratch: defer w.Release(w.Mark()).
func (a *arena) Mark() int { return a.bottom }

// Release frees the scratch taken since a Mark.
func (a *arena) Release(mark int) { a.bottom = mark }

// MarkKept returns the point to which ReleaseKept frees kept tensors.
func (a *arena) MarkKept() int { return a.top }

// ReleaseKept frees the tensors kept since a MarkKept.
func (a *arena) ReleaseKept(mark int) { a.top = mark }

// Reset frees everything.
func (a *arena) Reset() { a.bottom, a.top = 0, 0 }
