//go:build gpu

package gpu

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/internal/testenv"
)

// The tests share one card, so that each pipeline is compiled once, and only if a test needs it.
var (
	sharedBackend *Backend
	openShared    = sync.OnceValue(func() (err error) {
		sharedBackend, err = openUnchecked(Options{Memory: 512 << 20})
		return err
	})
)

func TestMain(m *testing.M) {
	status := m.Run()
	if sharedBackend != nil {
		sharedBackend.Close()
	}
	for _, finding := range vulkan.TakeFindings() { // of what was never freed
		fmt.Println(finding)
		status = 1
	}
	os.Exit(status)
}

// cramped has small work cross in many pieces, and lie in several buffers that hold NaNs.
var cramped = Tuning{SlotBytes: 16 << 10, BandBytes: 32 << 10, BufferBytes: 4 << 20, CacheBytes: 64 << 10, Spoil: true}

// backendFor returns the shared card with fresh counters. Any finding of the validation layer fails the test.
func backendFor(t *testing.T, tuning Tuning) *Backend {
	t.Helper()
	testenv.Need(t, "a Vulkan driver", openShared(), vulkan.ErrUnavailable)
	t.Cleanup(func() {
		for _, finding := range vulkan.TakeFindings() {
			t.Error(finding)
		}
	})
	return sharedBackend.tuned(tuning)
}

// passes runs a check under a tuning, and returns the backend for its counters.
func passes(t *testing.T, tuning Tuning, c check) *Backend {
	t.Helper()
	b := backendFor(t, tuning)
	if err := b.check(t.Context(), c); err != nil {
		t.Error(err)
	}
	return b
}

// passAll runs each check as a subtest, with the default sizes and with cramped ones.
func passAll(t *testing.T, all ...check) {
	for _, c := range all {
		t.Run(c.name, func(t *testing.T) {
			passes(t, Tuning{}, c)
			passes(t, cramped, c)
		})
	}
}
