package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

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

func (r *parquetReader) simplifyFields(group *parquet.Column, fields map[string]any) {
	for _, column := range group.Columns() {
		if list, isList := fields[column.Name()].([]any); isList {
			for i := range list {
				list[i] = r.simplify(column, list[i])
			}
		} else {
			fields[column.Name()] = r.simplify(column, fields[column.Name()])
		}
	}
}

// simplify removes the groups in which Parquet wraps a list: {"list": [{"element": X}]} becomes [X].
func (r *parquetReader) simplify(column *parquet.Column, value any) any {
	fields, isGroup := value.(map[string]any)
	if !isGroup {
		return r.leaf(column, value)
	}
	r.simplifyFields(column, fields)
	if len(column.Columns()) != 1 {
		return r.object(column, fields)
	}
	only := column.Columns()[0]
	switch name := only.Name(); {
	case only.Repeated() && (name == "list" || name == "array" || name == "bag"):
		list, _ := fields[name].([]any)
		return append([]any{}, list...)
	case column.Repeated() && (column.Name() == "list" || column.Name() == "bag"):
		return fields[name]
	case only.Repeated() && name == "key_value" && r.ordered:
		pairs, _ := fields[name].([]any)
		return membersOfMap(pairs)
	}
	return r.object(column, fields)
}

// object gives a struct the order of the schema, if the layout asks for one.
func (r *parquetReader) object(group *parquet.Column, fields map[string]any) any {
	if !r.ordered {
		return fields
	}
	members := &Members{values: fields, padded: true}
	for _, column := range group.Columns() {
		members.keys = append(members.keys, column.Name())
	}
	return members
}

func membersOfMap(pairs []any) *Members {
	members := NewMembers()
	for _, pair := range pairs {
		values, _ := valuesOf(pair)
		members.Set(fmt.Sprint(values["key"]), values["value"])
	}
	return members
}

// leaf keeps, for an Ordered layout, what only the schema says of a value: that 2 is a float, or that a text is JSON.
func (r *parquetReader) leaf(column *parquet.Column, value any) any {
	if !r.ordered || !column.Leaf() {
		return value
	}
	switch value := value.(type) {
	case json.Number:
		isFloat := column.Type().Kind() == parquet.Float || column.Type().Kind() == parquet.Double
		if isFloat && !strings.Contains(string(value), ".") {
			return value + ".0"
		}
	case string:
		if logical := column.Type().LogicalType(); logical != nil {
			if _, isJSON := logical.Value.(*format.JsonType); isJSON {
				if parsed, err := parseOrdered(value, 1); err == nil {
					return parsed
				}
			}
		}
	}
	return value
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
	case parquet.Int32, parquet.Int64:
		return decimalNumber(value, 0)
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
		unscaled.SetBytes(stored)
		if len(stored) > 0 && stored[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
		}
	}
	if scale == 0 {
		return json.Number(unscaled.String())
	}
	return json.Number(fmt.Sprintf("%ve%d", unscaled, -scale))
}
