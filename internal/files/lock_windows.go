package files

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// TryLock does what it does on Unix.
func TryLock(file *os.File) (held, busy bool) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	return err == nil, errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}
