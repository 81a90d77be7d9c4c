package rows

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Stream reads a file that may be too large to hold. JSON Lines and arrays in UTF-8, gzipped or not, come one row
// at a time; any other saving is read whole, as a File.
type Stream struct {
	Name string
	// InPlace says that the file can be read again at the offsets of its rows.
	InPlace bool

	layout  Layout
	source  io.Closer
	reader  *bufio.Reader
	offset  int64
	number  int
	inArray bool
	held    []Row // the rest of a file that was read whole, if reader is nil
}

// Streamed is a row, and the JSON that ParseRow would make it from again. That is nil if the file was read whole.
type Streamed struct {
	Row
	JSON   []byte
	Offset int64
	Place  string // the file and the row, for messages
}

// OpenStream is Open for a Stream.
func OpenStream(path string, layout Layout) (*Stream, error) {
	name, content, regular, err := open(path)
	if err != nil {
		return nil, err
	}
	s, err := NewStream(name, content, layout)
	if err != nil {
		return nil, errors.Join(err, content.Close())
	}
	s.source, s.InPlace = content, s.InPlace && regular
	return s, nil
}

// NewStream is Read for a Stream.
func NewStream(name string, content io.Reader, layout Layout) (*Stream, error) {
	const window = 64 << 10
	s := &Stream{Name: name, InPlace: true, layout: layout, source: io.NopCloser(nil), reader: bufio.NewReaderSize(content, window)}
	start, err := s.reader.Peek(window)
	if bytes.HasPrefix(start, []byte(gzipMark)) {
		var inflated *gzip.Reader
		if inflated, err = gzip.NewReader(s.reader); err != nil {
			return nil, fmt.Errorf("%s: %w", name, badGzip(err))
		}
		s.reader, s.InPlace = bufio.NewReaderSize(inflated, window), false
		start, err = s.reader.Peek(window)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, cutOff(err))
	}
	if !jsonRowStart.Match(bytes.TrimPrefix(start, []byte(byteOrderMark))) {
		return s, s.readWhole(s.reader)
	}
	return s, nil
}

// Close closes the file.
func (s *Stream) Close() error { return s.source.Close() }

func (s *Stream) readWhole(content io.Reader) error {
	file, err := Read(s.Name, content)
	if s.reader = nil; err == nil {
		s.held, err = file.Rows(s.layout)
	}
	return err
}

// Next returns a row that fits the layout, or io.EOF. Other errors name the file and the row.
func (s *Stream) Next() (next Streamed, err error) {
	switch {
	case s.reader != nil:
		s.number++
		if next.JSON, err = s.split(); err == nil {
			next.Row, err = ParseRow(next.JSON)
		} else if errors.Is(err, io.EOF) {
			return Streamed{}, err
		}
		if err == nil && s.number == 1 && !s.inArray {
			if _, wraps := unwrap(next.values, s.layout); wraps {
				if err := s.readWhole(io.MultiReader(bytes.NewReader(next.JSON), s.reader)); err != nil {
					return Streamed{}, err
				}
				return s.Next()
			}
		}
		next.place, next.Offset = fmt.Sprintf("row %d", s.number), s.offset-int64(len(next.JSON))
	case len(s.held) > 0:
		next.Row, s.held = s.held[0], s.held[1:]
	default:
		return Streamed{}, io.EOF
	}
	if next.Place = s.Name + ": " + next.place; err == nil && !s.layout.Fits(next.Row) {
		err = s.layout.Missing(next.Row)
	}
	if err != nil {
		return Streamed{}, fmt.Errorf("%s: %w", next.Place, err)
	}
	return next, nil
}

// ParseRow reads one JSON object.
func ParseRow(object []byte) (Row, error) {
	text := string(object)
	if offset := invalidUTF8(text); offset >= 0 {
		return Row{}, fmt.Errorf("it is not valid UTF-8 (byte 0x%02X); save the file as UTF-8", text[offset])
	}
	values, err := jsonValues(text)
	if err != nil {
		return Row{}, fmt.Errorf("within it, %w", err)
	}
	if len(values) == 1 {
		if row, isObject := Object(values[0].value); isObject {
			return row, nil
		}
	}
	return Row{}, errors.New("it is not one JSON object")
}

func cutOff(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut off; fetch it again")
	}
	return err
}

// split returns the next object. It only finds the closing brace, and leaves the rest to ParseRow.
func (s *Stream) split() ([]byte, error) {
	if err := s.seekObject(); err != nil {
		return nil, err
	}
	var pieces [][]byte // one growing slice would take several times the row's size
	start, depth, inString, escaped := s.offset, 0, false, false
	for closed := false; !closed; {
		if _, err := s.reader.Peek(1); err != nil {
			return nil, cutOff(err)
		}
		piece, _ := s.reader.Peek(s.reader.Buffered())
		length := 0
		for ; length < len(piece) && !closed; length++ {
			for inString && !escaped && length < len(piece)-1 && !marksInString[piece[length]] {
				length++
			}
			switch character := piece[length]; {
			case escaped:
				escaped = false
			case character == '"':
				inString = !inString
			case inString: // a line's end in a string is an error, which need not wait for the end of the file
				escaped, closed = character == '\\', character == '\n'
			case character == '{':
				depth++
			case character == '}':
				depth--
				closed = depth == 0
			}
		}
		if int(s.offset-start)+length > maxStreamedRowBytes {
			return nil, rowTooLarge(maxStreamedRowBytes)
		}
		pieces = append(pieces, bytes.Clone(piece[:length]))
		_, _ = s.reader.Discard(length)
		s.offset += int64(length)
	}
	return bytes.Join(pieces, nil), nil
}

// seekObject passes over what may stand between rows.
func (s *Stream) seekObject() error {
	for start := s.offset; ; {
		character, width, err := s.reader.ReadRune()
		switch {
		case errors.Is(err, io.EOF) && !s.inArray:
			return err
		case err != nil:
			return cutOff(err)
		case s.offset > maxStreamBytes:
			return tooLarge(maxStreamBytes)
		case s.offset-start > int64(maxRowBytes):
			return rowTooLarge(maxRowBytes)
		case s.number > maxRows && character == '{':
			return checkCounts(s.number, 0)
		case character == '{':
			return s.reader.UnreadRune()
		case character == '[' && !s.inArray, character == ']' && s.inArray:
			s.inArray = !s.inArray
		case character != ',' && !strings.ContainsRune(" \t\r\n"+byteOrderMark, character):
			return fmt.Errorf("it is not valid JSON: a row starts with {, not %q; mend or remove it", character)
		}
		s.offset += int64(width)
	}
}
