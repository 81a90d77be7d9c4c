package cpu

import (
	"golang.org/x/sys/unix"

	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/machine"
)

func mapMemory(bytes, threads int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		// An expert's tokens lie scattered over the activations, which small pages make slow. It is
		// only advice, so a kernel without huge pages may refuse it.
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
		// Any thread reads any token, so no node is the right one, and all nodes' memory should share the load.
		if nodes := machine.NodesFor(machine.Nodes(), threads); nodes != nil {
			_ = machine.Interleave(memory, nodes) // a container may forbid it, which costs only speed
		}
		budget.AddOutside(int64(bytes))
	}
	return memory, err
}

// unmapMemory can fail only for memory that mapMemory did not return.
func unmapMemory(memory []byte) {
	_ = unix.Munmap(memory)
	budget.AddOutside(-int64(len(memory)))
}
