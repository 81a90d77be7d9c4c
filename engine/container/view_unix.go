//go:build unix

package container

import "golang.org/x/sys/unix"

// mapFile returns nil if the file cannot be mapped, and it is then read instead.
func mapFile(descriptor uintptr, size int64) []byte {
	memory, _ := unix.Mmap(int(descriptor), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	return memory
}

func unmapFile(memory []byte) error { return unix.Munmap(memory) }

// dropPages is only advice, so its failure changes nothing.
func dropPages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_DONTNEED) }
