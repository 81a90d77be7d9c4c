package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// valueBytes is roughly what one decoded value costs in memory, besides its text.
const valueBytes = 64

func parquetRows(data []byte) (rows []Row, err error) {
	defer func() {
		if recovered := recover(); recovered != nil { // parquet-go panics on some damaged files
			rows, err = nil, damaged(recovered)
		}
	}()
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
		path := append(above[:len(above):len(above)], child)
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
	source := group.Rows()
	defer func() { _ = source.Close() }()
	batch := make([]parquet.Row, 64)
	for {
		count, err := source.ReadRows(batch)
		for _, flat := range batch[:count] {
			record := map[string]any{}
			flat.Range(func(leaf int, values []parquet.Value) bool {
				r.size += assemble(record, r.paths[leaf], values)
				return true
			})
			if r.size > maxBytes {
				return tooLarge()
			}
			simplifyFields(r.root, record)
			r.rows = append(r.rows, Row{place: fmt.Sprintf("row %d", len(r.rows)+1), values: record})
		}
		if errors.Is(err, io.EOF) || err == nil && count == 0 {
			return nil
		} else if err != nil {
			return damaged(err)
		}
	}
}

// assemble puts one row's values of one leaf into record, and returns their size. A value's repetition level
// says which list on the path has moved on; its definition level says how far down the path exists.
func assemble(record map[string]any, path []*parquet.Column, values []parquet.Value) (size int64) {
	positions := make([]int, len(path)+1) // by repetition level
	for _, value := range values {
		size += valueBytes
		if value.Kind() == parquet.ByteArray {
			size += int64(len(value.ByteArray()))
		}
		positions[value.RepetitionLevel()]++
		clear(positions[value.RepetitionLevel()+1:])
		parent := record
		for _, column := range path {
			name := column.Name()
			if value.DefinitionLevel() < column.MaxDefinitionLevel() {
				parent[name] = nil
				break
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
	return size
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
