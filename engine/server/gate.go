package server

import (
	"context"
	"sync"
)

// gate bounds the requests in flight that make a model work. It narrows when they get in each other's way, and
// never widens again: each time that a cache overflows, all that its requests had generated is lost.
type gate struct {
	mutex    sync.Mutex
	width    int
	inFlight map[*passage]bool
	freed    chan struct{} // closed, and replaced, when a request leaves
}

// passage is one try of one request.
type passage struct {
	crowd int // the most requests that were in flight at once while it was, itself included
}

func newGate(width int) *gate {
	return &gate{width: width, inFlight: map[*passage]bool{}, freed: make(chan struct{})}
}

// enter waits for a place.
func (g *gate) enter(ctx context.Context) (*passage, error) {
	for {
		p, freed := g.tryToEnter()
		if p != nil {
			return p, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (g *gate) tryToEnter() (*passage, <-chan struct{}) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if len(g.inFlight) >= g.width {
		return nil, g.freed
	}
	p := &passage{}
	g.inFlight[p] = true
	for other := range g.inFlight {
		other.crowd = max(other.crowd, len(g.inFlight))
	}
	return p, nil
}

// leave frees a place. crowded says that the request failed in a way that others in flight can cause. If there
// were any, the gate narrows to half their number, and leave reports true.
func (g *gate) leave(p *passage, crowded bool) (narrowed bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	narrowed = crowded && p.crowd > 1
	if narrowed {
		g.width = min(g.width, p.crowd/2)
	}
	delete(g.inFlight, p)
	close(g.freed)
	g.freed = make(chan struct{})
	return narrowed
}

// narrow lets at most so many requests through from now on.
func (g *gate) narrow(width int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.width = min(g.width, width)
}
