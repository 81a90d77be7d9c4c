package rows

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/moeval/moeval/internal/python"
)

// Members is an object that keeps the order of its keys. It stands for a map[string]any within the rows of a layout
// that is Ordered.
type Members struct {
	keys   []string
	values map[string]any
	// padded says that a null stands for a key which only other rows have, as in a struct of Parquet.
	padded bool
}

// NewMembers returns an empty object.
func NewMembers() *Members { return &Members{values: map[string]any{}} }

// Set leaves a key that is already there in its place.
func (m *Members) Set(key string, value any) {
	if _, known := m.values[key]; !known {
		m.keys = append(m.keys, key)
	}
	m.values[key] = value
}

// Get goes by the exact key, and gives nil if there is none.
func (m *Members) Get(key string) any { return m.values[key] }

// Keys leaves out those that are padding.
func (m *Members) Keys() (keys []string) {
	for _, key := range m.keys {
		if !m.padded || m.values[key] != nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// MarshalJSON lets a message show the object.
func (m *Members) MarshalJSON() ([]byte, error) { return []byte(JSON(m)), nil }

// String tells objects apart by their content.
func (m *Members) String() string { return JSON(m) }

// MarkPadded has every null member within a value count as absent.
func MarkPadded(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			MarkPadded(item)
		}
	case *Members:
		value.padded = true
		for _, member := range value.values {
			MarkPadded(member)
		}
	}
}

// JSON writes a value of an Ordered layout as Python's json.dumps does without ensure_ascii, which is the same
// however the file spelled it.
func JSON(value any) string {
	var parts []string
	switch value := value.(type) {
	case bool:
		return strconv.FormatBool(value)
	case string:
		return python.JSONString(value, false)
	case []byte:
		return python.JSONString(string(value), false)
	case json.Number:
		return pythonNumber(value)
	case []any:
		for _, item := range value {
			parts = append(parts, JSON(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *Members:
		for _, key := range value.Keys() {
			parts = append(parts, JSON(key)+": "+JSON(value.values[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}

// pythonNumber makes null of what is infinite, as the readers do.
func pythonNumber(number json.Number) string {
	if number == "-0" {
		return "0"
	}
	if strings.Trim(string(number), "-0123456789") == "" {
		return string(number)
	}
	value, err := number.Float64()
	if err != nil {
		return "null"
	}
	return python.Float(value)
}

// decodeOrdered reads a decoder's next value, with Members for its objects.
func decodeOrdered(decoder *json.Decoder) (any, error) {
	token, err := decoder.Token()
	if _, opens := token.(json.Delim); err != nil || !opens {
		return token, err
	}
	list, object := []any{}, NewMembers()
	for decoder.More() {
		var key json.Token
		if token == json.Delim('{') {
			key, err = decoder.Token()
			if err != nil {
				return nil, err
			}
		}
		value, err := decodeOrdered(decoder)
		if err != nil {
			return nil, err
		}
		if name, inObject := key.(string); inObject {
			object.Set(name, value)
		} else {
			list = append(list, value)
		}
	}
	if _, err := decoder.Token(); err != nil || token == json.Delim('[') {
		return list, err
	}
	return object, nil
}

// parseValue reads JSON whose objects keep the order of their keys only if that is asked for.
func parseValue(text string, line int, ordered bool) (any, error) {
	if ordered {
		return parseOrdered(text, line)
	}
	return parseJSON(text, line)
}

// parseOrdered is parseJSON with Members for objects.
func parseOrdered(text string, line int) (any, error) {
	tidied, err := tidyJSON(text, line)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(tidied))
	decoder.UseNumber()
	value, err := decodeOrdered(decoder)
	if err != nil || strings.TrimLeft(tidied[decoder.InputOffset():], jsonSpace) != "" {
		return parseJSON(text, line) // which names the fault
	}
	return value, nil
}

// valuesOf returns an object's values, whether or not it keeps their order.
func valuesOf(value any) (values map[string]any, isObject bool) {
	if members, isOrdered := value.(*Members); isOrdered {
		return members.values, true
	}
	values, isObject = value.(map[string]any)
	return values, isObject
}
