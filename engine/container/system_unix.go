//go:build unix

package container

import (
	"os"

	"golang.org/x/sys/unix"
)

// statusOf allocates nothing, unlike File.Stat.
func statusOf(handle *os.File) (status, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(handle.Fd()), &stat)
	return status{inode: stat.Ino, size: stat.Size, written: stat.Mtim.Nano(), changed: stat.Ctim.Nano()}, err
}

// mapFile returns nil if the file cannot be mapped, and it is then read instead.
func mapFile(descriptor uintptr, size int64) []byte {
	memory, _ := unix.Mmap(int(descriptor), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	return memory
}

func unmapFile(memory []byte) error { return unix.Munmap(memory) }

// dropPages is only advice, so its failure changes nothing.
func dropPages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_DONTNEED) }
