package files

import "os"

// This file takes locks that end when their file is closed, or their process ends in any way.

// TryLock locks a file without waiting. On a file system that has no locks, it is neither held nor busy.
func TryLock(file *os.File) (held, busy bool) {
	err := tryLock(file)
	return err == nil, lockBusy(err)
}
