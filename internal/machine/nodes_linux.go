package machine

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Nodes lists the NUMA nodes on which the process may run.
func Nodes() []Node {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	return readNodes(os.DirFS("/sys/devices/system/node"), allowed.IsSet)
}

// StayOn keeps the calling goroutine on a node for the rest of its life. Its thread ends with it.
func StayOn(node Node) error {
	var cpus unix.CPUSet
	for _, cpu := range node.CPUs {
		cpus.Set(cpu)
	}
	runtime.LockOSThread()
	return unix.SchedSetaffinity(0, &cpus)
}

// Interleave has the pages of a new mapping dealt out to nodes in turn, unless the user has chosen a policy, as with
// numactl.
func Interleave(memory []byte, nodes []Node) error {
	const defaultPolicy, interleavePolicy = 0, 3
	var policy int32
	_, _, failure := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&policy)), 0, 0, 0, 0, 0)
	if failure == 0 && policy == defaultPolicy {
		var mask unix.CPUSet // a set of nodes has the same form
		for _, node := range nodes {
			mask.Set(node.Number)
		}
		_, _, failure = unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)),
			interleavePolicy, uintptr(unsafe.Pointer(&mask)), 8*unsafe.Sizeof(mask), 0)
	}
	if failure != 0 {
		return failure
	}
	return nil
}
