// Package rows reads data files as people save them. It undoes compression and text encodings, and turns
// JSON, JSON Lines, delimited tables and Parquet into the same rows of named values.
//
// A Stream holds one row at a time. A File is held whole, and can be read under several layouts.
package rows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Layout describes the rows that a reader wants, so that they can be told from titles, wrappers and prose.
type Layout struct {
	// Fits reports whether a row has the needed columns. It is also shown table headers, as rows of nil values.
	Fits func(Row) bool
	// Needs names those columns for messages, as in `a column "text"`.
	Needs string
	// Long names the columns that are read by Cell.Long. A Stream leaves their long strings on the disk.
	Long []string
	// Ordered has the objects within a row be Members.
	Ordered bool
}

// Missing is the error for a row that does not fit.
func (l Layout) Missing(row Row) error {
	return fmt.Errorf("needs %s, but has %s", l.Needs, row.columnList())
}

func (l Layout) isLong(column string) bool {
	return slices.ContainsFunc(l.Long, func(name string) bool { return columnKey(name) == columnKey(column) })
}

// File is the content of a data file.
type File struct {
	Name    string // for messages
	content []byte // as stored
}

// Open reads the file at path; "-" is standard input.
func Open(path string) (*File, error) {
	source, err := openSource(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.close() }()
	if source.whole != nil && source.whole.Size() > maxBytes {
		return nil, fmt.Errorf("%s: %w", path, tooLarge(maxBytes))
	}
	return Read(source.name, source.content)
}

// Read is Open for content that comes from elsewhere. name's extension counts as a file's would.
func Read(name string, content io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(content, maxBytes+1))
	if err == nil {
		err = checkUnpackedSize(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f := &File{Name: name, content: data}
	stream, err := f.stream(Layout{})
	if err != nil {
		return nil, err
	}
	for stream.parquet == nil && err == nil { // so that no later reading fails on the encoding
		_, err = stream.decoder.next()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

func checkUnpackedSize(stored []byte) error {
	content, _, err := unpacked(bytes.NewReader(stored))
	if err != nil {
		return err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(content, maxBytes+1))
	return cmp.Or(CheckSize(uint64(max(size, int64(len(stored))))), err)
}

// stream needs no closing.
func (f *File) stream(layout Layout) (*Stream, error) {
	layout.Long = nil
	return NewStream(f.Name, bytes.NewReader(f.content), layout, nil)
}

// Rows returns the file's rows, at least one, of which the first fits the layout.
func (f *File) Rows(layout Layout) (rows []Row, err error) {
	stream, err := f.stream(layout)
	if err != nil {
		return nil, err
	}
	var all extent
	for {
		row, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		own := extentOf(row.values)
		if own.bytes > int64(maxRowBytes) {
			return nil, f.At(row, rowTooLarge(maxRowBytes))
		}
		all = extent{all.bytes + own.bytes, all.values + own.values}
		if err := checkCounts(0, all.values); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		if stream.parquet != nil && all.bytes+valueBytes*int64(all.values) > maxBytes {
			return nil, fmt.Errorf("%s: %w", f.Name, tooLarge(maxBytes))
		}
		rows = append(rows, row)
	}
}

// Holds reports whether the file is meant as rows of the layout, to choose between readers. A table is, by its
// header, even if a row below that is broken.
func (f *File) Holds(layout Layout) bool {
	if stream, isTable := f.table(layout); isTable {
		header, _ := findHeader(cursorOn(stream.head), layout)
		return header != nil
	}
	_, err := f.Rows(layout)
	return err == nil
}

func (f *File) table(layout Layout) (stream *Stream, isTable bool) {
	stream, err := f.stream(layout)
	return stream, err == nil && stream.parquet == nil && !stream.isJSON()
}

// PlainText returns the file's text, and false if the file is meant as rows, even as broken ones.
func (f *File) PlainText(layout Layout) (string, bool) {
	stream, err := f.stream(layout)
	if err != nil || !stream.IsPlain() {
		return "", false
	}
	text, err := Join(stream.Text(), int64(len(f.content)))
	return text, err == nil
}

// At puts the file's name and a row's place before an error.
func (f *File) At(row Row, err error) error { return fmt.Errorf("%s: %s: %w", f.Name, row.place, err) }
