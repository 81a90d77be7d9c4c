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
)

// maxBytes bounds a file's size, as stored and as inflated. Files are read whole.
var maxBytes int64 = 2 << 30

// File is the decoded content of a data file.
type File struct {
	Name      string // for messages
	extension string // in lower case, less any ".gz"
	parquet   []byte // nil for a text file
	text      string
}

// Open reads the file at path; "-" is standard input.
func Open(path string) (*File, error) {
	if path == "-" {
		return Read("standard input", os.Stdin)
	}
	information, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w; check the path", path, fs.ErrNotExist)
	case err != nil:
		return nil, err
	case information.IsDir():
		return nil, fmt.Errorf("%s is a folder; name a file in it", path)
	case information.Size() > maxBytes:
		return nil, fmt.Errorf("%s: %w", path, tooLarge())
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return Read(path, file)
}

// Read is Open for content that comes from elsewhere. name's extension counts as a file's would.
func Read(name string, content io.Reader) (*File, error) {
	f := &File{Name: name, extension: filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))}
	data, err := readBounded(content)
	if err == nil && bytes.HasPrefix(data, []byte("\x1f\x8b")) {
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

func tooLarge() error {
	return fmt.Errorf("it holds more than %d MiB of data; give a part of it", maxBytes>>20)
}

func readBounded(content io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return nil, tooLarge()
	}
	return data, err
}

func inflate(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = readBounded(reader)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot unpack the gzip file: %w", err)
	}
	return data, nil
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
	case f.namedJSON() || jsonRowStart.MatchString(f.text):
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
	return rows, nil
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

// PlainText returns the file's text, and false if the file is meant as rows, even as broken ones.
func (f *File) PlainText(layout Layout) (string, bool) {
	switch {
	case f.parquet != nil, f.namedJSON(), f.extension == ".csv", f.extension == ".tsv":
		return "", false
	case f.extension == "": // a pipe has only its content to go by
		if jsonRowStart.MatchString(f.text) || startsWithHeader(f.text, layout) {
			return "", false
		}
	case jsonRowStart.MatchString(f.text) && holdsJSONRows(f.text, layout):
		return "", false
	}
	return f.text, true
}

// holdsJSONRows tells rows in a file named like text from text that opens with a piece of JSON: either it
// is all rows, or most of its lines are.
func holdsJSONRows(text string, layout Layout) bool {
	if rows, err := jsonRows(text, layout); err == nil {
		return len(rows) > 0 && layout.Fits(rows[0])
	}
	lines, likeRows, fitting := 0, 0, false
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			lines++
		}
		if jsonRowStart.MatchString(line) {
			likeRows++
			if !fitting {
				rows, _ := jsonRows(line, layout)
				fitting = len(rows) > 0 && layout.Fits(rows[0])
			}
		}
	}
	return fitting && 2*likeRows > lines
}
