package livecodebench

import (
	"encoding/json"
	"io"

	"github.com/moeval/moeval/datasets/rows"
)

// storedTests is a cell of tests, which may be long, and so lie on the disk.
type storedTests struct {
	column string
	text   rows.Text
	// isPacked says that the text is no JSON list, and so should be base64.
	isPacked bool
	broken   error // in place of text, why the cell is neither a text nor a list of tests
}

// shelve takes a cell of the row in hand.
func shelve(cell rows.Cell, shelf *rows.Shelf, place string) (stored storedTests, err error) {
	stored.column = cell.Column
	switch cell.Value.(type) {
	case string, rows.Text:
	default:
		_, stored.broken = decodeTests(cell)
		if stored.broken != nil {
			return stored, nil //nolint:nilerr // decode reports it, if these tests are ever needed
		}
		list, err := json.Marshal(cell.Value)
		if err != nil {
			return stored, err
		}
		cell.Value = string(list)
	}
	stored.text, err = cell.Long()
	if err != nil {
		return stored, err
	}
	stored.isPacked = true
	for start, err := range rows.Trimmed(stored.text.Pieces()) {
		if err != nil {
			return stored, err
		}
		stored.isPacked = !opensList(start)
		break
	}
	stored.text, err = shelf.Keep(stored.text, place)
	return stored, err
}

func (s storedTests) decode() ([]Test, error) {
	if s.broken != nil {
		return nil, s.broken
	}
	text, err := s.text.Load()
	if err != nil {
		return nil, err
	}
	return decodeTests(rows.Cell{Column: s.column, Value: text})
}

// decodingBytes is the memory that decode takes with its garbage, and that running the tests then takes.
func (s storedTests) decodingBytes() int64 {
	const copies = 8
	if !s.isPacked {
		return copies * s.text.Size()
	}
	packed, writer := io.Pipe()
	defer func() { _ = packed.Close() }()
	go func() { _ = writer.CloseWithError(rows.Copy(writer, rows.Trimmed(s.text.Pieces()))) }()
	size, _ := inflate(io.Discard, packed) // decode reports any damage
	return 2*s.text.Size() + copies*size
}
