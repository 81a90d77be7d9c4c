package results

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The Parquet library makes room for whatever a header claims, so one wrong byte can cost more memory than there is.
// The headers are therefore checked first. The library checks the pages' contents against their checksums.
const (
	mostPageBytes     = 64 << 20 // inflated; writers aim at 1 MB or less
	mostPageValues    = 1 << 24
	mostHeaderNesting = 32
)

var errHeader = errors.New("a header claims more than the file holds")

func checkParquet(file []byte) error {
	const mark, ending = "PAR1", 8 // the ending is the footer's length, and the mark
	if len(file) < len(mark)+ending || !bytes.HasSuffix(file, []byte(mark)) {
		return errors.New("it is cut off, or no Parquet file")
	}
	end := int64(len(file) - ending)
	start := end - int64(binary.LittleEndian.Uint32(file[end:]))
	if start < 0 {
		return errHeader
	}
	var footer format.FileMetaData
	if _, err := readHeader(file[start:end], &footer); err != nil {
		return err
	}
	left := start // chunks do not overlap, which bounds this walk
	for _, group := range footer.RowGroups {
		for _, column := range group.Columns {
			first, size := column.MetaData.DataPageOffset, column.MetaData.TotalCompressedSize
			if column.MetaData.DictionaryPageOffset != 0 {
				first = column.MetaData.DictionaryPageOffset
			}
			if first < 0 || size < 0 || size > left || first > start-size {
				return errHeader
			}
			if err := checkPages(file[first : first+size]); err != nil {
				return err
			}
			left -= size
		}
	}
	return nil
}

func checkPages(chunk []byte) error {
	for len(chunk) > 0 {
		var page format.PageHeader
		length, err := readHeader(chunk, &page)
		if err != nil {
			return err
		}
		values := max(page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues, page.DictionaryPageHeader.V.NumValues)
		switch size := int(page.CompressedPageSize); {
		case size < 0 || size > len(chunk)-length:
			return errHeader
		case page.UncompressedPageSize > mostPageBytes || values > mostPageValues:
			return fmt.Errorf("a page claims %d values in %d bytes, and the limits are %d and %d",
				values, page.UncompressedPageSize, mostPageValues, mostPageBytes)
		default:
			chunk = chunk[length+size:]
		}
	}
	return nil
}

// readHeader decodes the Thrift structure with which data begins, and returns its length.
func readHeader(data []byte, header any) (int, error) {
	var protocol thrift.CompactProtocol
	walker := protocol.NewReaderFromBytes(data)
	if err := walkThrift(walker, thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	reader := protocol.NewReaderFromBytes(data[:walker.BytesRead()])
	return walker.BytesRead(), thrift.NewDecoder(reader).Decode(header)
}

// walkThrift reads a value and keeps nothing, so a list that claims too many items just runs into the end.
func walkThrift(reader thrift.Reader, kind thrift.Type, depth int) (err error) {
	if depth > mostHeaderNesting {
		return fmt.Errorf("a header is nested more than %d deep", mostHeaderNesting)
	}
	switch kind {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = reader.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = reader.ReadInt64()
	case thrift.DOUBLE:
		_, err = reader.ReadFloat64()
	case thrift.BINARY:
		_, err = reader.ReadBytes()
	case thrift.LIST:
		var list thrift.List
		for list, err = reader.ReadList(); list.Size > 0 && err == nil; list.Size-- {
			err = walkThrift(reader, list.Type, depth+1)
		}
	case thrift.STRUCT:
		for err == nil {
			var field thrift.Field
			if field, err = reader.ReadField(); err != nil || field.Type == thrift.STOP {
				break
			} else if field.Type != thrift.TRUE && field.Type != thrift.FALSE { // whose type is their value
				err = walkThrift(reader, field.Type, depth+1)
			}
		}
	default:
		err = errors.New("a header holds a type that Parquet does not use")
	}
	return err
}
