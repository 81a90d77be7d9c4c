package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
)

// This file gives a file its name only once it is whole.

// WriteWhole has fill write a temporary file that is open, closes it, and renames it to path. After any error the file
// is removed. If durable, its content is on the disk before it has that name.
func WriteWhole(temporary *os.File, path string, durable bool, fill func(io.Writer) error) error {
	err := fill(temporary)
	if err == nil && durable {
		err = temporary.Sync()
	}
	err = cmp.Or(err, temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}

// Partial ends the name of a file that Replace has not finished.
const Partial = ".partial"

// Replace is WriteWhole by way of a file beside path, which no other process has. An error of the disk names path.
func Replace(path string, durable bool, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path+"."+rand.Text()[:8]+Partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		err = WriteWhole(file, path, durable, fill)
	}
	if failure, is := errors.AsType[*fs.PathError](err); is {
		failure.Op, failure.Path = "write", path
	}
	return err
}
