// Package rows reads data files as people save them. It undoes compression and text encodings, and turns
// JSON, JSON Lines, delimited tables and Parquet into the same rows of named values.
package rows

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/moeval/moeval/internal/bounded"
)

// File is the decoded content of a data file.
type File struct {
	Name      string // for messages
	extension string // in lower case, less any ".gz"
	parquet   []byte // nil for a text file
	text      string
}

// Open reads the file at path; "-" is standard input.
func Open(path string) (*File, error) {
	name, content, regular, err := open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	if information, err := os.Stat(path); regular && err == nil && information.Size() > maxBytes {
		return nil, fmt.Errorf("%s: %w", path, tooLarge(maxBytes))
	}
	return Read(name, content)
}

// open gives a file's name for messages. regular is false for what cannot be read twice.
func open(path string) (name string, content io.ReadCloser, regular bool, err error) {
	if path == "-" {
		return "standard input", io.NopCloser(os.Stdin), false, nil
	}
	information, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil, false, fmt.Errorf("%s: %w; check the path", path, fs.ErrNotExist)
	case err != nil:
		return "", nil, false, err
	case information.IsDir():
		return "", nil, false, fmt.Errorf("%s is a folder; name a file in it", path)
	}
	content, err = os.Open(path)
	return path, content, information.Mode().IsRegular(), err
}

// Read is Open for content that comes from elsewhere. name's extension counts as a file's would.
func Read(name string, content io.Reader) (*File, error) {
	f := &File{Name: name, extension: filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))}
	data, err := readBounded(content)
	if err == nil && bytes.HasPrefix(data, []byte(gzipMark)) {
		data, err = inflate(data)
	}
	switch {
	case err != nil:
	case bytes.HasPrefix(data, []byte("PAR1")) && bytes.IndexByte(data, 0) >= 0:
		f.parquet = data
	default:
		if f.text, err = decodeText(data); err == nil && f.extension == ".parquet" {
			err = errors.New("it holds text, not Parquet; download it again, or correct its name")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

func readBounded(content io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return nil, tooLarge(maxBytes)
	}
	return data, err
}

const gzipMark = "\x1f\x8b"

func inflate(data []byte) ([]byte, error) {
	inflated, err := bounded.Inflate(func() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(data)) }, maxBytes)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, tooLarge(maxBytes)
	} else if err != nil {
		return nil, badGzip(err)
	}
	return inflated, nil
}

func badGzip(err error) error {
	return fmt.Errorf("the gzip file is cut off or damaged (%w); fetch or pack it again", err)
}

// Layout describes the rows that a reader wants, so that they can be told from titles, wrappers and prose.
type Layout struct {
	// Fits reports whether a row has the needed columns. It is also shown table headers, as rows of nil values.
	Fits func(Row) bool
	// Needs names those columns for messages, as in `a column "text"`.
	Needs string
}

var jsonRowStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

// Rows returns the file's rows, at least one, of which the first fits the layout.
func (f *File) Rows(layout Layout) ([]Row, error) {
	var rows []Row
	var err error
	switch {
	case f.parquet != nil:
		rows, err = parquetRows(f.parquet)
	case f.isJSON(layout):
		rows, err = jsonRows(f.text, layout)
	default:
		rows, err = tableRows(f.text, layout)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	case len(rows) == 0:
		return nil, fmt.Errorf("%s has no rows", f.Name)
	case !layout.Fits(rows[0]):
		return nil, f.At(rows[0], layout.Missing(rows[0]))
	}
	for _, row := range rows {
		if textBytes(row.values) > maxRowBytes {
			return nil, f.At(row, rowTooLarge(maxRowBytes))
		}
	}
	return rows, nil
}

// Holds reports whether the file is meant as rows of the layout, to choose between readers. A table is, by its
// header, even if a row below that is broken.
func (f *File) Holds(layout Layout) bool {
	if f.parquet == nil && !f.isJSON(layout) {
		header, _ := findHeader(f.text, layout)
		return header != nil
	}
	_, err := f.Rows(layout)
	return err == nil
}

// Missing is the error for a row that does not fit.
func (l Layout) Missing(row Row) error {
	return fmt.Errorf("needs %s, but has %s", l.Needs, row.columnList())
}

// At puts the file's name and a row's place before an error.
func (f *File) At(row Row, err error) error { return fmt.Errorf("%s: %s: %w", f.Name, row.place, err) }

func (f *File) namedJSON() bool {
	return f.extension == ".json" || f.extension == ".jsonl" || f.extension == ".ndjson"
}

// isJSON includes JSON under a title, so that the error is about the title and not about a table.
func (f *File) isJSON(layout Layout) bool {
	if jsonRowStart.MatchString(f.text) {
		return true
	}
	header, _ := findHeader(f.text, layout)
	return f.namedJSON() && len(header) < 2 || header == nil && titledJSON(f.text)
}
