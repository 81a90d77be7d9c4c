package rows

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/moeval/moeval/internal/budget"
)

// shape follows one JSON object far enough to find its end, and leaves the rest to the parser.
type shape struct {
	depth             int
	inString, escaped bool
	previous          byte // the last byte outside strings that is no white space
	// inCell says that the string in hand is the value of one of the object's own keys.
	inCell bool
	// ended is also set at a fault that is sure, which then need not wait for the end of the file.
	ended bool

	values          int
	length, longest int64 // of the string in hand, and of any
}

// marksInString are the only bytes inside a string that a scan must stop at.
var marksInString = [256]bool{'"': true, '\\': true, '\n': true}

// scan returns how much of some text it took in: all, or up to the object's end. With atCells it also stops after the
// quotes at both ends of a cell.
func (s *shape) scan(text string, atCells bool) int {
	for at := 0; at < len(text); at++ {
		at += s.skipInString(text[at:])
		wasInCell := s.inCell
		s.step(text[at])
		if s.ended || atCells && s.inCell != wasInCell {
			return at + 1
		}
	}
	return len(text)
}

// skipInString passes over the bytes of a string that mean nothing, short of the text's last, and counts them.
func (s *shape) skipInString(text string) (count int) {
	if !s.inString || s.escaped {
		return 0
	}
	for count < len(text)-1 && !marksInString[text[count]] {
		count++
	}
	s.length += int64(count + 1)
	s.longest = max(s.longest, s.length)
	return count
}

func (s *shape) step(character byte) {
	switch {
	case !s.inString:
		s.stepOutside(character)
	case character == '\n':
		s.ended = true
	case s.escaped:
		s.escaped = false
	case character == '\\':
		s.escaped = true
	case character == '"':
		s.inString, s.inCell = false, false
	}
}

func (s *shape) stepOutside(character byte) {
	switch character {
	case '"', '{', '[':
		s.ended = s.depth > 0 && strings.IndexByte("{[,:", s.previous) < 0
		if character == '"' {
			s.inString, s.inCell, s.length = true, s.depth == 1 && s.previous == ':', 0
		} else {
			s.depth++
			s.values++
		}
	case '}', ']':
		s.depth--
		s.ended = s.depth == 0
	case ',':
		s.values++
	case ' ', '\t', '\r', '\n':
		return
	}
	s.previous = character
}

// wholeRow is the memory for a row, or for an object that holds all the rows.
var wholeRow = budget.Use{
	Needs:  "reading the largest row or JSON object of the data needs",
	Advice: "save the data as JSON Lines, in shorter rows",
}

// What parsing takes, with its garbage, for each byte of text and for each value.
const bytesPerByte, bytesPerValue = 8, 400

// object gathers the text of one JSON object, less its long cells.
type object struct {
	stream *Stream
	shape
	text      []byte // nil once it has been refused its memory
	size      int64  // that text would have
	columns   Row    // noted when it is refused
	cellStart int    // in text, or -1 if the cell in hand is not one of the layout's Long columns
	column    string
	long      *Text // the cell in hand, once it is long
	longs     map[string]Text
	longBytes int64
}

// readObject reads the object at the cursor.
func readObject(s *Stream, source *cursor, place string) (map[string]any, error) {
	o := object{stream: s, text: []byte{}, cellStart: -1, longs: map[string]Text{}}
	line := source.line
	s.scratch.size = 0
	for !o.ended && source.more() {
		wasInCell := o.inCell
		piece := source.take(o.scan(source.rest[:min(len(source.rest), blockBytes)], s.layout.Long != nil))
		if err := o.add(piece, wasInCell, source.offset); err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
	}
	if err := source.failure(); err != nil && !o.ended {
		return nil, err
	}
	if o.text == nil && o.ended && o.depth == 0 {
		bytes := o.size + o.longBytes
		return nil, &Skipped{
			Rows: int64(o.values), Bytes: bytes, RowBytes: min(bytes, 16*o.longest), Columns: o.columns,
		}
	} else if o.text == nil {
		return nil, brokenJSON(line, source.line, "it is cut off, or lacks a comma or a quote")
	}
	value, err := parseValue(string(o.text), line, s.layout.Ordered)
	if err != nil {
		return nil, err
	}
	values, _ := valuesOf(value)
	for column, long := range o.longs {
		if values[column] == "" { // or a later key of that name has replaced it
			long.place = s.Name + ": " + place
			values[column] = long
		}
	}
	return values, nil
}

// add takes a piece that lies within a cell, or within none, apart from a quote at its end. end is its offset.
func (o *object) add(piece string, wasInCell bool, end int64) error {
	if o.long != nil {
		content := piece
		if !o.inCell || o.ended {
			content = piece[:len(piece)-1]
		}
		if err := o.long.extend(content); err != nil {
			return err
		}
		piece, o.longBytes = piece[len(content):], o.longBytes+int64(len(content))
		if !o.inCell {
			o.longs[o.column], o.long = *o.long, nil
		}
	}
	o.size += int64(len(piece))
	if o.size+o.longBytes > int64(maxStreamedRowBytes) {
		return rowTooLarge(maxStreamedRowBytes)
	}
	if err := checkCounts(0, o.values); err != nil {
		return err
	}
	granted := o.stream.memory.Borrow(wholeRow, bytesPerByte*o.size+bytesPerValue*int64(o.values))
	if !granted && o.text != nil {
		o.columns, o.text = keysIn(string(o.text[:min(len(o.text), headBytes)])), nil
	}
	if o.text == nil {
		return nil
	}
	o.text = append(o.text, piece...)
	switch {
	case !o.inCell || o.ended:
		o.cellStart = -1
	case !wasInCell:
		o.beginCell()
	case o.long == nil && o.cellStart >= 0 && len(o.text)-o.cellStart > o.stream.longAfter(o.stream.start >= 0):
		return o.leaveOnDisk(end)
	}
	return nil
}

// beginCell follows the opening quote of a cell.
func (o *object) beginCell() {
	const longestKey = 256
	before := strings.TrimRight(string(o.text[max(len(o.text)-longestKey, 0):len(o.text)-1]), jsonSpace+":")
	before = strings.TrimSuffix(before, `"`)
	o.column = before[strings.LastIndexByte(before, '"')+1:]
	if o.stream.layout.isLong(o.column) {
		o.cellStart = len(o.text)
	}
}

// leaveOnDisk takes the cell in hand out of the text, in which it becomes an empty string.
func (o *object) leaveOnDisk(end int64) error {
	content := string(o.text[o.cellStart:])
	o.text, o.size, o.longBytes = o.text[:o.cellStart], o.size-int64(len(content)), o.longBytes+int64(len(content))
	long := o.stream.spooled()
	if o.stream.start >= 0 {
		long = Text{path: o.stream.source.path, offset: o.stream.start + end - int64(len(content))}
	}
	long.escaped, o.long = true, &long
	return long.extend(content)
}

var jsonKey = regexp.MustCompile(`[{,]\s*"([^"\\]{1,64})"\s*:`)

// keysIn gives the first keys in a piece of JSON that cannot be parsed, at any depth, as a row of nil values.
func keysIn(text string) Row {
	const most = 1000
	var columns []string
	for _, match := range jsonKey.FindAllStringSubmatch(text, most) {
		columns = append(columns, strings.Clone(match[1]))
	}
	return headerOf(columns)
}
