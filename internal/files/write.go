package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
)

// Partial ends the name of a file that Replace has not finished.
const Partial = ".partial"

// Replace has fill write a file beside path, which no other process has, and gives it that name only once it is whole.
// If durable, its content is on the disk by then. An error of the disk names path.
func Replace(path string, durable bool, fill func(io.Writer) error) error {
	err := writeAndRename(path+"."+rand.Text()[:8]+Partial, path, durable, fill)
	if failure, is := errors.AsType[*fs.PathError](err); is {
		failure.Op, failure.Path = "write", path
	}
	return err
}

func writeAndRename(temporary, path string, durable bool, fill func(io.Writer) error) error {
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary) }() // which is gone if all went well
	err = fill(file)
	if err == nil && durable {
		err = file.Sync()
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
