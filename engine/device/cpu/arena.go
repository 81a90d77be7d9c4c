package cpu

import (
	"fmt"
	"unsafe"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

// buffer is what the tensors of this device point into.
type buffer struct{ values []float32 }

// floats returns a tensor's memory, from its first value to its last; nil if it has none.
func floats(t device.Tensor) []float32 {
	if t.Buffer == nil || t.Rows == 0 {
		return nil
	}
	return t.Buffer.(*buffer).values[t.Offset:][:(t.Rows-1)*t.Stride+t.Width]
}

func rowOf(t device.Tensor, row int) []float32 {
	return t.Buffer.(*buffer).values[t.Offset+row*t.Stride:][:t.Width]
}

// part returns one of the parts of a size into which values are cut.
func part(values []float32, index, size int) []float32 { return values[index*size:][:size] }

func onHeap(rows, width int) device.Tensor {
	return device.Tensor{Rows: rows, Width: width, Stride: width, Buffer: &buffer{make([]float32, rows*width)}}
}

// arena hands out one block of memory from both ends: scratch from the bottom, as a stack, and what
// outlives a layer from the top. The collector never sees it, so a run's peak is what was planned.
type arena struct {
	memory      []byte // nil in a rehearsal
	bottom, top int    // bytes in use at each end
	peak        int
	whole       buffer // the same memory
}

func (a *arena) reserve(bytes, threads int) (err error) {
	a.memory, err = mapMemory(max(alignUp(bytes), alignment), threads)
	if err != nil {
		return fmt.Errorf("cannot reserve %d MiB for activations: %w; lower --memory", bytes>>20, err)
	}
	a.whole.values = unsafe.Slice((*float32)(unsafe.Pointer(&a.memory[0])), len(a.memory)/4)
	return nil
}

func (a *arena) free() {
	unmapMemory(a.memory)
	a.memory, a.whole.values = nil, nil
}

const alignment = 64

func alignUp(bytes int) int { return (bytes + alignment - 1) / alignment * alignment }

// claim counts some bytes as used, and returns where they start. A little more than was rehearsed is no reason to
// fail, so what does not fit goes on the heap.
func (a *arena) claim(bytes int, kept bool) (start int, fits bool) {
	start = a.bottom
	if kept {
		a.top += alignUp(bytes)
		start = len(a.memory) - a.top
	} else {
		a.bottom += alignUp(bytes)
	}
	a.peak = max(a.peak, a.bottom+a.top)
	return start, bytes > 0 && a.bottom+a.top <= len(a.memory)
}

// take returns scratch with arbitrary contents, or nil in a rehearsal.
func take[T float32 | int32 | tiles.Short | tiles.Record | tiles.Outliers](a *arena, count int) []T {
	var element T
	start, fits := a.claim(count*int(unsafe.Sizeof(element)), false)
	switch {
	case a.memory == nil:
		return nil
	case !fits:
		return make([]T, count)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&a.memory[start])), count)
}

func (a *arena) tensor(rows, width int, kept bool) device.Tensor {
	start, fits := a.claim(4*rows*width, kept)
	switch {
	case a.memory == nil:
		return device.Tensor{Rows: rows, Width: width, Stride: width}
	case !fits:
		return onHeap(rows, width)
	}
	return device.Tensor{Rows: rows, Width: width, Stride: width, Buffer: &a.whole, Offset: start / 4}
}

func (a *arena) Tensor(rows, width int) device.Tensor { return a.tensor(rows, width, false) }

func (a *arena) Kept(rows, width int) device.Tensor { return a.tensor(rows, width, true) }

func (a *arena) Indices(count int) []int32 { return take[int32](a, count) }

func (a *arena) Mark() device.Mark { return device.Mark{Scratch: a.bottom, Kept: a.top} }

func (a *arena) Release(mark device.Mark) { a.bottom = mark.Scratch }

func (a *arena) Rewind(mark device.Mark) { a.bottom, a.top = mark.Scratch, mark.Kept }

func (w *workspace) Owned(rows, width int) device.Tensor {
	if w.Idle() {
		return device.Tensor{Rows: rows, Width: width, Stride: width}
	}
	return onHeap(rows, width)
}

func (w *workspace) Download(source device.Tensor) []float32 { return floats(source) }

// Upload costs nothing for values that came from Download: copy returns at once if they are in place.
func (w *workspace) Upload(target device.Tensor, values []float32) { copy(floats(target), values) }
