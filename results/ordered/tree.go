// Package ordered is JSON as the result files need it and encoding/json cannot give it: objects whose keys
// are computed yet keep their order, and floats that stay floats (100.0) for a reader such as Python.
//
// A tree is an Object, a []any of trees, a json.Number, a string, a bool or nil.
package ordered

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Object is a JSON object in order.
type Object []Member

// Member is one key of an object.
type Member struct {
	Key   string
	Value any
}

// Index returns the position of a key, or -1.
func (o Object) Index(key string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Key == key })
}

// Tree converts a Go value by its json tags. A nil slice or map is empty, not null; NaN is an error.
func Tree(value any) (any, error) { return convert(reflect.ValueOf(value)) }

// Members converts a struct, and puts a prefix before each of its keys. A nil pointer has none.
func Members(prefix string, structure any) (Object, error) {
	return members(prefix, reflect.ValueOf(structure))
}

func convert(value reflect.Value) (any, error) {
	kind := value.Kind()
	if kind == reflect.Invalid || (kind == reflect.Pointer || kind == reflect.Interface) && value.IsNil() {
		return nil, nil
	}
	switch special := value.Interface().(type) {
	case json.Number:
		return special, nil
	case Object:
		return special, nil
	case json.Marshaler:
		text, err := special.MarshalJSON()
		if err != nil {
			return nil, err
		}
		return Parse(text)
	}
	switch {
	case kind == reflect.Pointer || kind == reflect.Interface:
		return convert(value.Elem())
	case kind == reflect.Struct:
		return members("", value)
	case value.CanFloat():
		return float(value.Float(), value.Type().Bits())
	case kind == reflect.Slice || kind == reflect.Array:
		list := make([]any, value.Len())
		for i := range list {
			var err error
			list[i], err = convert(value.Index(i))
			if err != nil {
				return nil, fmt.Errorf("%d: %w", i, err)
			}
		}
		return list, nil
	case kind == reflect.Map:
		return entries(value)
	}
	text, err := json.Marshal(value.Interface())
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

func members(prefix string, structure reflect.Value) (Object, error) {
	object := Object{}
	structure = reflect.Indirect(structure)
	if !structure.IsValid() {
		return object, nil
	}
	for i := range structure.NumField() {
		field, value := structure.Type().Field(i), structure.Field(i)
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		empty := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
		switch {
		case !field.IsExported() || name == "-" || option == "omitempty" && empty:
			continue
		case field.Anonymous && name == "" && (value.Kind() == reflect.Struct || value.Kind() == reflect.Pointer):
			inner, err := members(prefix, value)
			if err != nil {
				return nil, err
			}
			object = append(object, inner...)
			continue
		case name == "":
			name = field.Name
		}
		tree, err := convert(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", prefix+name, err)
		}
		object = append(object, Member{prefix + name, tree})
	}
	return object, nil
}

func entries(mapping reflect.Value) (Object, error) {
	values := map[string]reflect.Value{}
	for key, value := range mapping.Seq2() {
		values[fmt.Sprint(key.Interface())] = value
	}
	object := Object{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		tree, err := convert(values[key])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		object = append(object, Member{key, tree})
	}
	return object, nil
}

func float(value float64, bits int) (json.Number, error) {
	size := math.Abs(value)
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return "", fmt.Errorf("%v is not a finite number", value)
	case value == 0:
		return "0.0", nil
	case size < 1e-4 || size >= 1e16:
		return json.Number(strconv.FormatFloat(value, 'e', -1, bits)), nil
	}
	text := strconv.FormatFloat(value, 'f', -1, bits)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return json.Number(text), nil
}

// Parse reads the first JSON value of a text as a tree.
func Parse(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return parse(decoder)
}

func parse(decoder *json.Decoder) (any, error) {
	token, err := decoder.Token()
	opening, nested := token.(json.Delim)
	if err != nil || !nested {
		return token, err
	}
	items := []any{}
	for decoder.More() {
		item, err := parse(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || opening == '[' {
		return items, err
	}
	object := Object{}
	for i := 0; i+1 < len(items); i += 2 {
		key, _ := items[i].(string)
		object = append(object, Member{key, items[i+1]})
	}
	return object, nil
}
