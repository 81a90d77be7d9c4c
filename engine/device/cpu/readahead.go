package cpu

import (
	"sync"
	"sync/atomic"

	"github.com/moeval/moeval/engine/device"
)

// readers ask for weights at once. Asking sets pages aside, which one thread does at about 2 GB/s, and blocks while
// the disk's queue is full. An NVMe drive delivers up to 14 GB/s, and only with many requests in flight.
const readers = 8

// readAhead asks for weights, in order, on goroutines of its own.
type readAhead struct {
	queue    chan *device.Matrix
	stopping atomic.Bool
	running  sync.WaitGroup
}

func startReadAhead() *readAhead {
	const mostWaiting = 1 << 14 // several layers' experts
	r := &readAhead{queue: make(chan *device.Matrix, mostWaiting)}
	for range readers {
		r.running.Go(func() {
			for matrix := range r.queue {
				if !r.stopping.Load() {
					matrix.Source.Prefetch()
				}
			}
		})
	}
	return r
}

func (r *readAhead) stop() {
	r.stopping.Store(true)
	close(r.queue)
	r.running.Wait()
}

func (w *workspace) Prefetch(matrices ...*device.Matrix) {
	if w.Idle() || w.workers[0].Stage.InPlace {
		return
	}
	for _, matrix := range matrices {
		select {
		case w.readAhead.queue <- matrix:
		default: // The disk is far behind, and the workers will be there first.
		}
	}
}
