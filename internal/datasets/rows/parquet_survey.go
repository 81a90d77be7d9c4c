package rows

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

// survey holds a Parquet file to the limits by what its footer and its page headers claim, and holds the pages
// to those claims. parquet-go believes both, so one damaged byte could make it allocate without end.
type survey struct {
	data []byte
	cost int64 // of the pages so far, in bytes of memory
	unpacker
}

func surveyParquet(data []byte) error {
	const trailer = 8 // the footer's length, and the mark
	end := len(data) - trailer
	if end < 0 || string(data[end+4:]) != "PAR1" || int64(binary.LittleEndian.Uint32(data[end:])) > int64(end) {
		return damaged("it has no footer")
	}
	var footer format.FileMetaData
	if _, err := decodeThrift(data[end-int(binary.LittleEndian.Uint32(data[end:])):end], &footer); err != nil {
		return damaged(err)
	}
	if footer.NumRows > int64(maxRows) {
		return checkCounts(maxRows+1, 0)
	}
	leaves, err := leavesOf(footer.Schema)
	if err != nil {
		return err
	}
	s := survey{data: data}
	defer s.close()
	for _, group := range footer.RowGroups {
		if len(group.Columns) != len(leaves) {
			return damaged("a row group lacks columns")
		}
		for i, column := range group.Columns {
			// parquet-go unpacks every row group as it does the first.
			if column.MetaData.Codec != footer.RowGroups[0].Columns[i].MetaData.Codec {
				return errors.New("its row groups are compressed in different ways; write it again")
			}
			if err := s.chunk(&column.MetaData, leaves[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaf is what the layout of a column's pages depends on.
type leaf struct {
	children               int32 // still to come, while it is a group
	repetition, definition uint  // the highest levels
	width                  int64 // of a value of fixed length
}

func leavesOf(schema []format.SchemaElement) (leaves []leaf, err error) {
	var above []leaf
	for i, element := range schema {
		own := leaf{children: element.NumChildren.V, width: max(int64(element.TypeLength.V), 0)}
		if i > 0 {
			if len(above) == 0 {
				return nil, damaged("its schema has several roots")
			}
			parent, repetition := &above[len(above)-1], element.RepetitionType.V
			parent.children--
			if own.repetition, own.definition = parent.repetition, parent.definition; repetition == format.Repeated {
				own.repetition++
			}
			if repetition == format.Repeated || repetition == format.Optional {
				own.definition++
			}
		}
		switch {
		case element.Type.Valid && own.children > 0:
			return nil, damaged("a column has both values and fields")
		case element.Type.Valid:
			leaves = append(leaves, own)
		case len(above) > maxDepth:
			return nil, errTooDeep
		default:
			above = append(above, own)
		}
		for len(above) > 0 && above[len(above)-1].children <= 0 {
			above = above[:len(above)-1]
		}
	}
	return leaves, nil
}

func (s *survey) chunk(column *format.ColumnMetaData, leaf leaf) error {
	start, size := column.DataPageOffset, column.TotalCompressedSize
	if column.DictionaryPageOffset != 0 {
		start = column.DictionaryPageOffset
	}
	if start < 0 || size < 0 || size > int64(len(s.data))-start {
		return damaged("a column lies outside the file")
	}
	// Some writers leave other things after a column's last page.
	for rest, left := s.data[start:start+size], column.NumValues; left > 0; {
		var header format.PageHeader
		body, err := decodeThrift(rest, &header)
		if err != nil {
			return damaged(err)
		}
		count := valueCount(&header)
		if count < 0 || header.UncompressedPageSize < 0 || header.CompressedPageSize < 0 || int(header.CompressedPageSize) > len(body) {
			return damaged("a page has an impossible size")
		}
		s.cost += int64(len(rest)-len(body)) + int64(max(header.UncompressedPageSize, header.CompressedPageSize))
		if s.cost += count * (valueBytes + leaf.width); s.cost > maxBytes {
			return tooLarge(maxBytes)
		}
		if err := s.checkPage(&header, body[:header.CompressedPageSize], column.Codec, leaf); err != nil {
			return damaged(fmt.Errorf("a page of %s: %w", Show(column.PathInSchema), err))
		}
		if rest = body[header.CompressedPageSize:]; header.Type != format.DictionaryPage {
			left -= count
		}
	}
	return nil
}

// valueCount is below 0 for a page that is of no known kind, or whose counts disagree.
func valueCount(header *format.PageHeader) int64 {
	switch second := header.DataPageHeaderV2.V; {
	case header.Type == format.DictionaryPage:
		return int64(header.DictionaryPageHeader.V.NumValues)
	case header.Type == format.DataPage:
		return int64(header.DataPageHeader.V.NumValues)
	case header.Type == format.DataPageV2 && second.NumNulls >= 0 && second.NumNulls <= second.NumValues:
		return int64(second.NumValues)
	}
	return -1
}
