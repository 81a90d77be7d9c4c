package livecodebench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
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

// keep returns a way to get back the row that lies from start to end.
func (s *shelf) keep(r *row, start, end int64) (func() (*row, error), error) {
	switch {
	case end-start <= smallRow:
		return func() (*row, error) { return r, nil }, nil
	case s.inPlace:
		return func() (*row, error) {
			file, err := os.Open(s.path)
			if err != nil {
				return nil, err
			}
			defer func() { _ = file.Close() }()
			return readRow(file, start, end)
		}, nil
	}
	start = s.size
	if err := s.write(r); err != nil {
		return nil, fmt.Errorf("cannot keep its tests in a temporary file: %w; set TMPDIR, or give an unpacked file", err)
	}
	end = s.size
	return func() (*row, error) {
		defer runtime.KeepAlive(s)
		return readRow(s.copy, start, end)
	}, nil
}

// write appends a row to the copy. Raw fields go verbatim, which json.Marshal would not do.
func (s *shelf) write(r *row) (err error) {
	if s.copy == nil {
		if s.copy, err = os.CreateTemp("", "moeval-tests-"); err != nil {
			return err
		}
		if os.Remove(s.copy.Name()) != nil { // Windows cannot remove an open file
			runtime.AddCleanup(s, func(file *os.File) { _, _ = file.Close(), os.Remove(file.Name()) }, s.copy)
		}
	}
	texts, err := json.Marshal(map[string]string{
		"question_id": string(r.ID), "question_content": r.Statement, "starter_code": r.Starter, "difficulty": r.Difficulty,
	})
	if err != nil {
		return err
	}
	line := fmt.Appendf(texts[:len(texts)-1], `,"public_test_cases":%s,"private_test_cases":%s`, r.Public, r.Hidden)
	if r.Metadata != nil {
		line = fmt.Appendf(line, `,"metadata":%s`, r.Metadata)
	}
	written, err := s.copy.Write(append(line, '}'))
	s.size += int64(written)
	return err
}

func readRow(file io.ReaderAt, start, end int64) (*row, error) {
	data, r := make([]byte, end-start), new(row)
	if _, err := file.ReadAt(data, start); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if json.Unmarshal(bytes.TrimLeft(data, ", \t\r\n"), r) != nil {
		return nil, errChanged
	}
	return r, nil
}
