package rows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// scanner splits delimited text into records. encoding/csv either refuses a quote inside an unquoted cell,
// which typed text often has, or also lets an unclosed quote swallow the rows after it.
type scanner struct {
	text      *cursor
	delimiter byte
	padded    bool // spaces around cells are layout

	// Without a stream, every cell is held.
	stream *Stream
	long   []bool // for each column, whether its cells may be left on the disk

	// The record in hand.
	cells   []string
	longs   map[int]Text // by column; their cells are empty
	cell    []byte       // the cell in hand, less what is on the disk
	size    int64        // of all that is, or would be, held
	spooled int64
	refused bool // its memory, so it is only measured
	err     error
}

func (s *scanner) record() ([]string, error) {
	s.cells, s.longs, s.size, s.spooled, s.refused, s.err = nil, nil, 0, 0, false, nil
	if s.stream != nil {
		s.stream.scratch.size = 0
	}
	for {
		if err := s.readCell(); err != nil {
			return nil, err
		}
		if _, isLong := s.longs[len(s.cells)]; isLong {
			s.spool(len(s.cell))
		}
		s.cells = append(s.cells, string(s.cell))
		s.cell = s.cell[:0]
		switch {
		case s.err != nil:
			return nil, s.err
		case len(s.cells) > maxHeaderBytes:
			return nil, fmt.Errorf("it has more than %d cells; keep the columns that are needed", maxHeaderBytes)
		case s.text.more() && s.text.take(1) != "\n":
			continue
		case s.refused:
			return nil, &Skipped{Rows: 1, Bytes: s.size + s.spooled, RowBytes: s.size + s.spooled}
		}
		return s.cells, nil
	}
}

// readCell stops at the delimiter or line feed after a cell.
func (s *scanner) readCell() error {
	if s.padded {
		s.text.skip(" ")
	}
	if !s.text.accept('"') {
		s.readUntil(s.delimiter, '\n')
		if !s.text.more() || s.text.rest[0] == '\n' {
			s.cell = bytes.TrimRight(s.cell, "\r")
		}
		if s.padded {
			s.cell = bytes.TrimRight(s.cell, " ")
		}
		return s.err
	}
	for {
		s.readUntil('"', '"')
		if !s.text.accept('"') {
			return cmp.Or(s.err, errors.New("a quoted cell is never closed; the file may be cut off"))
		}
		if !s.text.accept('"') {
			break
		}
		s.add(`"`)
	}
	for s.text.more() && s.text.rest[0] != s.delimiter && s.text.rest[0] != '\n' {
		if after := s.text.take(lengthUntil(s.text.rest, s.delimiter, '\n')); strings.TrimSpace(after) != "" {
			return fmt.Errorf(`%s follows a cell's closing quote; inside a quoted cell, write a quote as ""`,
				Show(after))
		}
	}
	return nil
}

func lengthUntil(text string, one, other byte) (length int) {
	for length < len(text) && text[length] != one && text[length] != other {
		length++
	}
	return length
}

// readUntil adds to the cell all that comes before either of two characters.
func (s *scanner) readUntil(one, other byte) {
	for s.err == nil && s.text.more() && s.text.rest[0] != one && s.text.rest[0] != other {
		s.add(s.text.take(lengthUntil(s.text.rest, one, other)))
	}
}

func (s *scanner) add(piece string) {
	s.cell = append(s.cell, piece...)
	s.size += int64(len(piece))
	if s.stream == nil {
		return
	}
	if column := len(s.cells); column < len(s.long) && s.long[column] && len(s.cell) > s.stream.longAfter(false) {
		// What may be trimmed from the cell's end stays, unless it is itself long.
		s.spool(max(len(bytes.TrimRight(s.cell, " \r")), len(s.cell)-blockBytes))
	}
	if s.size+s.spooled > int64(maxStreamedRowBytes) {
		s.err = rowTooLarge(maxStreamedRowBytes)
	}
	if !s.stream.memory.Borrow(wholeRow, bytesPerByte*s.size) {
		s.refused, s.cell = true, s.cell[:0]
	}
}

// spool moves the start of the cell in hand to the disk.
func (s *scanner) spool(length int) {
	if s.longs == nil {
		s.longs = map[int]Text{}
	}
	long, begun := s.longs[len(s.cells)]
	if !begun {
		long = s.stream.spooled()
	}
	s.err = cmp.Or(s.err, long.extend(string(s.cell[:length])))
	s.longs[len(s.cells)], s.cell = long, append(s.cell[:0], s.cell[length:]...)
	s.size, s.spooled = s.size-int64(length), s.spooled+int64(length)
}
