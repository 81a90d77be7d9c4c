//go:build gpu

package gpu

import (
	"maps"
	"slices"
	"sync"
	"unsafe"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/internal/budget"
)

// This file has every way in which bytes cross between the host and the card, and counts them.

// Cargo is what some bytes that cross are.
type Cargo int

// The kinds of cargo.
const (
	Weights Cargo = iota
	Activations
	Routing
	Statistics
	Tables // token ids, positions, tiles, angles
	cargoKinds
)

// Traffic is the bytes that have crossed, in either direction.
type Traffic struct {
	Bytes [cargoKinds]int64
	// Matrices has the weights by their names, which models share.
	Matrices map[string]int64
}

// counters are those of all of a backend's devices.
type counters struct {
	lock     sync.Mutex
	traffic  Traffic
	fellBack map[string]bool
}

func newCounters() *counters {
	return &counters{traffic: Traffic{Matrices: map[string]int64{}}, fellBack: map[string]bool{}}
}

// Traffic returns what has crossed since the backend was opened.
func (c *counters) Traffic() Traffic {
	c.lock.Lock()
	defer c.lock.Unlock()
	return Traffic{c.traffic.Bytes, maps.Clone(c.traffic.Matrices)}
}

// FellBack returns the sorted names of the operations that were handed to the CPU.
func (c *counters) FellBack() []string {
	c.lock.Lock()
	defer c.lock.Unlock()
	return slices.Sorted(maps.Keys(c.fellBack))
}

func (c *counters) update(change func()) {
	c.lock.Lock()
	defer c.lock.Unlock()
	change()
}

func (w *workspace) count(cargo Cargo, bytes int) {
	w.backend.update(func() { w.backend.traffic.Bytes[cargo] += int64(bytes) })
}

// countMatrix says whose the Weights of an upload were.
func (w *workspace) countMatrix(matrix *device.Matrix, bytes int) {
	if !w.Idle() {
		w.backend.update(func() { w.backend.traffic.Matrices[matrix.Name] += int64(bytes) })
	}
}

// word is what a tensor can hold. The card sees only the bits.
type word interface{ float32 | int32 | uint32 }

func asBytes[T word](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
}

func asWords[T word](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/4)
}

// upload sets the first so many bytes of a tensor. They cross in pieces of whole units, each of which fill writes
// straight into staging memory, perhaps with w.each. offset is the piece's, in bytes.
func (w *workspace) upload(target device.Tensor, cargo Cargo, bytes, unit int, fill func(offset int, piece []byte)) {
	if w.Idle() || bytes == 0 {
		return
	}
	place := rangeOf(target)
	if bytes > place.Size {
		panic("gpu: an upload is larger than its tensor")
	}
	place.Size = bytes
	w.queue.Upload(place, unit, fill)
	w.Fail(w.queue.Err())
	w.count(cargo, bytes)
}

// send sets a tensor's first values. The slice is free again at once.
func send[T word](w *workspace, target device.Tensor, cargo Cargo, values []T) {
	bytes := asBytes(values)
	w.upload(target, cargo, len(bytes), 4, func(offset int, piece []byte) { copy(piece, bytes[offset:]) })
}

// table returns [rows, width] values in new scratch. An idle device needs none of them, so they may then be nil.
func table[T word](w *workspace, rows, width int, values []T) device.Tensor {
	t := w.Tensor(rows, width)
	send(w, t, Tables, values)
	return t
}

// receive starts copying a tensor's memory, as it is at this point, to values. They are there after w.wait.
func receive[T word](w *workspace, values []T, cargo Cargo, source device.Tensor) {
	if w.Idle() || extent(source) == 0 {
		return
	}
	w.queue.Download(asBytes(values[:extent(source)]), rangeOf(source))
	w.Fail(w.queue.Err())
	w.count(cargo, 4*extent(source))
}

// wait returns once the card has done all that is recorded. It reports false if the device is idle.
func (w *workspace) wait() bool {
	if !w.Idle() {
		w.Fail(w.queue.Finish())
	}
	return !w.Idle()
}

func (w *workspace) Finish() { w.wait() }

// fetch waits for a small tensor, and returns its values in the Go heap; nil while idle.
func fetch[T word](w *workspace, cargo Cargo, source device.Tensor) []T {
	if w.Idle() {
		return nil
	}
	values := make([]T, extent(source))
	receive(w, values, cargo, source)
	if !w.wait() {
		return nil
	}
	return values
}

// Download returns zeros while an open device is idle, since callers index them as they would the CPU's memory.
func (w *workspace) Download(source device.Tensor) []float32 {
	if w.queue == nil || extent(source) == 0 {
		return nil
	}
	budget.MakeRoom(4 * int64(extent(source)))
	values := make([]float32, extent(source))
	receive(w, values, Activations, source)
	w.wait()
	return values
}

func (w *workspace) Upload(target device.Tensor, values []float32) {
	send(w, target, Activations, values[:min(len(values), extent(target))])
}
