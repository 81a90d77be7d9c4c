package files

import (
	"cmp"
	"io"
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
