package device

// readAhead asks for weights on a goroutine of its own, since asking can block on a busy disk.
type readAhead struct {
	queue    chan []*Matrix
	stopping chan struct{}
	stopped  chan struct{}
}

func startReadAhead() *readAhead {
	r := &readAhead{make(chan []*Matrix, 16), make(chan struct{}), make(chan struct{})}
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

// UseWeightsInPlace is for weights that fit in memory and are used many times. They are then neither
// copied nor read ahead.
func (w *Workspace) UseWeightsInPlace() {
	for _, worker := range w.workers {
		worker.Stage.InPlace = true
	}
}

// Prefetch starts reading weights that will be multiplied soon.
func (w *Workspace) Prefetch(matrices ...*Matrix) {
	if w.Idle() || w.workers[0].Stage.InPlace {
		return
	}
	select {
	case w.readAhead.queue <- matrices:
	default: // The disk is far behind, and the workers will be there first.
	}
}
