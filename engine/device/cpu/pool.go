package cpu

import (
	"sync/atomic"
	"time"

	"github.com/moeval/moeval/internal/machine"
)

// pool runs loops on the calling goroutine and on helpers. Generation runs hundreds of short loops for
// each token, and waking a thread takes longer than many of them, so a helper looks out for the next
// loop for a while before it sleeps. A loop never waits for a helper that has not joined it.
type pool struct {
	current       atomic.Pointer[loop]
	sleeping      atomic.Int32
	wake, stopped chan struct{}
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
	p := &pool{wake: make(chan struct{}, len(helpers)), stopped: make(chan struct{})}
	nodes := machine.NodesFor(machine.Nodes(), 1+len(helpers))
	for index, worker := range helpers {
		go func() {
			// A worker's own buffers lie on the node where it first wrote them, so it should not wander.
			if nodes != nil {
				_ = machine.StayOn(machine.NodeOf(nodes, 1+index, 1+len(helpers))) // a refusal costs only speed
			}
			p.help(worker)
		}()
	}
	return p
}

func (p *pool) stop() { close(p.stopped) }

func (p *pool) help(worker *thread) {
	var last *loop
	fresh := func() bool { return p.current.Load() != last }
	for {
		if !spin(fresh) {
			p.sleeping.Add(1)
			if !fresh() {
				select {
				case <-p.wake:
				case <-p.stopped:
					return
				}
			}
			p.sleeping.Add(-1)
		}
		last = p.current.Load()
		if last != nil {
			p.rouse(last)
			last.work(worker)
		}
	}
}

// rouse wakes two sleeping helpers if a loop has pieces left for them. Each does the same, so that no thread spends
// its own time on waking a hundred.
func (p *pool) rouse(l *loop) {
	for range min(int64(p.sleeping.Load()), l.count-l.next.Load()-1, 2) {
		select {
		case p.wake <- struct{}{}:
		default: // enough calls are waiting already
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
	p.rouse(l)
	l.work(own)
	if !spin(func() bool { return l.done.Load() == l.count }) {
		<-l.finished
	}
}
