package machine

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/moeval/moeval/internal/testenv"
)

func TestAGoroutineStaysOnItsNode(t *testing.T) {
	var allowed, got unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	first := 0
	for !allowed.IsSet(first) {
		first++
	}
	done := make(chan error)
	go func() {
		err := StayOn(Node{CPUs: []int{first}})
		if err == nil {
			err = unix.SchedGetaffinity(0, &got)
		}
		done <- err
	}()
	if err := <-done; err != nil || got.Count() != 1 || !got.IsSet(first) {
		t.Errorf("it may run on %d CPUs: %v", got.Count(), err)
	}
}

func TestMemoryIsInterleaved(t *testing.T) {
	memory, err := unix.Mmap(-1, 0, 1<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	testenv.Need(t, "memory policies", Interleave(memory, Nodes()), unix.ENOSYS, unix.EPERM)
	policies, err := os.ReadFile("/proc/self/numa_maps")
	if err != nil || !strings.Contains(string(policies), " interleave:") {
		t.Errorf("no mapping is interleaved: %v", err)
	}
}
