package testenv

import (
	"runtime/metrics"
	"testing"
)

// AllocatesAtMost fails the test if work allocates more than limit bytes in all, freed or not. It counts the whole
// process, so the test must not run in parallel with others.
func AllocatesAtMost(t testing.TB, limit int, work func()) {
	t.Helper()
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	work()
	metrics.Read(sample)
	if allocated := sample[0].Value.Uint64() - before; allocated > uint64(limit) {
		t.Errorf("allocated %d bytes, more than %d", allocated, limit)
	}
}
