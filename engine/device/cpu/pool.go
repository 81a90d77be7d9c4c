package cpu

import (
	"sync/atomic"
	"time"
)

// pool runs loops on the calling goroutine and on helpers. Generation runs hundreds of short loops for
// each token, and waking a thread takes longer than many of them, so a helper looks out for the next
// loop for a while before it sleeps. A loop never waits for a helper that has not joined it.
type pool struct {
	current  atomic.Pointer[loop]
	sleeping atomic.Int32
	wake     chan struct{} // closed to stop the helpers
}

type loop struct {
	count      int64
	run        func(*thread, int)
	next, done atomic.Int64
	finished   chan struct{}
}

// patience is how long a thread looks out for other threads before it sleeps.
const patience = 100 * time.Microsecond

// spin reports whether ready became true within patience.
func spin(ready func() bool) bool {
	for start := time.Now(); time.Since(start) < patience; {
		for range 256 {
			if ready() {
				return true
			}
		}
	}
	return false
}

func startPool(helpers []*thread) *pool {
	p := &pool{wake: make(chan struct{}, len(helpers))}
	for _, worker := range helpers {
		go p.help(worker)
	}
	return p
}

func (p *pool) stop() { close(p.wake) }

func (p *pool) help(worker *thread) {
	var last *loop
	fresh := func() bool { return p.current.Load() != last }
	for {
		if !spin(fresh) {
			p.sleeping.Add(1)
			open := true
			if !fresh() {
				_, open = <-p.wake
			}
			p.sleeping.Add(-1)
			if !open {
				return
			}
		}
		last = p.current.Load()
		if last != nil {
			last.work(worker)
		}
	}
}

func (l *loop) work(worker *thread) {
	for piece := l.next.Add(1) - 1; piece < l.count; piece = l.next.Add(1) - 1 {
		l.run(worker, int(piece))
		if l.done.Add(1) == l.count {
			close(l.finished)
		}
	}
}

func (p *pool) run(own *thread, count int, run func(*thread, int)) {
	l := &loop{count: int64(count), run: run, finished: make(chan struct{})}
	p.current.Store(l)
	for range min(int(p.sleeping.Load()), count-1) {
		select {
		case p.wake <- struct{}{}:
		default: // enough calls are waiting already
		}
	}
	l.work(own)
	if !spin(func() bool { return l.done.Load() == l.count }) {
		<-l.finished
	}
}
