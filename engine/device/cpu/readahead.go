package cpu

import "github.com/moeval/moeval/engine/device"

// readAhead asks for weights on a goroutine of its own, since asking can block on a busy disk.
type readAhead struct {
	queue    chan []*device.Matrix
	stopping chan struct{}
	stopped  chan struct{}
}

func startReadAhead() *readAhead {
	r := &readAhead{make(chan []*device.Matrix, 16), make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(r.stopped)
		for matrices := range r.queue {
			for _, matrix := range matrices {
				select {
				case <-r.stopping:
					return
				default:
					matrix.Source.Prefetch()
				}
			}
		}
	}()
	return r
}

func (r *readAhead) stop() {
	close(r.stopping)
	close(r.queue)
	<-r.stopped
}

func (w *workspace) Prefetch(matrices ...*device.Matrix) {
	if w.Idle() || w.workers[0].Stage.InPlace {
		return
	}
	select {
	case w.readAhead.queue <- matrices:
	default: // The disk is far behind, and the workers will be there first.
	}
}
