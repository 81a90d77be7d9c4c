package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// This file reads JSON as people save it.

// JSONValues returns the JSON values of a file of text, perhaps pasted from a page. Its errors are
// predicates, for the file's name to precede.
func JSONValues(content []byte) ([]json.RawMessage, error) {
	decoded, err := DecodeText(content)
	if err != nil {
		return nil, err
	}
	text := unpaste(string(decoded))
	var found []json.RawMessage
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if syntax, is := errors.AsType[*json.SyntaxError](err); is {
			line := 1 + strings.Count(text[:min(int(syntax.Offset), len(text))], "\n")
			return nil, fmt.Errorf("is not JSON at line %d: %w", line, err)
		}
		switch {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, errors.New("is empty")
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, errors.New("ends in the middle of its JSON")
		}
		found = append(found, value)
	}
}

var stringOrInfinity = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|Infinity`)

// WithoutInfinity replaces the bare Infinity that Python writes, which is no JSON, by a number that is infinite as a
// float32. Every other byte keeps its place.
func WithoutInfinity(text []byte) []byte {
	if !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	return stringOrInfinity.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("1.00e308")
	})
}

// largest keeps a model that is given by mistake from being read whole.
var largest int64 = DocumentLimit

// ReadJSON returns the one JSON value of a file. Its errors name the file.
func ReadJSON(path string) (json.RawMessage, error) {
	content, err := Read(path, largest)
	if err != nil {
		return nil, err
	}
	found, err := JSONValues(content)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s %w", path, err)
	case len(found) > 1:
		return nil, fmt.Errorf("%s holds %d JSON values, not one", path, len(found))
	}
	return found[0], nil
}

var (
	tableRule  = regexp.MustCompile(`^[\s|:]*--[\s|:-]*$`)
	escapedBar = strings.NewReplacer(`\\`, `\\`, `\|`, `|`)
)

// unpaste takes JSON out of a table that has one of its lines in each row, or out of a Markdown fence. What
// stands around it becomes empty lines, so that the lines keep their numbers.
func unpaste(text string) string {
	lines := strings.Split(text, "\n")
	var rows, fences []int
	for i, line := range lines {
		// No line of JSON starts with either mark, or ends with a bar.
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "|") {
			rows = append(rows, i)
		} else if strings.HasPrefix(line, "```") {
			fences = append(fences, i)
		}
	}
	kept := make([]string, len(lines))
	switch {
	case len(rows) > 0:
		for _, i := range rows {
			if !tableRule.MatchString(lines[i]) {
				kept[i] = escapedBar.Replace(strings.Trim(lines[i], "| \t\r\u00a0"))
			}
		}
	case len(fences) == 2:
		copy(kept[fences[0]+1:], lines[fences[0]+1:fences[1]])
	default:
		return text
	}
	return strings.Join(kept, "\n")
}
