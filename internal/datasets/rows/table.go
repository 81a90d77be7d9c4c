package rows

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxTitleLines is how many lines may stand above a table's header.
	maxTitleLines = 30
	// maxHeaderBytes bounds the lines that are tried as a header, and so the cells of a row.
	maxHeaderBytes = 64 << 10
	// noDelimiter splits nothing, as text has no zero bytes. In a table of one column, commas are text.
	noDelimiter = 0
)

// tableRows reads CSV and its kin. The header is the first line whose cells, split at commas, semicolons,
// tabs or bars, fit the layout.
func tableRows(text string, layout Layout) ([]Row, error) {
	if header, s := findHeader(text, layout); header != nil {
		return readRows(s, header)
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if len(first) >= maxHeaderBytes {
		return nil, fmt.Errorf("needs JSON rows or a header line of at most %d KiB, but starts with a longer line: %s", maxHeaderBytes>>10, Show(first))
	}
	return nil, fmt.Errorf("needs JSON rows or a header line with %s, but starts with %s", layout.Needs, Show(first))
}

// findHeader returns the header, or nil, and a scanner of the records below it.
func findHeader(text string, layout Layout) ([]string, *scanner) {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 && text[end] == '\r' && !strings.HasPrefix(text[end:], "\r\n") && !strings.HasPrefix(text[end:], "\r\r\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // old Macintosh line ends
	}
	number, offset := 0, 0
	for line := range strings.Lines(text) {
		if number++; number > maxTitleLines+1 {
			break
		}
		offset += len(line)
		if header, delimiter := splitHeader(line, layout); header != nil {
			padded := delimiter != '\t' && strings.Contains(line, string(rune(delimiter))+" ")
			return header, &scanner{text[offset:], delimiter, padded, number + 1}
		}
	}
	return nil, nil
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func splitHeader(line string, layout Layout) (header []string, delimiter byte) {
	if len(line) > maxHeaderBytes {
		return nil, noDelimiter
	}
	for _, candidate := range []byte{noDelimiter, ',', ';', '\t', '|'} {
		cells, err := (&scanner{line, candidate, true, 1}).record()
		if err != nil || len(cells) <= len(header) {
			continue
		}
		names := map[string]any{}
		for _, cell := range cells {
			names[cell] = nil
		}
		if layout.Fits(Row{values: names}) {
			header, delimiter = cells, candidate
		}
	}
	return header, delimiter
}

func readRows(s *scanner, header []string) ([]Row, error) {
	// A repeated name gets spaces, which look-ups ignore, so that they see both columns.
	columns, seen := slices.Clone(header), map[string]int{}
	for i, name := range header {
		columns[i] += strings.Repeat(" ", min(seen[name], 8))
		seen[name]++
	}
	named := len(header)
	for named > 1 && blank(header[named-1:named]) {
		named--
	}
	sameName := func(a, b string) bool { return columnKey(a) == columnKey(b) }
	var rows []Row
	for values := 0; s.rest != ""; {
		row := Row{place: fmt.Sprintf("line %d", s.line), values: map[string]any{}}
		cells, err := s.record()
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", row.place, err)
		case blank(cells), len(header) > 1 && slices.EqualFunc(cells, header, sameName): // joined files repeat the header
			continue
		case len(cells) > len(header) && !blank(cells[len(header):]):
			return nil, fmt.Errorf("%s has %d cells where the header has %d; put text that contains %q in double quotes",
				row.place, len(cells), len(header), rune(s.delimiter))
		}
		if len(cells) > named && !blank(cells[named:]) {
			return nil, fmt.Errorf("%s has a cell beyond the last named column; put text that contains %q in double quotes", row.place, rune(s.delimiter))
		}
		values += len(cells)
		if err := checkCounts(len(rows)+1, values); err != nil {
			return nil, err
		}
		for i, cell := range cells[:min(len(cells), len(header))] {
			row.values[columns[i]] = cell
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// scanner splits delimited text into records. encoding/csv either refuses a quote inside an unquoted cell,
// which typed text often has, or also lets an unclosed quote swallow the rows after it.
type scanner struct {
	rest      string
	delimiter byte
	padded    bool // spaces around cells are layout
	line      int  // of the start of rest
}

func (s *scanner) record() ([]string, error) {
	var cells []string
	for {
		cell, err := s.cell()
		if err != nil {
			return nil, err
		}
		if cells = append(cells, cell); len(cells) > maxHeaderBytes {
			return nil, fmt.Errorf("it has more than %d cells; keep the columns that are needed", maxHeaderBytes)
		}
		if s.rest == "" {
			return cells, nil
		}
		separator := s.rest[0]
		if s.rest = s.rest[1:]; separator == '\n' {
			s.line++
			return cells, nil
		}
	}
}

// cell reads one cell and stops at the delimiter or line feed after it.
func (s *scanner) cell() (string, error) {
	if s.padded {
		s.rest = strings.TrimLeft(s.rest, " ")
	}
	if !strings.HasPrefix(s.rest, `"`) {
		return s.unquoted(), nil
	}
	end := 1
	for {
		next := strings.IndexByte(s.rest[end:], '"')
		if next < 0 {
			return "", errors.New("a quoted cell is never closed; the file may be cut off")
		}
		if end += next + 1; !strings.HasPrefix(s.rest[end:], `"`) {
			break
		}
		end++
	}
	cell := strings.ReplaceAll(s.rest[1:end-1], `""`, `"`)
	s.rest, s.line = s.rest[end:], s.line+strings.Count(cell, "\n")
	if after := s.unquoted(); strings.TrimSpace(after) != "" {
		return "", fmt.Errorf(`%s follows a cell's closing quote; inside a quoted cell, write a quote as ""`, Show(after))
	}
	return cell, nil
}

func (s *scanner) unquoted() string {
	end := 0
	for end < len(s.rest) && s.rest[end] != s.delimiter && s.rest[end] != '\n' {
		end++
	}
	cell := s.rest[:end]
	if s.rest = s.rest[end:]; s.rest == "" || s.rest[0] == '\n' {
		cell = strings.TrimRight(cell, "\r")
	}
	if s.padded {
		cell = strings.TrimRight(cell, " ")
	}
	return cell
}
