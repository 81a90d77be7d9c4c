package rows

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// placed is a top-level JSON value and the line on which it starts.
type placed struct {
	value any
	line  int
}

// jsonRows reads JSON Lines, an array of rows, or one object that wraps the rows or holds them by column.
func jsonRows(text string, layout Layout) ([]Row, error) {
	values, err := jsonValues(text)
	if err != nil {
		return nil, err
	}
	var rows []Row
	for _, top := range values {
		list, isList := top.value.([]any)
		if object, isObject := top.value.(map[string]any); isObject && len(values) == 1 {
			list, isList = unwrap(object, layout)
		}
		if !isList {
			list = []any{top.value}
		}
		if err := checkCounts(len(rows)+len(list), 0); err != nil {
			return nil, err
		}
		for i, value := range list {
			row, isObject := Object(value)
			switch {
			case !isList:
				row.place = fmt.Sprintf("line %d", top.line)
			case len(values) == 1:
				row.place = fmt.Sprintf("row %d", i+1)
			default:
				row.place = fmt.Sprintf("line %d, row %d", top.line, i+1)
			}
			if !isObject {
				return nil, fmt.Errorf("%s: needs an object with %s, but is %s", row.place, layout.Needs, Show(value))
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// unwrap finds the rows in {"data": [ROW, ...]} and in the layouts of pandas.
func unwrap(object map[string]any, layout Layout) ([]any, bool) {
	if list, found := byIndex(object); found {
		return list, true
	}
	if list, found := underColumns(object); found {
		return list, true
	}
	if layout.Fits(Row{values: object}) {
		return transpose(object)
	}
	var candidates [][]any
	for _, value := range object {
		if list, _ := value.([]any); len(list) > 0 {
			if first, _ := Object(list[0]); layout.Fits(first) {
				candidates = append(candidates, list)
			}
		}
	}
	if len(candidates) != 1 {
		return nil, false
	}
	return candidates[0], true
}

// byIndex reads {"0": ROW, ...}.
func byIndex(object map[string]any) ([]any, bool) {
	rows := map[int]any{}
	for key, value := range object {
		index, err := strconv.Atoi(key)
		if _, isObject := value.(map[string]any); err != nil || !isObject || rows[index] != nil {
			return nil, false
		}
		rows[index] = value
	}
	var list []any
	for _, index := range slices.Sorted(maps.Keys(rows)) {
		list = append(list, rows[index])
	}
	return list, list != nil
}

// underColumns reads {"columns": [COLUMN, ...], "data": [[VALUE, ...], ...]}.
func underColumns(object map[string]any) ([]any, bool) {
	columns, _ := object["columns"].([]any)
	data, _ := object["data"].([]any)
	var list []any
	for _, value := range data {
		cells, isList := value.([]any)
		if !isList || len(cells) != len(columns) {
			return nil, false
		}
		row := map[string]any{}
		for i, cell := range cells {
			name, _ := columns[i].(string)
			row[name] = cell
		}
		list = append(list, row)
	}
	return list, list != nil
}

// transpose reads {"COLUMN": {"0": VALUE, ...}}, the default of pandas.
func transpose(columns map[string]any) ([]any, bool) {
	rows := map[string]any{}
	for column, value := range columns {
		cells, isObject := value.(map[string]any)
		if !isObject {
			return nil, false
		}
		for key, cell := range cells {
			if rows[key] == nil {
				rows[key] = map[string]any{}
			}
			rows[key].(map[string]any)[column] = cell
		}
	}
	return byIndex(rows)
}

// jsonValues decodes a sequence of JSON values.
func jsonValues(text string) ([]placed, error) {
	text, err := tidyJSON(text)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var values []placed
	for line, counted := 1, 0; ; {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"))
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, syntaxError(text[start:], line, err)
		}
		if err := checkCounts(len(values)+1, 0); err != nil {
			return nil, err
		}
		values = append(values, placed{value, line})
	}
}

// syntaxError names the line at fault in text, whose first value is broken and starts on the given line.
func syntaxError(text string, line int, err error) error {
	reason, last := "it is cut off", line+strings.Count(strings.TrimSpace(text), "\n")
	// A decoder's offsets leave out some white space; Unmarshal's are exact.
	if syntax := (*json.SyntaxError)(nil); !errors.Is(err, io.ErrUnexpectedEOF) && errors.As(json.Unmarshal([]byte(text), new(any)), &syntax) {
		reason, last = syntax.Error(), line+strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
	}
	if first, _, _ := strings.Cut(text, "\n"); !strings.HasPrefix(first, "{") && !strings.HasPrefix(first, "[") {
		reason = "it has " + Show(first) + " where a row should start"
	}
	if last == line {
		return fmt.Errorf("line %d is not valid JSON (%s); mend or remove it", line, reason)
	}
	return fmt.Errorf("the JSON that starts on line %d breaks on line %d (%s); mend it", line, last, reason)
}

// marksInString are the only bytes inside a string that a scan must stop at.
var marksInString = [256]bool{'"': true, '\\': true, '\n': true}

// tidyJSON rewrites, outside strings, what Python and `cat` leave in JSON: NaN and Infinity become null,
// and a byte order mark goes. Inside strings it refuses half a surrogate pair, which decoding would turn into
// U+FFFD. It also enforces the limits, before any value takes memory.
func tidyJSON(text string) (string, error) {
	var tidied strings.Builder
	copied, inString, depth, values := 0, false, 0, 0
	replace := func(start int, old, replacement string) {
		tidied.WriteString(text[copied:start])
		tidied.WriteString(replacement)
		copied = start + len(old)
	}
	for i := 0; i < len(text); i++ {
		for inString && i < len(text)-1 && !marksInString[text[i]] {
			i++
		}
		switch character := text[i]; {
		case character == '"':
			inString = !inString
		case character == '\n':
			inString = false
		case inString && character == '\\':
			if first := escapedUnit(text[i:]); utf16.IsSurrogate(first) {
				if utf16.DecodeRune(first, escapedUnit(text[i+6:])) == unicode.ReplacementChar {
					return "", fmt.Errorf("line %d has half a character (%s); mend or remove it", lineAt(text, i), text[i:i+6])
				}
				i += 6
			}
			i++
		case inString:
		case character == '[' || character == '{':
			if depth++; depth > maxDepth {
				return "", fmt.Errorf("line %d: %w", lineAt(text, i), errTooDeep)
			}
			values++
		case character == ']' || character == '}':
			depth--
		case character == ',':
			values++
		case strings.HasPrefix(text[i:], byteOrderMark):
			replace(i, byteOrderMark, "")
		case i >= copied && (character == 'N' || character == 'I' || character == '-'):
			for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
				if strings.HasPrefix(text[i:], word) {
					replace(i, word, "null")
				}
			}
		}
	}
	if err := checkCounts(0, values); err != nil {
		return "", err
	}
	if copied == 0 {
		return text, nil
	}
	return tidied.String() + text[copied:], nil
}

// escapedUnit reads the \uXXXX at the start of text, or gives 0.
func escapedUnit(text string) rune {
	if len(text) < 6 || !strings.HasPrefix(text, `\u`) {
		return 0
	}
	unit, _ := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit)
}
