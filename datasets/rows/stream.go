package rows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/moeval/moeval/internal/budget"
)

// headBytes is the start of a file by which its format is told.
const headBytes = 1 << 20

// Stream reads a file from its start, a row or a piece of text at a time, and no further than it is asked to.
type Stream struct {
	Name string

	source    source
	extension string
	layout    Layout
	memory    *budget.Budget

	parquet *io.SectionReader // nil for a text file
	head    string
	cut     bool // there is more than the head
	decoder *decoder
	// start is where the text begins in the file, or -1 if it is not stored as it is read.
	start int64

	scratch spool // for the long cells of the row in hand
	rows    rowReader
	count   int
}

// rowReader gives the rows of one format. Its errors are io.EOF, a *Skipped, or say where the fault is.
type rowReader interface{ next() (Row, error) }

// Skipped is the error for rows that there was no memory to read, which the budget has noted. Those that follow them
// can still be read. Its numbers are upper bounds.
type Skipped struct {
	Rows, Bytes, RowBytes int64
	Columns               Row // of nil values
}

func (*Skipped) Error() string { return "there is no memory to read its rows" }

// OpenStream opens the file at path; "-" is standard input. memory may be nil.
func OpenStream(path string, layout Layout, memory *budget.Budget) (*Stream, error) {
	source, err := openSource(path)
	if err != nil {
		return nil, err
	}
	return newStream(source, layout, memory)
}

// NewStream is OpenStream for content that comes from elsewhere. name's extension counts as a file's would.
func NewStream(name string, content io.Reader, layout Layout, memory *budget.Budget) (*Stream, error) {
	return newStream(sourceOf(name, content), layout, memory)
}

func newStream(source source, layout Layout, memory *budget.Budget) (*Stream, error) {
	s := &Stream{Name: source.name, source: source, extension: extensionOf(source.name), layout: layout, memory: memory}
	if err := s.readHead(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.Name, err), s.Close())
	}
	return s, nil
}

func (s *Stream) readHead() error {
	content, packed, err := unpacked(s.source.content)
	if err != nil {
		return err
	}
	start, err := content.Peek(blockBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(start, []byte("PAR1")) && bytes.IndexByte(start, 0) >= 0 {
		s.parquet = s.source.whole
		if s.parquet == nil || packed {
			return s.spoolParquet(content)
		}
		return nil
	}
	switch {
	case s.source.path == "" || packed || !utf8.Valid(start[:wholeCharacters(start)]):
		s.start = -1
	case bytes.HasPrefix(start, []byte(byteOrderMark)):
		s.start = int64(len(byteOrderMark))
	}

	s.decoder = newDecoder(content)
	var head strings.Builder
	for head.Len() < headBytes {
		block, err := s.decoder.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		head.WriteString(block)
	}
	s.head, s.cut = head.String(), !errors.Is(s.decoder.err, io.EOF)
	switch {
	case !s.cut && strings.TrimSpace(s.head) == "":
		return errors.New("it is empty")
	case s.extension == ".parquet":
		return errors.New("it holds text, not Parquet; download it again, or correct its name")
	}
	return nil
}

// spoolParquet makes a copy that can be read from its end, where Parquet says what it holds.
func (s *Stream) spoolParquet(content io.Reader) error {
	size, err := io.Copy(&s.scratch, io.LimitReader(content, maxStreamBytes+1))
	if size > maxStreamBytes {
		return tooLarge(maxStreamBytes)
	}
	s.parquet = io.NewSectionReader(s.scratch.file, 0, size)
	return err
}

// Close closes the file. The long cells of the last row go with it, unless a Shelf has them.
func (s *Stream) Close() error {
	if s.scratch.file != nil {
		_ = s.scratch.file.Close() // nothing in it is wanted
	}
	return s.source.close()
}

// Text reads a file that IsPlain, once.
func (s *Stream) Text() Pieces {
	return func(yield func(string, error) bool) {
		text := s.lines()
		for text.more() {
			for piece := range TextOf(text.take(len(text.rest))).Pieces() {
				if !yield(piece, nil) {
					return
				}
			}
		}
		if err := text.failure(); err != nil {
			yield("", fmt.Errorf("%s: %w", s.Name, err))
		}
	}
}

// Next returns a row, or io.EOF after at least one. The first fits the layout. Other errors name the file and the row.
func (s *Stream) Next() (Row, error) {
	row, err := s.nextRow()
	switch {
	case errors.Is(err, io.EOF) && s.count == 0:
		return Row{}, fmt.Errorf("%s has no rows", s.Name)
	case errors.Is(err, io.EOF):
		return Row{}, err
	}
	s.count++
	if err := cmp.Or(err, checkCounts(s.count, 0)); err != nil {
		return Row{}, fmt.Errorf("%s: %w", s.Name, err)
	}
	if s.count == 1 && !s.layout.Fits(row) {
		return Row{}, s.At(row, s.layout.Missing(row))
	}
	return row, nil
}

// All yields what Next returns, and holds every row to the layout. It tells the budget of the rows that were Skipped,
// and passes over them; if those are all that there are, the error is the budget's.
func (s *Stream) All() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for found := false; ; {
			row, err := s.Next()
			skipped, isSkipped := errors.AsType[*Skipped](err)
			switch {
			case isSkipped:
				s.memory.Omit(skipped.Rows, skipped.Bytes)
				continue
			case errors.Is(err, io.EOF) && found:
				return
			case errors.Is(err, io.EOF):
				err = s.memory.Err()
			}
			if err == nil && !s.layout.Fits(row) {
				err = s.At(row, s.layout.Missing(row))
			}
			found = true
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

func (s *Stream) nextRow() (row Row, err error) {
	if s.rows == nil {
		s.rows, err = s.chooseReader()
		if err != nil {
			return Row{}, err
		}
	}
	return s.rows.next()
}

func (s *Stream) chooseReader() (rowReader, error) {
	switch {
	case s.parquet != nil:
		return newParquetReader(s.parquet, s.layout.Ordered, s.memory)
	case s.isJSON():
		return newJSONReader(s, newCursor(s.head, s.decoder.next)), nil
	}
	return newTableReader(s)
}

// IsJSONLines reports whether the row in hand stands alone in a file of JSON, as when files are joined end to end.
func (s *Stream) IsJSONLines() bool {
	reader, isJSON := s.rows.(*jsonReader)
	return isJSON && !reader.inArray && reader.unwrapped == nil
}

// Place names the file and a row's place in it.
func (s *Stream) Place(row Row) string { return s.Name + ": " + row.place }

// At puts a row's Place before an error.
func (s *Stream) At(row Row, err error) error { return fmt.Errorf("%s: %w", s.Place(row), err) }

var jsonRowStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

func (s *Stream) namedJSON() bool {
	return s.extension == ".json" || s.extension == ".jsonl" || s.extension == ".ndjson"
}

// isJSON includes JSON under a title, so that the error is about the title and not about a table.
func (s *Stream) isJSON() bool {
	if jsonRowStart.MatchString(s.head) {
		return true
	}
	header, _ := findHeader(cursorOn(s.head), s.layout)
	return s.namedJSON() && len(header) < 2 || header == nil && titledJSON(s.head)
}

// longAfter is the size from which a cell of one of the layout's Long columns is left on the disk. That costs nothing
// if it can be read again where it is.
func (s *Stream) longAfter(inPlace bool) int {
	if inPlace {
		return 32 << 10
	}
	return 512 << 10
}

// spooled begins a long cell in the temporary file.
func (s *Stream) spooled() Text { return Text{spool: &s.scratch, offset: s.scratch.size} }
