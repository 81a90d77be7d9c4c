package rows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// jsonSpace may stand between values. A byte order mark is left there by `cat`.
const jsonSpace = " \t\r\n" + byteOrderMark

// jsonReader reads JSON Lines, arrays of rows, or one object that wraps the rows or holds them by column.
type jsonReader struct {
	stream *Stream
	text   *cursor
	values int // begun at the top level

	inArray   bool
	arrayLine int
	number    int  // of the last row in the array
	wrapped   bool // the array is the "data" of an object
	unwrapped []any
}

func newJSONReader(stream *Stream, text *cursor) *jsonReader {
	r := &jsonReader{stream: stream, text: text}
	if start := dataStart(stream); start > 0 {
		text.take(start)
		r.values, r.inArray, r.wrapped, r.arrayLine = 1, true, true, 1
	}
	return r
}

// dataStart returns the offset of the rows in a long {"data": [ROW, ...]}, or 0. A short one is parsed whole.
func dataStart(s *Stream) int {
	var object shape
	if !s.cut || !strings.HasPrefix(strings.TrimLeft(s.head, jsonSpace), "{") {
		return 0
	}
	object.scan(strings.TrimLeft(s.head, jsonSpace), false)
	if object.ended {
		return 0
	}
	decoder, columns := json.NewDecoder(strings.NewReader(s.head)), map[string]any{}
	if _, err := decoder.Token(); err != nil {
		return 0
	}
	for {
		key, _ := decoder.Token()
		name, isKey := key.(string)
		columns[name] = nil
		if !isKey || s.layout.Fits(Row{values: columns}) {
			return 0
		}
		if name == "data" {
			break
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			return 0
		}
	}
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return 0
	}
	start := int(decoder.InputOffset())
	if rows := s.head[start:]; !jsonRowStart.MatchString(rows) || !s.layout.Fits(keysIn(rows)) {
		return 0
	}
	return start
}

func (r *jsonReader) next() (Row, error) {
	for {
		if len(r.unwrapped) > 0 {
			value := r.unwrapped[0]
			r.unwrapped[0], r.unwrapped, r.number = nil, r.unwrapped[1:], r.number+1
			return r.rowOf(value, fmt.Sprintf("row %d", r.number))
		}
		r.text.skip(jsonSpace)
		switch {
		case r.inArray && r.text.accept(']'):
			r.inArray = false
			if err := r.closeWrapper(); err != nil {
				return Row{}, err
			}
		case r.inArray:
			return r.nextInArray()
		case !r.text.more():
			return Row{}, r.text.err
		case r.text.accept('['):
			r.values++
			r.inArray = true
			r.arrayLine = r.text.line
			r.number = 0
		default:
			row, err := r.nextAlone()
			if err != nil || r.unwrapped == nil {
				return row, err
			}
		}
	}
}

// nextAlone reads a value at the top level. If it wraps the file's rows, it puts them in unwrapped.
func (r *jsonReader) nextAlone() (Row, error) {
	r.values++
	place := fmt.Sprintf("line %d", r.text.line)
	value, err := r.value(place)
	if err != nil {
		return Row{}, err
	}
	if object, isObject := value.(map[string]any); isObject && r.values == 1 {
		if list, wraps := unwrap(object, r.stream.layout); wraps {
			r.text.skip(jsonSpace)
			if !r.text.more() {
				r.unwrapped = list
			}
		}
	}
	return r.rowOf(value, place)
}

func (r *jsonReader) nextInArray() (Row, error) {
	if r.number > 0 && r.text.more() && !r.text.accept(',') {
		return Row{}, brokenJSON(r.arrayLine, r.text.line, "a comma or a ] must follow each row")
	}
	r.text.skip(jsonSpace)
	if !r.text.more() {
		return Row{}, cmp.Or(r.text.failure(), brokenJSON(r.arrayLine, r.text.line, cutOff))
	}
	r.number++
	place := fmt.Sprintf("row %d", r.number)
	if r.values > 1 {
		place = fmt.Sprintf("line %d, %s", r.arrayLine, place)
	}
	value, err := r.value(place)
	if err != nil {
		return Row{}, err
	}
	return r.rowOf(value, place)
}

// closeWrapper checks what follows the rows of {"data": [ROW, ...]}.
func (r *jsonReader) closeWrapper() error {
	if !r.wrapped {
		return nil
	}
	line, rest := r.text.line, `{"data": []`
	for r.text.more() && len(rest) < headBytes {
		rest += r.text.take(len(r.text.rest))
	}
	value, err := parseJSON(rest, line)
	others, _ := value.(map[string]any)
	if _, wraps := unwrap(others, r.stream.layout); wraps || r.stream.layout.Fits(Row{values: others}) {
		return errors.New(`it has rows in "data", and more beside them; save the rows as JSON Lines`)
	}
	return errors.Join(err, r.text.failure())
}

func (r *jsonReader) rowOf(value any, place string) (Row, error) {
	row, isObject := Object(value)
	if !isObject {
		return Row{}, fmt.Errorf("%s: needs an object with %s, but is %s", place, r.stream.layout.Needs, Show(value))
	}
	row.place = place
	return row, nil
}

// value reads the value at the cursor. Of one that is no object, it reads only enough for a message.
func (r *jsonReader) value(place string) (any, error) {
	if r.text.rest[0] == '{' {
		return readObject(r.stream, r.text, place)
	}
	var value any
	err := json.NewDecoder(strings.NewReader(r.text.rest)).Decode(&value)
	if errors.Is(err, io.ErrUnexpectedEOF) && r.text.rest[0] == '[' {
		return []any{"…"}, nil
	} else if err != nil {
		return nil, syntaxError(r.text.rest, r.text.line, err)
	}
	return value, nil
}
