package rows

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// source is the stored bytes of a data file.
type source struct {
	name    string // for messages
	path    string // if it is a regular file
	content io.Reader
	// whole, unless it is nil as for a pipe, gives the content at any offset.
	whole *io.SectionReader
	close func() error
}

// openSource opens the file at path; "-" is standard input.
func openSource(path string) (source, error) {
	if path == "-" {
		return sourceOf("standard input", os.Stdin), nil
	}
	information, err := stat(path)
	if err != nil {
		return source{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return source{}, err
	}
	s := source{name: path, content: file, close: file.Close}
	if information.Mode().IsRegular() {
		s.path, s.whole = path, io.NewSectionReader(file, 0, information.Size())
		s.content = io.NewSectionReader(file, 0, math.MaxInt64)
	}
	return s, nil
}

func sourceOf(name string, content io.Reader) source {
	s := source{name: name, content: content, close: func() error { return nil }}
	if held, inMemory := content.(*bytes.Reader); inMemory {
		s.whole = io.NewSectionReader(held, 0, held.Size())
	}
	return s
}

func stat(path string) (fs.FileInfo, error) {
	information, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w; check the path", path, fs.ErrNotExist)
	case err == nil && information.IsDir():
		return nil, fmt.Errorf("%s is a folder; name a file in it", path)
	}
	return information, err
}

// IsPipe reports whether a path can be read only once. It does not open it.
func IsPipe(path string) (bool, error) {
	if path == "-" {
		return true, nil
	}
	information, err := stat(path)
	return err == nil && !information.Mode().IsRegular(), err
}

// extensionOf is in lower case, and leaves out any ".gz".
func extensionOf(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}

const gzipMark = "\x1f\x8b"

// unpacked undoes any compression. The reader can show its first blockBytes.
func unpacked(content io.Reader) (reader *bufio.Reader, packed bool, err error) {
	reader = bufio.NewReaderSize(content, blockBytes)
	if start, _ := reader.Peek(len(gzipMark)); string(start) != gzipMark {
		return reader, false, nil
	}
	inflated, err := gzip.NewReader(reader)
	if err != nil {
		return nil, true, badGzip(err)
	}
	return bufio.NewReaderSize(gzipReader{inflated}, blockBytes), true, nil
}

// gzipReader says what its errors mean.
type gzipReader struct{ *gzip.Reader }

func (r gzipReader) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = badGzip(err)
	}
	return count, err
}

func badGzip(err error) error {
	return fmt.Errorf("the gzip file is cut off or damaged (%w); fetch or pack it again", err)
}
