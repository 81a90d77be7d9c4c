package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// valueBytes is roughly what one decoded value costs in memory, besides its text.
	valueBytes = 64
	// maxEmptyPages is how many pages in a row may hold nothing.
	maxEmptyPages = 8
)

func parquetRows(data []byte) (rows []Row, err error) {
	defer func() {
		if recovered := recover(); recovered != nil { // parquet-go panics on some damaged files
			rows, err = nil, damaged(recovered)
		}
	}()
	if err := surveyParquet(data); err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged(err)
	}
	reader := parquetReader{root: file.Root(), paths: leafPaths(file.Root(), nil)}
	for _, group := range file.RowGroups() {
		if err := reader.readGroup(group); err != nil {
			return nil, err
		}
	}
	if int64(len(reader.rows)) != file.NumRows() {
		return nil, damaged(fmt.Sprintf("%d rows of %d", len(reader.rows), file.NumRows()))
	}
	return reader.rows, nil
}

func damaged(cause any) error {
	return fmt.Errorf("the Parquet file is cut off or damaged (%v); fetch or write it again", cause)
}

// leafPaths gives, for each leaf column in order, the columns from the top down to it.
func leafPaths(column *parquet.Column, above []*parquet.Column) (paths [][]*parquet.Column) {
	for _, child := range column.Columns() {
		path := append(slices.Clone(above), child)
		if child.Leaf() {
			paths = append(paths, path)
		} else {
			paths = append(paths, leafPaths(child, path)...)
		}
	}
	return paths
}

type parquetReader struct {
	root  *parquet.Column
	paths [][]*parquet.Column
	rows  []Row
	size  int64
}

func (r *parquetReader) readGroup(group parquet.RowGroup) error {
	if group.NumRows() < 0 || group.NumRows() > (maxBytes-r.size)/valueBytes {
		return tooLarge(maxBytes)
	}
	var records []map[string]any
	for leaf, chunk := range group.ColumnChunks() {
		count, positions := 0, make([]int, len(r.paths[leaf])+1)
		err := r.eachValue(chunk, func(value parquet.Value) {
			if value.RepetitionLevel() == 0 {
				if count++; count > len(records) {
					records = append(records, map[string]any{})
				}
			}
			assemble(records[count-1], r.paths[leaf], positions, value)
		})
		if err != nil {
			return err
		}
		if int64(count) != group.NumRows() {
			return damaged(fmt.Sprintf("a column has %d rows of %d", count, group.NumRows()))
		}
	}
	for _, record := range records {
		simplifyFields(r.root, record)
		r.rows = append(r.rows, Row{place: fmt.Sprintf("row %d", len(r.rows)+1), values: record})
	}
	return nil
}

func (r *parquetReader) eachValue(chunk parquet.ColumnChunk, visit func(parquet.Value)) error {
	reader := parquet.NewColumnChunkValueReader(chunk)
	defer func() { _ = reader.Close() }()
	batch := make([]parquet.Value, 256)
	for left := chunk.NumValues(); left > 0; {
		count, err := readValues(reader, batch, maxEmptyPages)
		if count == 0 {
			return damaged(err)
		}
		for _, value := range batch[:count] {
			if r.size += valueBytes; value.Kind() == parquet.ByteArray {
				r.size += int64(len(value.ByteArray()))
			}
			if r.size > maxBytes {
				return tooLarge(maxBytes)
			}
			visit(value)
		}
		left -= int64(count)
	}
	return nil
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

// assemble puts the next value of one leaf into its record. The value's repetition level says which list on
// the path has moved on, and its definition level how far down the path exists. positions holds the place in
// each of those lists, by repetition level.
func assemble(record map[string]any, path []*parquet.Column, positions []int, value parquet.Value) {
	positions[value.RepetitionLevel()]++
	clear(positions[value.RepetitionLevel()+1:])
	parent := record
	for _, column := range path {
		name := column.Name()
		if value.DefinitionLevel() < column.MaxDefinitionLevel() {
			parent[name] = nil
			return
		}
		fresh := func() any {
			if column.Leaf() {
				return scalar(column, value)
			}
			return map[string]any{}
		}
		child := parent[name]
		if column.Repeated() {
			list, _ := child.([]any)
			position := positions[column.MaxRepetitionLevel()]
			if position == len(list) {
				list = append(list, fresh())
			}
			parent[name], child = list, list[position]
		} else if child == nil {
			child = fresh()
			parent[name] = child
		}
		parent, _ = child.(map[string]any)
	}
}

func simplifyFields(group *parquet.Column, fields map[string]any) {
	for _, column := range group.Columns() {
		if list, isList := fields[column.Name()].([]any); isList {
			for i := range list {
				list[i] = simplify(column, list[i])
			}
		} else {
			fields[column.Name()] = simplify(column, fields[column.Name()])
		}
	}
}

// simplify removes the groups in which Parquet wraps a list: {"list": [{"element": X}]} becomes [X].
func simplify(column *parquet.Column, value any) any {
	fields, isGroup := value.(map[string]any)
	if !isGroup {
		return value
	}
	simplifyFields(column, fields)
	if len(column.Columns()) != 1 {
		return fields
	}
	only := column.Columns()[0]
	switch name := only.Name(); {
	case only.Repeated() && (name == "list" || name == "array" || name == "bag"):
		list, _ := fields[name].([]any)
		return append([]any{}, list...)
	case column.Repeated() && (column.Name() == "list" || column.Name() == "bag"):
		return fields[name]
	}
	return fields
}

func scalar(column *parquet.Column, value parquet.Value) any {
	if logical := column.Type().LogicalType(); logical != nil {
		if decimal, isDecimal := logical.Value.(*format.DecimalType); isDecimal {
			return decimalNumber(value, decimal.Scale)
		}
	}
	switch value.Kind() {
	case parquet.Boolean:
		return value.Boolean()
	case parquet.Int32:
		return json.Number(strconv.Itoa(int(value.Int32())))
	case parquet.Int64:
		return json.Number(strconv.FormatInt(value.Int64(), 10))
	case parquet.Float:
		return floatNumber(float64(value.Float()), 32)
	case parquet.Double:
		return floatNumber(value.Double(), 64)
	case parquet.ByteArray:
		if utf8.Valid(value.ByteArray()) {
			return string(value.ByteArray())
		}
	}
	return bytes.Clone(value.Bytes())
}

// floatNumber takes NaN for a missing value, as pandas does.
func floatNumber(value float64, bits int) any {
	if math.IsNaN(value) {
		return nil
	}
	return json.Number(strconv.FormatFloat(value, 'f', -1, bits))
}

// decimalNumber reads an integer, big-endian two's complement if it is stored as bytes, times 10^-scale.
func decimalNumber(value parquet.Value, scale int32) json.Number {
	unscaled := new(big.Int)
	switch value.Kind() {
	case parquet.Int32:
		unscaled.SetInt64(int64(value.Int32()))
	case parquet.Int64:
		unscaled.SetInt64(value.Int64())
	default:
		stored := value.ByteArray()
		if unscaled.SetBytes(stored); len(stored) > 0 && stored[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
		}
	}
	if scale == 0 {
		return json.Number(unscaled.String())
	}
	return json.Number(fmt.Sprintf("%ve%d", unscaled, -scale))
}
