//go:build gpu

package gpu

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

// alignment is that of every tensor, in bytes. No card asks more of a binding.
const alignment = 256

func alignUp(bytes int) int { return device.Pieces(bytes, alignment) * alignment }

// buffer is what the tensors of this device point into. Its memory is nil if they are never to be touched.
type buffer struct{ memory *vulkan.Buffer }

// extent is the number of values from a tensor's first to its last.
func extent(t device.Tensor) int {
	if t.Rows == 0 || t.Width == 0 {
		return 0
	}
	return (t.Rows-1)*t.Stride + t.Width
}

// rangeOf returns a tensor's memory, from its first value to its last.
func rangeOf(t device.Tensor) vulkan.Range {
	return vulkan.Range{Buffer: t.Buffer.(*buffer).memory, Offset: 4 * t.Offset, Size: 4 * extent(t)}
}

// arena hands out one span of addresses from both ends: scratch from the bottom, as a stack, and what outlives a layer
// from the top. The span is cut into buffers of bufferBytes and a last, smaller one. No tensor straddles two.
type arena struct {
	bufferBytes, size int
	buffers           []*buffer // none in a rehearsal
	// A rehearsal's tensors have addresses too, in one of these, so that it sees which of them overlap.
	imaginedScratch, imaginedKept buffer

	bottom, top                int // bytes in use at each end
	peak, largest, largestKept int // bytes: of all, of one tensor, and of one kept tensor
	// spills are tensors with a buffer of their own: a little more than was rehearsed is no reason to fail.
	spills []spill
	owned  []*buffer
}

// spill is freed once its end of the arena has less than end in use.
type spill struct {
	*buffer
	kept bool
	end  int
}

func (a *arena) reserve(gpu *vulkan.Device, bytes int) error {
	a.size = alignUp(max(bytes, 1))
	for start := 0; start < a.size; start += a.bufferBytes {
		memory, err := gpu.NewBuffer(min(a.bufferBytes, a.size-start))
		if err != nil {
			return err
		}
		a.buffers = append(a.buffers, &buffer{memory})
	}
	return nil
}

func (a *arena) freeBuffers() {
	for _, own := range slices.Concat(a.buffers, a.owned) {
		own.memory.Free()
	}
	for _, own := range a.spills {
		own.memory.Free()
	}
}

// claim counts some bytes as used, and returns their address.
func (a *arena) claim(bytes int, kept bool) (start int) {
	a.largest, bytes = max(a.largest, bytes), alignUp(bytes)
	if kept {
		a.largestKept = max(a.largestKept, bytes)
		end := a.size - a.top
		if below := end % a.bufferBytes; below > 0 && below < bytes {
			end -= below
		}
		start = end - bytes
		a.top = a.size - start
	} else {
		start = a.bottom
		if within := start % a.bufferBytes; within > 0 && within+bytes > a.bufferBytes {
			start += a.bufferBytes - within
		}
		a.bottom = start + bytes
	}
	a.peak = max(a.peak, a.bottom+a.top+a.keptGaps())
	return start
}

// keptGaps bounds what the kept tensors skip at the ends of buffers. A rehearsal cannot know where those will lie.
// Each gap is smaller than the tensor that follows it.
func (a *arena) keptGaps() int {
	if a.buffers != nil {
		return 0
	}
	return min(a.top, device.Pieces(2*a.top, a.bufferBytes)*a.largestKept)
}

func (w *workspace) newTensor(rows, width int, kept bool) device.Tensor {
	t, bytes := device.Tensor{Rows: rows, Width: width, Stride: width}, 4*rows*width
	start := w.claim(bytes, kept)
	switch {
	case bytes == 0:
		t.Buffer = new(buffer)
	case w.buffers == nil && kept:
		t.Buffer, t.Offset = &w.imaginedKept, (w.top-alignUp(bytes))/4
	case w.buffers == nil:
		t.Buffer, t.Offset = &w.imaginedScratch, start/4
	case w.bottom+w.top <= w.size && bytes <= w.bufferBytes:
		t.Buffer, t.Offset = w.buffers[start/w.bufferBytes], start%w.bufferBytes/4
	default:
		own := spill{w.newBuffer(bytes), kept, w.bottom}
		if kept {
			own.end = w.top
		}
		t.Buffer, w.spills = own.buffer, append(w.spills, own)
	}
	if w.backend.tuning.Spoil && bytes > 0 && !w.Idle() {
		const nan = 0xffffffff // as a float32, as two float16s, and far beyond any index
		w.queue.Fill(rangeOf(t), nan)
		w.Fail(w.queue.Err())
	}
	return t
}

func (w *workspace) newBuffer(bytes int) *buffer {
	if w.queue == nil || w.Err() != nil || bytes == 0 {
		return new(buffer)
	}
	memory, err := w.backend.gpu.NewBuffer(bytes)
	w.Fail(err)
	return &buffer{memory}
}

func (w *workspace) Tensor(rows, width int) device.Tensor { return w.newTensor(rows, width, false) }

func (w *workspace) Kept(rows, width int) device.Tensor { return w.newTensor(rows, width, true) }

// Owned tensors last until Close. Only generation takes them, and that belongs on the CPU.
func (w *workspace) Owned(rows, width int) device.Tensor {
	own := w.newBuffer(4 * rows * width)
	w.owned = append(w.owned, own)
	return device.Tensor{Rows: rows, Width: width, Stride: width, Buffer: own}
}

func (w *workspace) Indices(count int) []int32 { return w.host.Indices(count) }

func (w *workspace) Mark() device.Mark {
	return device.Mark{Scratch: w.bottom, Kept: w.top, Host: w.host.Mark().Scratch}
}

func (w *workspace) Release(mark device.Mark) {
	w.bottom = mark.Scratch
	w.host.Release(device.Mark{Scratch: mark.Host})
	w.freeSpills()
}

func (w *workspace) Rewind(mark device.Mark) {
	w.top = mark.Kept
	w.Release(mark)
	if mark == (device.Mark{}) {
		w.cache.forget()
	}
}

func (w *workspace) freeSpills() {
	w.spills = slices.DeleteFunc(w.spills, func(own spill) bool {
		released := own.kept && w.top < own.end || !own.kept && w.bottom < own.end
		if !released {
			return false
		}
		w.Fail(w.queue.Finish())
		if w.queue.Err() != nil { // the card may still be using it, so it is left for Close
			return false
		}
		own.memory.Free()
		return true
	})
}
