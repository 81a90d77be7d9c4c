package chat

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/moeval/moeval/internal/python"
)

const (
	// ownPrefix begins the names that prepare writes into a template.
	ownPrefix    = "moeval_"
	methodPrefix = ownPrefix + "method_"

	maxMacroDepth = 200
	maxRange      = 100_000 // as in Jinja's sandbox
)

// today is fixed, or the prompts, and so the scores, would change from day to day.
var today = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

type (
	keywords = map[string]jinja.Value
	function = func(arguments []jinja.Value, named keywords) (jinja.Value, error)
)

// functions returns the functions, and the one constant, of one rendering.
func functions(b *budget) map[string]jinja.Value {
	variables := map[string]jinja.Value{ownPrefix + "comma": jinja.NewString(",")}
	define := func(name string, body function) { variables[name] = jinja.NewCallable(name, body) }
	define("strftime_now", strftimeNow)
	define("range", boundedRange)
	define("dict", newMapping)
	define("namespace", newMapping)
	define("raise_exception", func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		return jinja.Undefined(), fmt.Errorf("the conversation is refused: %s", asText(argument(arguments, 0)))
	})
	define(ownPrefix+"unsupported", func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		refuse("%s is not supported", asText(arguments[0]))
		return jinja.Undefined(), nil
	})
	define(ownPrefix+"number", func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		if arguments[0].IsBool() || isLongInteger(arguments[0]) { // which Python counts as numbers
			return jinja.NewFloat(asNumber(arguments[0])), nil
		}
		return arguments[0], nil
	})
	depth := 0
	for name, change := range map[string]int{"enter": 1, "leave": -1} {
		define(ownPrefix+name, func([]jinja.Value, keywords) (jinja.Value, error) {
			depth += change
			if depth > maxMacroDepth {
				refuse("a macro calls itself more than %d deep, which is the limit", maxMacroDepth)
			}
			return jinja.Undefined(), nil
		})
	}
	for name, body := range b.functions() {
		define(ownPrefix+name, body)
	}
	for name, filter := range filters {
		define(ownPrefix+name, filter)
	}
	for name, filter := range textFilters {
		define(ownPrefix+name, func(arguments []jinja.Value, named keywords) (jinja.Value, error) {
			checkKeywords(name, named, "")
			return filter(b.text(arguments[0]), arguments[1:], named)
		})
	}
	for name := range mappingMethods {
		define(methodPrefix+name, mappingMethod(name))
	}
	define(methodPrefix+"member", b.member)
	for name, method := range stringMethods {
		define(methodPrefix+name, func(arguments []jinja.Value, named keywords) (jinja.Value, error) {
			if !arguments[0].IsString() {
				return jinja.Undefined(), fmt.Errorf("%s is called on something that is not a string", name)
			}
			return method(arguments[0].AsString(), arguments[1:], named)
		})
	}
	return variables
}

func argument(arguments []jinja.Value, index int) jinja.Value {
	if index < len(arguments) {
		return arguments[index]
	}
	return jinja.Undefined()
}

// asText is Python's str.
func asText(value jinja.Value) string {
	switch {
	case value.IsString():
		return value.AsString()
	case value.IsUndefined():
		return ""
	case value.IsNone():
		return "None"
	case value.IsFloat():
		return python.Float(value.AsFloat())
	case isLongInteger(value):
		return value.AsCallable().Name
	case value.IsCallable() || len(itemsOf(value)) > 0: // the library escapes no item, and knows no tuple
		refuse("writing %.40s as text is not supported", value)
	}
	return value.String()
}

// dateLayouts gives Go's layout for each directive of strftime.
var dateLayouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "-m": "1", "d": "02", "-d": "2", "e": "_2", "j": "002",
	"B": "January", "b": "Jan", "A": "Monday", "a": "Mon",
	"H": "15", "I": "03", "-I": "3", "M": "04", "S": "05", "p": "PM",
	"F": "2006-01-02", "D": "01/02/06", "T": "15:04:05", "R": "15:04", "Z": "", "z": "", "%": "%",
}

func strftimeNow(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	var out strings.Builder
	for format := asText(argument(arguments, 0)); format != ""; {
		literal, rest, found := strings.Cut(format, "%")
		out.WriteString(literal)
		if !found {
			break
		}
		size := min(1, len(rest))
		if strings.HasPrefix(rest, "-") {
			size = min(2, len(rest))
		}
		layout, known := dateLayouts[rest[:size]]
		if !known {
			return jinja.Undefined(), fmt.Errorf("strftime_now: %%%s is not supported", rest[:size])
		}
		out.WriteString(today.Format(layout))
		format = rest[size:]
	}
	return jinja.NewString(out.String()), nil
}

// newMapping is Python's dict. The library keeps no order of keywords, so they are sorted.
func newMapping(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	mapping := jinja.NewDict()
	if len(arguments) > 0 && !updateItems(mapping, arguments) {
		return jinja.Undefined(), errors.New("dict and namespace are supported with one mapping, and keywords")
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		mapping.AsDict().Set(name, named[name])
	}
	return mapping, nil
}

func boundedRange(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	bounds := []int64{0, 0, 1} // start, stop, step
	if len(arguments) == 1 {
		arguments = []jinja.Value{jinja.NewInt(0), arguments[0]}
	}
	for i, bound := range arguments {
		if i >= len(bounds) || !bound.IsInt() {
			return jinja.Undefined(), errors.New("range takes one to three integers")
		}
		bounds[i] = bound.AsInt()
	}
	var items []jinja.Value
	start, stop, step := bounds[0], bounds[1], bounds[2]
	for at := start; (step >= 0 && at < stop) || (step < 0 && at > stop); at += step {
		if len(items) == maxRange {
			return jinja.Undefined(), fmt.Errorf("a range has more than %d items", maxRange)
		}
		items = append(items, jinja.NewInt(at))
	}
	return jinja.NewList(items), nil
}
