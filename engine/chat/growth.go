package chat

import (
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"
)

// The operations of this file can cost far more than their operands, so they pay before they run.

// replacedMethods are the library's names for the methods that have a metered twin here.
var replacedMethods = map[string]bool{
	"str.replace": true, "str.format": true, "list.append": true, "list.insert": true, "dict.update": true,
}

// call sums up a filter's name, its input and its other arguments.
type call struct {
	name          string
	input         jinja.Value
	options       []jinja.Value // the other arguments, named or not
	size          float64       // of the input
	extra, number float64       // the other arguments' sizes, and their values as counts
}

func (c call) items() float64 {
	if c.input.IsList() {
		return float64(c.input.AsList().Len())
	}
	return c.size
}

func perItem(c call) float64 { return c.items() * c.extra }
func perCharacter(c call) float64 {
	return c.size * c.extra / itemBytes // a set of characters is searched many bytes at a time
}
func listing(c call) float64 { return c.items() * itemBytes }

// costs bounds the work of filters, by the names that rewriteWords leaves.
var costs = map[string]func(call) float64{
	ownPrefix + "join": perItem, "select": perItem, "reject": perItem, "selectattr": perItem, "rejectattr": perItem,
	ownPrefix + "trim": perCharacter, ownPrefix + "method_strip": perCharacter,
	ownPrefix + "method_lstrip": perCharacter, ownPrefix + "method_rstrip": perCharacter,
	ownPrefix + "first": listing, ownPrefix + "last": listing, ownPrefix + "list": listing,
	"sort":                 func(c call) float64 { return 32 * c.size },
	ownPrefix + "tojson":   func(c call) float64 { return c.size / itemBytes * (c.extra + maxValueDepth*c.number) },
	ownPrefix + "dictsort": func(c call) float64 { return 32 * c.size },
	"indent":               func(c call) float64 { return float64(1+strings.Count(asText(c.input), "\n")) * c.number },
}

// apply runs a filter. Its arguments are the input, the filter's name, the filter, and the filter's own.
func (b *budget) apply(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	name, filter, positional := arguments[1].AsString(), arguments[2], arguments[3:]
	c := call{name: name, input: arguments[0], size: b.size(arguments[0])}
	c.options = slices.AppendSeq(slices.Clone(positional), maps.Values(named))
	for _, value := range c.options {
		c.extra += b.size(value)
		c.number += math.Abs(asNumber(value))
	}
	if cost := costs[name]; cost != nil {
		b.spend(cost(c))
	}
	if !strings.HasPrefix(name, ownPrefix) {
		checkLibraryFilter(c, named)
	}
	return filter.AsCallable().Fn(slices.Concat(arguments[:1], positional), named)
}

// replace is both the method and the filter.
func (b *budget) replace(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	if len(arguments) < 3 {
		return jinja.Undefined(), errors.New("replace needs the old text and the new")
	}
	text, old, replacement := asText(arguments[0]), asText(arguments[1]), asText(arguments[2])
	count := strings.Count(text, old)
	for _, limit := range []jinja.Value{argument(arguments, 3), named["count"]} {
		if limit.IsInt() && limit.AsInt() >= 0 {
			count = int(min(limit.AsInt(), int64(count)))
		}
	}
	b.checkSize(float64(count) * float64(len(replacement)))
	return jinja.NewString(strings.Replace(text, old, replacement, count)), nil
}

var formatField = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)

// format fills {}, {0} and {name}.
func (b *budget) format(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	next, size := 0, 0
	return jinja.NewString(formatField.ReplaceAllStringFunc(asText(arguments[0]), func(field string) string {
		switch field {
		case "{{", "}}":
			return field[:1]
		case "{}":
			field = strconv.Itoa(next)
			next++
		}
		field = strings.Trim(field, "{}")
		value, found := named[field]
		if index, err := strconv.Atoi(field); err == nil && index >= 0 {
			value, found = nth(arguments[1:], jinja.NewInt(int64(index)))
		}
		if !found {
			refuse("format has no value for {%.40s}, or does not support it", field)
		}
		text := asText(value)
		size += len(text)
		b.checkSize(float64(size))
		return text
	})), nil
}

// changing measures a list or a mapping as soon as it has changed. One that holds itself would overflow the stack
// when the library writes or compares it.
func (b *budget) changing(change func(target jinja.Value, arguments []jinja.Value) bool) function {
	return func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		if !change(arguments[0], arguments[1:]) {
			return jinja.Undefined(), errors.New(
				"append takes a list and an item, insert also a position, and update two mappings")
		}
		b.spend(b.size(arguments[0]))
		return jinja.None(), nil
	}
}

func appendItem(target jinja.Value, arguments []jinja.Value) bool {
	if !target.IsList() || len(arguments) != 1 {
		return false
	}
	target.AsList().Append(arguments[0])
	return true
}

func insertItem(target jinja.Value, arguments []jinja.Value) bool {
	if !target.IsList() || len(arguments) != 2 || !arguments[0].IsInt() {
		return false
	}
	list, at := target.AsList(), arguments[0].AsInt()
	if at < 0 {
		at += int64(list.Len())
	}
	list.Items = slices.Insert(list.Items, int(min(max(at, 0), int64(list.Len()))), arguments[1])
	return true
}

func updateItems(target jinja.Value, arguments []jinja.Value) bool {
	if !target.IsDict() || len(arguments) != 1 || !arguments[0].IsDict() {
		return false
	}
	other := arguments[0].AsDict()
	for _, key := range other.Keys {
		target.AsDict().Set(key, other.Data[key])
	}
	return true
}
