package cpu

import (
	"golang.org/x/sys/unix"

	"github.com/moeval/moeval/internal/budget"
)

func mapMemory(bytes int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		// An expert's tokens lie scattered over the activations, which small pages make slow. It is
		// only advice, so a kernel without huge pages may refuse it.
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
		budget.AddOutside(int64(bytes))
	}
	return memory, err
}

// unmapMemory can fail only for memory that mapMemory did not return.
func unmapMemory(memory []byte) {
	_ = unix.Munmap(memory)
	budget.AddOutside(-int64(len(memory)))
}
