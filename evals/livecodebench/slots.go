package livecodebench

import (
	"context"
	"math"
	"sync"
)

// slots bounds the running solutions, and the memory of their tests. A problem with large tests takes several.
type slots struct {
	taken chan struct{}
	bytes int64      // that each stands for
	queue sync.Mutex // so that two problems never each hold a part of what they need
}

func newSlots(count int) *slots {
	return &slots{taken: make(chan struct{}, count), bytes: math.MaxInt64}
}

// share divides some memory among the slots, before any is taken.
func (s *slots) share(bytes int64) { s.bytes = max(bytes/int64(cap(s.taken)), 1) }

func (s *slots) take(ctx context.Context, bytes int64) (release func(), err error) {
	s.queue.Lock()
	defer s.queue.Unlock()
	count := int64(0)
	release = func() {
		for range count {
			<-s.taken
		}
	}
	for ; count < min(1+bytes/s.bytes, int64(cap(s.taken))); count++ {
		select {
		case s.taken <- struct{}{}:
		case <-ctx.Done():
			release()
			return nil, ctx.Err()
		}
	}
	return release, nil
}
