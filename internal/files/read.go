// Package files reads and writes files safely: bounded reads, whole writes, locks, real paths, and text as people save
// it.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// This file reads whole files up to a limit, so that a model, a device or an endless pipe in the place of a small file
// is refused and does not fill the memory.

// DocumentLimit is the limit on settings, tokenizers and results. Large tokenizers have some tens of megabytes.
const DocumentLimit = 256 << 20

// ErrTooLarge is wrapped by the error for a file beyond its limit.
var ErrTooLarge = errors.New("too large")

// Read is os.ReadFile with a limit in bytes.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return read(file, path, limit)
}

// ReadFrom is fs.ReadFile with a limit in bytes.
func ReadFrom(folder fs.FS, name string, limit int64) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	return read(file, name, limit)
}

func read(file fs.File, name string, limit int64) ([]byte, error) {
	defer func() { _ = file.Close() }() // nothing was written
	cause := fmt.Errorf("%w: the limit for such a file is %d MiB", ErrTooLarge, limit>>20)
	tooLarge := &fs.PathError{Op: "read", Path: name, Err: cause}
	var content bytes.Buffer
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if info.Size() > limit {
			return nil, tooLarge
		}
		content.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err := content.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, err
	} else if int64(content.Len()) > limit {
		return nil, tooLarge
	}
	return content.Bytes(), nil
}

// Cause drops the operation and the path from an error of the file system, for a message that names the path itself.
func Cause(err error) error {
	if failure, is := errors.AsType[*fs.PathError](err); is {
		return failure.Err
	}
	return err
}
