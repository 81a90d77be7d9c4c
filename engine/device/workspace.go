// Package compute gives a forward pass its threads, its memory and its matrix products. It is the
// only way from the engine to the tiles.
//
// A Workspace is idle after its first error, and throughout a rehearsal. While idle it runs no loops,
// so a forward pass needs no error checks, and the same code that computes also tells how much memory
// it will need. The one rule is that values are touched only inside For or EachRow, or after a check
// of Idle that follows the pass's allocations.
package device

import (
	"context"
	"sync/atomic"

	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/kernels/tiles"
)

// Workspace serves one pass at a time. Only Fail and Idle may be called from inside a loop.
type Workspace struct {
	arena
	ctx       context.Context
	exact     bool
	rehearsal bool
	skipping  bool
	workers   []*Worker
	// workerBytes is the most private memory that any loop has announced.
	workerBytes int
	failure     atomic.Pointer[error]
	readAhead   *readAhead
	pool        *pool
	// See KeepPacked.
	packed       map[*Matrix]*packedMatrix
	packedMemory []byte
}

// Worker is one thread's private memory.
type Worker struct {
	Stage  Stage
	Panels [2]tiles.Panel
	Paging paging.Scratch

	floats  []float32
	indices []int32
	slices  [][]float32
}

// Floats returns count values of scratch, which the next call reuses.
func (w *Worker) Floats(count int) []float32 {
	w.floats = grow(w.floats, count)
	return w.floats
}

// Indices returns count integers of scratch, which the next call reuses.
func (w *Worker) Indices(count int) []int32 {
	w.indices = grow(w.indices, count)
	return w.indices
}

func (w *Worker) lists(count int) [][]float32 {
	w.slices = grow(w.slices, count)
	return w.slices
}

func grow[T any](buffer []T, count int) []T {
	if cap(buffer) < count {
		return make([]T, count)
	}
	return buffer[:count]
}

// NewWorkspace returns a workspace with room for bytes of activations. If exact, weights of every
// format are multiplied in float32, apart from those that have RoundsInput.
func NewWorkspace(ctx context.Context, threads int, exact bool, bytes int) (*Workspace, error) {
	w := Rehearsal(threads, exact)
	w.ctx, w.rehearsal = ctx, false
	if err := w.reserve(bytes); err != nil {
		return nil, err
	}
	w.readAhead, w.pool = startReadAhead(), startPool(w.workers[1:])
	return w, nil
}

// Rehearsal returns a workspace that computes nothing and only counts memory. It needs no Close.
func Rehearsal(threads int, exact bool) *Workspace {
	w := &Workspace{ctx: context.Background(), exact: exact, rehearsal: true, workers: make([]*Worker, threads)}
	for index := range w.workers {
		w.workers[index] = new(Worker)
	}
	return w
}

// Close frees the activations and any weights that were kept.
func (w *Workspace) Close() {
	w.readAhead.stop()
	w.pool.stop()
	w.free()
	if w.packedMemory != nil {
		unmapMemory(w.packedMemory)
	}
}

// Threads is the number of workers.
func (w *Workspace) Threads() int { return len(w.workers) }

// Fail records an error, unless there is one already.
func (w *Workspace) Fail(err error) {
	if err != nil {
		first := err
		w.failure.CompareAndSwap(nil, &first)
	}
}

// Err returns the first error, cancellation included.
func (w *Workspace) Err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return w.ctx.Err()
}

// Idle reports whether loops are being skipped, so that tensors hold nothing of use.
func (w *Workspace) Idle() bool { return w.rehearsal || w.skipping || w.Err() != nil }

// Skip makes the workspace idle, or ends that.
func (w *Workspace) Skip(skipping bool) { w.skipping = skipping }

// ExpectWorkerBytes announces the private memory that each worker of the next loop will use.
func (w *Workspace) ExpectWorkerBytes(bytes int) { w.workerBytes = max(w.workerBytes, bytes) }

// Needs returns the most memory used so far: for activations, and for all workers together.
func (w *Workspace) Needs() (activations, workers int) {
	// A worker keeps the buffers of different loops side by side.
	return w.peak, 2 * w.workerBytes * len(w.workers)
}

// For runs piece 0 to count-1, which workers claim in that order.
func (w *Workspace) For(count int, run func(worker *Worker, piece int)) {
	switch {
	case w.Idle() || count == 0:
	case count == 1:
		run(w.workers[0], 0)
	default:
		w.pool.run(w.workers[0], count, func(worker *Worker, piece int) {
			if !w.Idle() {
				run(worker, piece)
			}
		})
	}
}

// EachRow runs row 0 to rows-1 on all workers.
func (w *Workspace) EachRow(rows int, run func(worker *Worker, row int)) {
	const batch = 32
	w.For(Pieces(rows, batch), func(worker *Worker, piece int) {
		for row := piece * batch; row < min(rows, (piece+1)*batch); row++ {
			run(worker, row)
		}
	})
}

// Pieces is the number of pieces of a size that cover count.
func Pieces(count, size int) int { return (count + size - 1) / size }
