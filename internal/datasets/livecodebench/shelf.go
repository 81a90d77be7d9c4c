package livecodebench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/moeval/moeval/internal/datasets/rows"
)

// smallRow is the most bytes of a row that stay in memory.
const smallRow = 32 << 10

var errChanged = errors.New("the file has changed since it was read; run again")

// shelf keeps the rows of one file within reach: where they are, or, if the file is compressed or a pipe,
// in a temporary copy.
type shelf struct {
	path    string
	inPlace bool
	copy    *os.File
	size    int64 // of the copy
}

// keep returns a way to get back a row, whose JSON lies at an offset.
func (s *shelf) keep(r *row, object []byte, start int64) (func() (*row, error), error) {
	size := len(object)
	switch {
	case size <= smallRow:
		return func() (*row, error) { return r, nil }, nil
	case s.inPlace:
		return func() (*row, error) {
			file, err := os.Open(s.path)
			if err != nil {
				return nil, err
			}
			defer func() { _ = file.Close() }()
			return readRow(file, start, size)
		}, nil
	}
	start = s.size
	if err := s.write(object); err != nil {
		return nil, fmt.Errorf("cannot keep its tests in a temporary file: %w; set TMPDIR, or give an unpacked file", err)
	}
	return func() (*row, error) {
		defer runtime.KeepAlive(s)
		return readRow(s.copy, start, size)
	}, nil
}

// write appends a row to the copy.
func (s *shelf) write(object []byte) (err error) {
	if s.copy == nil {
		if s.copy, err = os.CreateTemp("", "moeval-tests-"); err != nil {
			return err
		}
		if os.Remove(s.copy.Name()) != nil { // Windows cannot remove an open file
			runtime.AddCleanup(s, func(file *os.File) { _, _ = file.Close(), os.Remove(file.Name()) }, s.copy)
		}
	}
	written, err := s.copy.Write(object)
	s.size += int64(written)
	return err
}

func readRow(file io.ReaderAt, start int64, size int) (*row, error) {
	object := make([]byte, size)
	if _, err := file.ReadAt(object, start); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	values, err := rows.ParseRow(object)
	if err != nil {
		return nil, errChanged
	}
	return rowOf(values)
}
