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

// tableReader reads CSV and its kin. The header is the first line whose cells, split at commas, semicolons,
// tabs or bars, fit the layout.
type tableReader struct {
	*scanner
	header  []string
	columns []string // the header, with no name twice
	named   int      // the columns up to the last that has a name
}

func newTableReader(stream *Stream) (*tableReader, error) {
	header, s := findHeader(stream.lines(), stream.layout)
	if header == nil {
		first, _, _ := strings.Cut(strings.TrimSpace(stream.head), "\n")
		if len(first) >= maxHeaderBytes {
			return nil, fmt.Errorf("needs JSON rows or a header line of at most %d KiB, "+
				"but starts with a longer line: %s", maxHeaderBytes>>10, Show(first))
		}
		return nil, fmt.Errorf("needs JSON rows or a header line with %s, but starts with %s",
			stream.layout.Needs, Show(strings.TrimSuffix(first, "\r")))
	}
	r := &tableReader{scanner: s, header: header, columns: slices.Clone(header), named: len(header)}
	s.stream = stream
	// A repeated name gets spaces, which look-ups ignore, so that they see both columns.
	seen := map[string]int{}
	for i, name := range header {
		r.columns[i] += strings.Repeat(" ", min(seen[name], 8))
		seen[name]++
		s.long = append(s.long, stream.layout.isLong(name))
	}
	for r.named > 1 && blank(header[r.named-1:r.named]) {
		r.named--
	}
	return r, nil
}

// findHeader looks at the first block of a text. It returns the header, or nil, and a scanner of the records below it.
func findHeader(text *cursor, layout Layout) ([]string, *scanner) {
	if hasMacintoshLineEnds(text.rest) {
		text = text.converted(strings.NewReplacer("\r", "\n").Replace)
	}
	for line := range strings.Lines(text.rest) {
		if text.line > maxTitleLines+1 {
			break
		}
		text.take(len(line))
		if header, delimiter := splitHeader(line, layout); header != nil {
			padded := delimiter != '\t' && strings.Contains(line, string(rune(delimiter))+" ")
			return header, &scanner{text: text, delimiter: delimiter, padded: padded}
		}
	}
	return nil, nil
}

func hasMacintoshLineEnds(text string) bool {
	end := text[max(strings.IndexAny(text, "\r\n"), 0):]
	return strings.HasPrefix(end, "\r") && !strings.HasPrefix(end, "\r\n") && !strings.HasPrefix(end, "\r\r\n")
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func splitHeader(line string, layout Layout) (header []string, delimiter byte) {
	if len(line) > maxHeaderBytes {
		return nil, noDelimiter
	}
	for _, candidate := range []byte{noDelimiter, ',', ';', '\t', '|'} {
		cells, err := (&scanner{text: cursorOn(line), delimiter: candidate, padded: true}).record()
		if err != nil || len(cells) <= len(header) {
			continue
		}
		if layout.Fits(headerOf(cells)) {
			header, delimiter = cells, candidate
		}
	}
	return header, delimiter
}

func (r *tableReader) next() (Row, error) {
	const quoteIt = "put text that contains %q in double quotes"
	sameName := func(a, b string) bool { return len(a) <= maxHeaderBytes && columnKey(a) == columnKey(b) }
	for r.text.more() {
		place := fmt.Sprintf("line %d", r.text.line)
		cells, err := r.record()
		if skipped, is := errors.AsType[*Skipped](err); is {
			skipped.Columns = headerOf(r.columns)
		}
		switch {
		case r.text.failure() != nil:
			return Row{}, r.text.failure()
		case err != nil:
			return Row{}, fmt.Errorf("%s: %w", place, err)
		case len(r.longs) == 0 && blank(cells):
			continue
		case len(r.header) > 1 && slices.EqualFunc(cells, r.header, sameName): // joined files repeat the header
			continue
		case len(cells) > len(r.header) && !blank(cells[len(r.header):]):
			return Row{}, fmt.Errorf("%s has %d cells where the header has %d; "+quoteIt,
				place, len(cells), len(r.header), rune(r.delimiter))
		case len(cells) > r.named && !blank(cells[r.named:]):
			return Row{}, fmt.Errorf("%s has a cell beyond the last named column; "+quoteIt, place, rune(r.delimiter))
		}
		return r.rowOf(cells, place), nil
	}
	return Row{}, r.text.err
}

func (r *tableReader) rowOf(cells []string, place string) Row {
	row := Row{place: place, values: map[string]any{}}
	for i, cell := range cells[:min(len(cells), len(r.header))] {
		row.values[r.columns[i]] = cell
		if long, isLong := r.longs[i]; isLong {
			long.place = r.stream.Place(row)
			row.values[r.columns[i]] = long
		}
	}
	return row
}
