package testenv

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

// What one small input may cost. Both are far above what honest work takes, even on a busy machine.
const (
	mostTime      = 30 * time.Second
	mostAllocated = 1 << 30 // bytes, garbage included
)

// Bound fails a test that goes on to hang or to allocate without measure. Fuzz targets call it first. It counts the
// allocations of the whole process, so it is not for parallel tests.
//
// A goroutine cannot be stopped from outside, so a test that is still running away is ended by a panic. The fuzzer
// then keeps its input.
func Bound(t *testing.T) {
	started, before := time.Now(), allocated()
	excess := func() error {
		if bytes := allocated() - before; bytes > mostAllocated {
			return fmt.Errorf("%s allocated %d MiB", t.Name(), bytes>>20)
		}
		if took := time.Since(started); took > mostTime {
			return fmt.Errorf("%s has run for %s", t.Name(), took)
		}
		return nil
	}
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
				if err := excess(); err != nil {
					debug.SetTraceback("all") // the stack that matters is the test's
					panic(err)
				}
			}
		}
	}()
	t.Cleanup(func() {
		close(done)
		if err := excess(); err != nil {
			t.Error(err)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// AllocatesAtMost fails the test if work allocates more than limit bytes in all, freed or not. It counts the whole
// process, so the test must not run in parallel with others.
func AllocatesAtMost(t testing.TB, limit int, work func()) {
	t.Helper()
	before := allocated()
	work()
	if bytes := allocated() - before; bytes > uint64(limit) {
		t.Errorf("allocated %d bytes, more than %d", bytes, limit)
	}
}

// LiveBytes is the size of the heap without its garbage. It counts the whole process, so it is not for parallel tests.
func LiveBytes() int64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var statistics runtime.MemStats
	runtime.ReadMemStats(&statistics)
	return int64(statistics.HeapAlloc)
}
