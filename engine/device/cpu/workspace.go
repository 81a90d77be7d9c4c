// Package cpu is the device that runs on the processor's cores, with the kernels.
//
// An operation first takes its scratch, so that a rehearsal counts it. It touches values only inside each or eachRow,
// which do nothing while the device is idle, or after a check of Idle.
package cpu

import (
	"context"
	"sync/atomic"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/kernels/tiles"
)

// workspace implements device.Device, where its exported methods are described.
type workspace struct {
	arena
	ctx       context.Context
	settings  device.Settings
	rehearsal bool
	skipping  bool
	workers   []*thread
	// workerBytes is the most private memory that any loop has announced.
	workerBytes int
	failure     atomic.Pointer[error]
	readAhead   *readAhead
	pool        *pool
	pieces      []piece // of the loop in hand
	trace       *Trace  // or nil
	// See SumInputs.
	squares map[*device.Matrix]*device.Squares
	// See KeepResident.
	packed       map[*device.Matrix]*packedMatrix
	packedMemory []byte
}

// thread is one worker's private memory.
type thread struct {
	Stage  device.Stage
	Panels [2]tiles.Panel
	Paging paging.Scratch

	floats  []float32
	indices []int32
	slices  [][]float32
}

// scratch returns count values of scratch, which the next call reuses.
func (w *thread) scratch(count int) []float32 {
	w.floats = grow(w.floats, count)
	return w.floats
}

// integers returns count integers of scratch, which the next call reuses.
func (w *thread) integers(count int) []int32 {
	w.indices = grow(w.indices, count)
	return w.indices
}

func (w *thread) lists(count int) [][]float32 {
	w.slices = grow(w.slices, count)
	return w.slices
}

func grow[T any](buffer []T, count int) []T {
	if cap(buffer) < count {
		return make([]T, count)
	}
	return buffer[:count]
}

// Backend makes devices that run on the processor.
type Backend struct {
	// Trace, if set, has every loop run on one thread and timed.
	Trace *Trace
}

// Open implements device.Backend.
func (b Backend) Open(ctx context.Context, settings device.Settings, room device.Room) (device.Device, error) {
	w := newWorkspace(ctx, settings)
	if err := w.reserve(room.Host, settings.Threads); err != nil {
		return nil, err
	}
	w.readAhead, w.pool, w.trace = startReadAhead(), startPool(w.workers[1:]), b.Trace
	if w.trace != nil {
		w.touchMemory()
	}
	return w, nil
}

// Rehearsal implements device.Backend.
func (Backend) Rehearsal(settings device.Settings) device.Device {
	w := newWorkspace(context.Background(), settings)
	w.rehearsal = true
	return w
}

// Traits implements device.Backend.
func (Backend) Traits() device.Traits {
	// The error of Q8_0 is 3e-5, that of float16 4e-8, and that of rounding to 16-bit integers 4e-9.
	return device.Traits{HasSixteenBits: tiles.HasShortTiles(), LeastError: 1e-5}
}

func newWorkspace(ctx context.Context, settings device.Settings) *workspace {
	w := &workspace{ctx: ctx, settings: settings, workers: make([]*thread, settings.Threads)}
	for index := range w.workers {
		w.workers[index] = new(thread)
	}
	return w
}

func (w *workspace) Close() {
	if w.rehearsal {
		return
	}
	w.readAhead.stop()
	w.pool.stop()
	w.free()
	if w.packedMemory != nil {
		unmapMemory(w.packedMemory)
	}
}

func (w *workspace) Fail(err error) {
	if err != nil {
		first := err
		w.failure.CompareAndSwap(nil, &first)
	}
}

func (w *workspace) Err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return w.ctx.Err()
}

func (w *workspace) Idle() bool { return w.rehearsal || w.skipping || w.Err() != nil }

// Finish has nothing to wait for, since every operation is done when it returns.
func (w *workspace) Finish() {}

func (w *workspace) Skip(skipping bool) { w.skipping = skipping }

// expectWorkerBytes announces the private memory that each worker of the next loop will use.
func (w *workspace) expectWorkerBytes(bytes int) { w.workerBytes = max(w.workerBytes, bytes) }

func (w *workspace) Needs() (activations, workers int) {
	// A worker keeps the buffers of different loops side by side.
	return w.peak, 2 * w.workerBytes * len(w.workers)
}

func (w *workspace) OwnNeeds() (bytes, largestTensor int) { return 0, 0 }

// each runs piece 0 to count-1, which workers claim in that order.
func (w *workspace) each(count int, run func(worker *thread, piece int)) {
	switch {
	case w.Idle() || count == 0:
	case w.trace != nil:
		w.trace.record(count, func(piece int) { run(w.workers[0], piece) })
	case count == 1:
		run(w.workers[0], 0)
	default:
		w.pool.run(w.workers[0], count, func(worker *thread, piece int) {
			if !w.Idle() {
				run(worker, piece)
			}
		})
	}
}

// eachRow runs row 0 to rows-1 on all workers.
func (w *workspace) eachRow(rows int, run func(worker *thread, row int)) {
	// A few rows, as in a step of generation, are still shared out if there are workers for them.
	const leastRows, mostRows = 4, 32
	batch := min(max(rows/len(w.workers), leastRows), mostRows)
	w.each(device.Pieces(rows, batch), func(worker *thread, piece int) {
		for row := piece * batch; row < min(rows, (piece+1)*batch); row++ {
			run(worker, row)
		}
	})
}
