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
		if _, isObject := valuesOf(value); err != nil || !isObject || rows[index] != nil {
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
		cells, isObject := valuesOf(value)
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

// parseJSON decodes a text that is one JSON value, and starts on the given line.
func parseJSON(text string, line int) (value any, err error) {
	text, err = tidyJSON(text, line)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	if err == nil && strings.TrimLeft(text[decoder.InputOffset():], jsonSpace) != "" {
		err = errors.New("more follows")
	}
	if err != nil {
		return nil, syntaxError(text, line, err)
	}
	return value, nil
}

const cutOff = "it is cut off"

// syntaxError names the line at fault in text, whose first value is broken and starts on the given line.
func syntaxError(text string, line int, err error) error {
	reason, last := cutOff, line+strings.Count(strings.TrimSpace(text), "\n")
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		// A decoder's offsets leave out some white space; Unmarshal's are exact.
		if syntax, is := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(any))); is {
			reason = syntax.Error()
			last = line + strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
		}
	}
	if first, _, _ := strings.Cut(text, "\n"); !strings.HasPrefix(first, "{") && !strings.HasPrefix(first, "[") {
		reason = "it has " + Show(strings.TrimSuffix(first, "\r")) + " where a row should start"
	}
	return brokenJSON(line, last, reason)
}

func brokenJSON(first, last int, reason string) error {
	if last == first {
		return fmt.Errorf("line %d is not valid JSON (%s); mend or remove it", first, reason)
	}
	return fmt.Errorf("the JSON that starts on line %d breaks on line %d (%s); mend it", first, last, reason)
}

// tidyJSON rewrites, outside strings, what Python and `cat` leave in JSON: NaN and Infinity become null,
// and a byte order mark goes. Inside strings it refuses half a surrogate pair, which decoding would turn into
// U+FFFD. It also enforces the limits, before any value takes memory.
func tidyJSON(text string, line int) (string, error) {
	lineAt := func(offset int) int { return line + strings.Count(text[:offset], "\n") }
	var tidied strings.Builder
	var s shape
	copied := 0
	replace := func(start int, old, replacement string) {
		tidied.WriteString(text[copied:start])
		tidied.WriteString(replacement)
		copied = start + len(old)
	}
	for i := 0; i < len(text); i++ {
		i += s.skipInString(text[i:])
		switch character := text[i]; {
		case s.depth > maxDepth:
			return "", fmt.Errorf("line %d: %w", lineAt(i-1), errTooDeep)
		case s.inString && !s.escaped && utf16.IsSurrogate(escapedUnit(text[i:])):
			if utf16.DecodeRune(escapedUnit(text[i:]), escapedUnit(text[i+6:])) == unicode.ReplacementChar {
				return "", fmt.Errorf("line %d has half a character (%s); mend or remove it", lineAt(i), text[i:i+6])
			}
			i += 6
		case s.inString:
		case strings.HasPrefix(text[i:], byteOrderMark):
			replace(i, byteOrderMark, "")
		case i >= copied && (character == 'N' || character == 'I' || character == '-'):
			for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
				if strings.HasPrefix(text[i:], word) {
					replace(i, word, "null")
				}
			}
		}
		s.step(text[i])
	}
	if err := checkCounts(0, s.values); err != nil {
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
