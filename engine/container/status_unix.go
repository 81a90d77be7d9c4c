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
