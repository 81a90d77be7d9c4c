package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// This file reads JSON as people save it.

// ErrBinary is the error for a file that is not text.
var ErrBinary = errors.New("is no text")

// JSONValues returns the JSON values of a file in UTF-8 or UTF-16, perhaps pasted from a page. Its errors are
// predicates, for the file's name to precede.
func JSONValues(content []byte) ([]json.RawMessage, error) {
	fallback := unicode.UTF8
	if len(content) > 1 && content[1] == 0 {
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	} else if len(content) > 1 && content[0] == 0 {
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	content, _, err := transform.Bytes(unicode.BOMOverride(fallback.NewDecoder()), content)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(content, 0) >= 0 {
		return nil, ErrBinary
	}
	content = unpaste(content)
	var found []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(content)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if syntax, is := errors.AsType[*json.SyntaxError](err); is {
			line := 1 + bytes.Count(content[:min(int(syntax.Offset), len(content))], []byte("\n"))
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

// largest keeps a model that is given by mistake from being read whole.
var largest int64 = 256 << 20

// ReadJSON returns the one JSON value of a file. Its errors name the file.
func ReadJSON(path string) (json.RawMessage, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, largest+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	found, err := JSONValues(content)
	switch {
	case int64(len(content)) > largest && !errors.Is(err, ErrBinary):
		return nil, fmt.Errorf("%s holds more than %d MiB, too much for this kind of file", path, largest>>20)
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
func unpaste(content []byte) []byte {
	lines := strings.Split(string(content), "\n")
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
		return content
	}
	return []byte(strings.Join(kept, "\n"))
}
