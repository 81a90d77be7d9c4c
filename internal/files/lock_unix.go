//go:build unix

package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// TryLock locks a file without waiting, until it is closed or its process ends in any way. On a file system that has
// no locks, it is neither held nor busy.
func TryLock(file *os.File) (held, busy bool) {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return err == nil, errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR)
}
