package rows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Row is one record. Its values are those of encoding/json: nil, bool, string, json.Number, []any and
// map[string]any. A table's cells are all strings, and a Parquet value that is not text is a []byte. In the Long
// columns of a Stream's layout, a string may be a Text.
type Row struct {
	place  string // "line 3" or "row 3", counted from 1
	values map[string]any
}

// Object gives a nested value the look-ups of a row. It is false if the value is no object.
func Object(value any) (Row, bool) {
	values, isObject := valuesOf(value)
	return Row{values: values}, isObject
}

// headerOf returns a row of nil values, which has only the names of its columns.
func headerOf(columns []string) Row {
	header := Row{values: map[string]any{}}
	for _, column := range columns {
		header.values[column] = nil
	}
	return header
}

// Cell is a value and its column, named as in the file.
type Cell struct {
	Column string
	Value  any
	// Err is set if the name fits several columns whose values differ.
	Err error
}

// Get returns the cell of the first of names that the row has, even if that is null or empty. Letter case,
// spaces, hyphens and underscores in names do not count.
func (r Row) Get(names ...string) (Cell, bool) {
	for _, name := range names {
		wanted := columnKey(name)
		if cell, found := match(r.values, func(key string) bool { return key == wanted }); found {
			return cell, true
		}
	}
	return Cell{}, false
}

// Has reports whether Get finds a cell.
func (r Row) Has(names ...string) bool {
	_, found := r.Get(names...)
	return found
}

// Fields reads several cells of a row, and keeps the first fault.
type Fields struct {
	Row
	Err error
}

// Fail notes an error, unless it is nil or there is one already.
func (f *Fields) Fail(err error) { f.Err = cmp.Or(f.Err, err) }

// Text is the Text of the cell that Get finds, or "".
func (f *Fields) Text(names ...string) string {
	cell, _ := f.Get(names...)
	text, err := cell.Text()
	f.Fail(err)
	return text
}

// Label is the Label of that cell.
func (f *Fields) Label(name string) string { return asLabel(f.Text(name)) }

// Search is Get that goes on, if the row has none of the names, to look inside its objects and at the last
// part of flattened names such as "reward_model.ground_truth".
func (r Row) Search(names ...string) (Cell, bool) {
	if cell, found := r.Get(names...); found {
		return cell, true
	}
	nested := map[string]any{}
	flatten(nested, "", r.values, 3)
	for _, name := range names {
		suffix := "." + columnKey(name)
		if cell, found := match(nested, func(key string) bool { return strings.HasSuffix(key, suffix) }); found {
			return cell, true
		}
	}
	return Cell{}, false
}

func flatten(into map[string]any, prefix string, values map[string]any, depth int) {
	const longestName = 256 // each of an object's values gets a copy of its name
	for column, value := range values {
		if inner, isObject := valuesOf(value); isObject && depth > 0 && len(column) <= longestName {
			flatten(into, prefix+column+".", inner, depth-1)
		} else {
			into[prefix+column] = value
		}
	}
}

func match(values map[string]any, fits func(key string) bool) (Cell, bool) {
	var columns []string
	for column := range values {
		if fits(columnKey(column)) {
			columns = append(columns, column)
		}
	}
	if len(columns) == 0 {
		return Cell{}, false
	}
	slices.Sort(columns)
	cell := Cell{Column: strings.TrimSpace(columns[0]), Value: values[columns[0]]}
	for _, other := range columns[1:] {
		if fmt.Sprint(values[other]) != fmt.Sprint(cell.Value) {
			cell.Err = fmt.Errorf("the columns %q and %q disagree; remove one", cell.Column, strings.TrimSpace(other))
		}
	}
	return cell, true
}

func columnKey(name string) string {
	return strings.Map(func(character rune) rune {
		if character == '_' || character == '-' || character == '\uFEFF' || unicode.IsSpace(character) {
			return -1
		}
		return unicode.ToLower(character)
	}, name)
}

// Empty reports whether the cell is absent, null, or an empty string or list.
func (c Cell) Empty() bool {
	list, isList := c.Value.([]any)
	text, isText := c.Value.(string)
	return c.Err == nil && (c.Value == nil || isText && text == "" || isList && len(list) == 0)
}

// Text returns a string as it is, a number as it was written and null as "".
func (c Cell) Text() (string, error) {
	switch value := c.Value.(type) {
	case nil:
		return "", c.Err
	case string:
		return value, c.Err
	case json.Number:
		return string(value), c.Err
	case Text:
		text, err := value.Load()
		return text, cmp.Or(c.Err, err)
	case []byte:
		return "", fmt.Errorf("%q is not valid UTF-8", c.Column)
	}
	return "", fmt.Errorf("%q must be text, but is %s", c.Column, Show(c.Value))
}

// Long is Text for a column that the layout names as Long. Unless it is put on a Shelf, the result can be read only
// until its Stream moves on.
func (c Cell) Long() (Text, error) {
	if long, isLong := c.Value.(Text); isLong {
		return long, c.Err
	}
	text, err := c.Text()
	return TextOf(text), err
}

// floatLabel is a whole number that has passed through a column of floats.
var floatLabel = regexp.MustCompile(`^(\d+)\.0$`)

// Label is Text for a name or a count, in which surrounding space and the ".0" of 7.0 mean nothing.
func (c Cell) Label() (string, error) {
	text, err := c.Text()
	return asLabel(text), err
}

func asLabel(text string) string { return floatLabel.ReplaceAllString(strings.TrimSpace(text), "$1") }

// Parsed returns the list or object that a string holds as JSON or as Python prints it, which is how tables store
// one. Any other value is returned as it is.
func (c Cell) Parsed() any { return c.parsed(false) }

// Ordered is Parsed with Members for objects.
func (c Cell) Ordered() any { return c.parsed(true) }

func (c Cell) parsed(ordered bool) any {
	text, _ := c.Value.(string)
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
		return c.Value
	}
	if value, err := parseValue(text, 1, ordered); err == nil {
		return value
	}
	if value, ok := pythonValue(text, ordered); ok {
		return value
	}
	return c.Value
}

// List returns the list that the cell is or holds.
func (c Cell) List() ([]any, bool) {
	list, isList := c.Parsed().([]any)
	return list, isList
}

// Sequence is List, but also reads a tuple as Python prints it.
func (c Cell) Sequence() ([]any, bool) {
	if list, isList := c.List(); isList {
		return list, true
	}
	text, _ := c.Value.(string)
	return pythonTuple(text)
}

// Show gives the start of a value on one line, for a message.
func Show(value any) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return "unreadable"
	}
	const longest = 50
	text := strings.TrimSpace(encoded.String())
	shown := []rune(text[:min(len(text), utf8.UTFMax*(longest+1))])
	if len(shown) > longest {
		return string(shown[:longest]) + "…"
	}
	return string(shown)
}

func (r Row) columnList() string {
	const most = 12
	columns := slices.Sorted(maps.Keys(r.values))
	if len(columns) == 0 {
		return "no columns"
	}
	shown := make([]string, min(len(columns), most))
	for i := range shown {
		shown[i] = Show(columns[i])
	}
	if len(columns) > most {
		shown = append(shown, "…")
	}
	return strings.Join(shown, ", ")
}
