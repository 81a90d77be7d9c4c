package rows

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/files"
)

const (
	// valueBytes is roughly what one decoded value costs in memory, besides its text.
	valueBytes = 64
	// maxEmptyPages is how many pages in a row may hold nothing.
	maxEmptyPages = 8
)

var (
	parquetFooter = budget.Use{Needs: "reading its footer needs", Advice: "save it as JSON Lines"}
	parquetPages  = budget.Use{
		Needs:  "reading the largest pages of the Parquet file needs",
		Advice: "save it as JSON Lines, or with smaller row groups",
	}
)

// parquetReader holds one page of each column at a time.
type parquetReader struct {
	content *io.SectionReader
	file    *parquet.File
	memory  *budget.Budget
	header  Row
	ordered bool // as the layout is
	columns []parquetColumn

	groups int   // that have been begun
	left   int64 // rows of the group in hand
	count  int64 // rows so far
	size   int64 // of their values
}

// parquetColumn is a leaf of the schema, and its values in the group in hand.
type parquetColumn struct {
	path   []*parquet.Column // from the top down
	reader parquet.ColumnChunkValueReader
	batch  []parquet.Value // read, and not yet used
	buffer [64]parquet.Value
	left   int64 // values that are not yet read
}

func damaged(cause any) error {
	return fmt.Errorf("the Parquet file is cut off or damaged (%v); fetch or write it again", cause)
}

// catch is deferred around parquet-go, which panics on some damaged files.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}

func newParquetReader(content *io.SectionReader, ordered bool, memory *budget.Budget) (_ *parquetReader, err error) {
	defer catch(&err)
	if err := admitFooter(content, memory); err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged(err)
	}
	r := &parquetReader{content: content, file: file, memory: memory, header: headerOf(nil), ordered: ordered}
	for _, column := range file.Root().Columns() {
		r.header.values[column.Name()] = nil
	}
	return r, r.addLeaves(file.Root(), nil)
}

// admitFooter holds the footer's length to its limit, and finds the memory for it.
func admitFooter(content *io.SectionReader, memory *budget.Budget) error {
	trailer := make([]byte, 8) // the footer's length, and the mark
	end := content.Size() - int64(len(trailer))
	_, err := content.ReadAt(trailer, end)
	length := int64(binary.LittleEndian.Uint32(trailer))
	if err != nil || string(trailer[4:]) != "PAR1" || length > min(end, files.DocumentLimit) {
		return damaged("it has no footer")
	}
	const copies = 12 // it is decoded into far more than it takes in the file
	if !memory.Borrow(parquetFooter, copies*length) {
		return memory.Err()
	}
	return nil
}

func (r *parquetReader) addLeaves(group *parquet.Column, above []*parquet.Column) error {
	if len(above) > maxDepth {
		return errTooDeep
	}
	for _, child := range group.Columns() {
		path := append(slices.Clone(above), child)
		if child.Leaf() {
			r.columns = append(r.columns, parquetColumn{path: path})
		} else if err := r.addLeaves(child, path); err != nil {
			return err
		}
	}
	return nil
}

func (r *parquetReader) next() (_ Row, err error) {
	defer catch(&err)
	for r.left == 0 {
		if err := r.nextGroup(); err != nil {
			return Row{}, err
		}
	}
	r.left--
	r.count++
	record, size, granted := map[string]any{}, int64(0), true
	for index := range r.columns {
		column := &r.columns[index]
		positions := make([]int, len(column.path)+1)
		for first := true; ; first = false {
			value, found, err := column.peek()
			if err != nil {
				return Row{}, err
			}
			if first && !found {
				return Row{}, damaged("a column has too few rows")
			}
			if !first && (!found || value.RepetitionLevel() == 0) {
				break
			}
			column.batch = column.batch[1:]
			size += valueBytes
			if value.Kind() == parquet.ByteArray {
				size += int64(len(value.ByteArray()))
			}
			if size > maxBytes {
				return Row{}, tooLarge(maxBytes)
			}
			granted = r.memory.Borrow(wholeRow, 3*size) && granted
			if granted {
				assemble(record, column.path, positions, value)
			}
		}
	}
	r.size += size
	if r.size > maxStreamBytes {
		return Row{}, tooLarge(maxStreamBytes)
	}
	if !granted {
		return Row{}, &Skipped{Rows: 1, Bytes: size, RowBytes: size, Columns: r.header}
	}
	r.simplifyFields(r.file.Root(), record)
	return Row{place: fmt.Sprintf("row %d", r.count), values: record}, nil
}

func (r *parquetReader) nextGroup() error {
	for index := range r.columns {
		if column := &r.columns[index]; column.reader != nil {
			if len(column.batch) > 0 || column.left > 0 {
				return damaged("a column has too many rows")
			}
			_ = column.reader.Close() // which only gives back its buffers
			column.reader = nil
		}
	}
	if r.groups == len(r.file.RowGroups()) {
		if r.count != r.file.NumRows() {
			return damaged(fmt.Sprintf("%d rows of %d", r.count, r.file.NumRows()))
		}
		return io.EOF
	}
	group := r.file.RowGroups()[r.groups]
	if group.NumRows() < 0 || len(group.ColumnChunks()) != len(r.columns) {
		return damaged("a row group does not fit the schema")
	}
	needed, bytes, err := r.measureGroup()
	if err != nil {
		return err
	}
	r.groups++
	if !r.memory.Borrow(parquetPages, needed) {
		r.count += group.NumRows()
		rowBytes := min(bytes, 16*bytes/max(group.NumRows(), 1))
		return &Skipped{Rows: group.NumRows(), Bytes: bytes, RowBytes: rowBytes, Columns: r.header}
	}
	for index, chunk := range group.ColumnChunks() {
		r.columns[index].reader, r.columns[index].left = parquet.NewColumnChunkValueReader(chunk), chunk.NumValues()
	}
	r.left = group.NumRows()
	return nil
}

// measureGroup returns the memory that reading the next group takes, and the size of all its pages. Only the
// pages' own headers give their sizes, and a group can be a thousand times as large as any of them.
func (r *parquetReader) measureGroup() (needed, bytes int64, err error) {
	// A page is held as stored, unpacked and decoded, in pooled buffers of rounded sizes, beside the one before it.
	const copies, forValue = 6, 16
	groups, buffer := r.file.Metadata().RowGroups, bufio.NewReaderSize(nil, 512)
	for index, column := range groups[r.groups].Columns {
		chunk := column.MetaData
		// parquet-go unpacks every group as it does the first.
		if chunk.Codec != groups[0].Columns[index].MetaData.Codec {
			return 0, 0, errors.New("its row groups are compressed in different ways; write it again")
		}
		offset := chunk.DataPageOffset
		if chunk.DictionaryPageOffset != 0 {
			offset = chunk.DictionaryPageOffset
		}
		var dictionary, largest int64
		for left := chunk.NumValues; left > 0; {
			rest := io.NewSectionReader(r.content, offset, r.content.Size()-offset)
			buffer.Reset(rest)
			var page format.PageHeader
			header := new(thrift.CompactProtocol).NewReader(buffer)
			if err := thrift.NewDecoder(header).Decode(&page); err != nil {
				return 0, 0, damaged(err)
			}
			values := int64(max(page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues))
			size := copies*int64(max(page.UncompressedPageSize, page.CompressedPageSize)) +
				forValue*max(values, int64(page.DictionaryPageHeader.V.NumValues))
			if page.CompressedPageSize < 0 {
				return 0, 0, damaged("a page has an impossible size")
			}
			if page.Type == format.DictionaryPage {
				dictionary = max(dictionary, size)
			} else {
				largest = max(largest, size)
			}
			read, _ := rest.Seek(0, io.SeekCurrent)
			offset += read - int64(buffer.Buffered()) + int64(page.CompressedPageSize)
			left, bytes = left-values, bytes+int64(page.UncompressedPageSize)
		}
		needed += dictionary + largest
	}
	if needed > copies*maxBytes {
		return 0, 0, tooLarge(maxBytes)
	}
	return needed, bytes, nil
}

// peek returns the next value, if the group has one. It stays valid until the batch is used up.
func (c *parquetColumn) peek() (value parquet.Value, found bool, err error) {
	if len(c.batch) == 0 && c.left > 0 {
		count, err := readValues(c.reader, c.buffer[:], maxEmptyPages)
		if count == 0 {
			return value, false, damaged(err)
		}
		c.batch, c.left = c.buffer[:count], c.left-int64(count)
	}
	if len(c.batch) == 0 {
		return value, false, nil
	}
	return c.batch[0], true, nil
}

// readValues reads on past the empty version 2 pages that Arrow can write, on which parquet-go panics after
// consuming them. Passing over a page that did hold values leaves the chunk short, which is an error.
func readValues(reader parquet.ValueReader, batch []parquet.Value, skips int) (count int, err error) {
	defer func() {
		if recovered := recover(); recovered != nil && skips > 0 {
			count, err = readValues(reader, batch, skips-1)
		} else if recovered != nil {
			count, err = 0, fmt.Errorf("%v", recovered)
		}
	}()
	return reader.ReadValues(batch)
}
