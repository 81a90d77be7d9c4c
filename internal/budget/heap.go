package budget

import (
	"runtime/debug"
	"sync"
)

// The collector does not see the program's code, of which 41 MiB is resident after a report.
const codeBytes, leastHeap = 48 << 20, 24 << 20

// heap is the state behind the collector's limit, of which a process has one.
var heap struct {
	sync.Mutex
	memory  int64 // 0 if there is no limit
	outside int64
}

// LimitHeap has the collector keep the process within some memory, until the returned function is called. A plan
// leaves little room for garbage.
func LimitHeap(memory int64) (lift func()) {
	heap.Lock()
	defer heap.Unlock()
	before := debug.SetMemoryLimit(-1)
	heap.memory = memory
	applyLimit()
	return func() {
		heap.Lock()
		defer heap.Unlock()
		heap.memory = 0
		debug.SetMemoryLimit(before)
	}
}

// AddOutside tells of memory that was mapped outside the heap, or if bytes is negative, given back.
func AddOutside(bytes int64) {
	heap.Lock()
	defer heap.Unlock()
	heap.outside += bytes
	applyLimit()
}

func applyLimit() {
	if heap.memory > 0 {
		debug.SetMemoryLimit(max(heap.memory-codeBytes-heap.outside, leastHeap))
	}
}
