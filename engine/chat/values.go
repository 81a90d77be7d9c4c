package chat

import (
	"encoding/json"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/moeval/moeval/internal/python"
)

// loaded holds the lists and mappings of one rendering that came from JSON. Unlike a template's own, they are known
// to hold no tuple and no key but text, so they can be written as Python would write them.
type loaded map[any]bool

// load is Python's json.loads.
func (l loaded) load(text string) jinja.Value {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return l.next(decoder, 0)
}

func (l loaded) next(decoder *json.Decoder, depth int) jinja.Value {
	if depth > maxValueDepth {
		refuse("a tool or a call is nested more than %d deep", maxValueDepth)
	}
	var value jinja.Value
	switch token := nextToken(decoder); token {
	case json.Delim('['):
		value = jinja.NewList(nil)
		for decoder.More() {
			value.AsList().Append(l.next(decoder, depth+1))
		}
		l[value.AsList()] = true
	case json.Delim('{'):
		value = jinja.NewDict()
		for decoder.More() {
			key, _ := nextToken(decoder).(string)
			value.AsDict().Set(key, l.next(decoder, depth+1))
		}
		l[value.AsDict()] = true
	default:
		return scalar(token)
	}
	nextToken(decoder) // the closing bracket
	return value
}

func nextToken(decoder *json.Decoder) json.Token {
	token, err := decoder.Token()
	if err != nil {
		refuse("a tool or a call is not valid JSON: %w", err)
	}
	return token
}

func scalar(token json.Token) jinja.Value {
	if number, isNumber := token.(json.Number); isNumber && isInteger(string(number)) {
		if _, err := number.Int64(); err != nil {
			return longInteger(string(number))
		}
	}
	return jinja.FromGoValue(token)
}

func isInteger(text string) bool { return text != "" && strings.Trim(text, "-0123456789") == "" }

// longInteger stands for one beyond 64 bits, which the library lacks. It can be written out, and any arithmetic on it
// is refused, as on a function.
func longInteger(digits string) jinja.Value {
	return jinja.NewCallable(digits, func([]jinja.Value, keywords) (jinja.Value, error) {
		refuse("%.40s cannot be called", digits)
		return jinja.Undefined(), nil
	})
}

func isLongInteger(value jinja.Value) bool {
	return value.IsCallable() && isInteger(value.AsCallable().Name)
}

// text is asText that also takes a loaded list or mapping.
func (l loaded) text(value jinja.Value) string {
	if value.IsList() && l[value.AsList()] || value.IsDict() && l[value.AsDict()] {
		return repr(value)
	}
	return asText(value)
}

// repr is Python's, for a value that JSON can hold.
func repr(value jinja.Value) string {
	var parts []string
	switch {
	case value.IsString():
		return python.String(value.AsString())
	case value.IsList():
		for _, item := range value.AsList().Items {
			parts = append(parts, repr(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case value.IsDict():
		for _, key := range value.AsDict().Keys {
			parts = append(parts, python.String(key)+": "+repr(value.AsDict().Data[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return asText(value)
}
