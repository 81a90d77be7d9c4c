package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

type stringMethod func(text string, arguments []jinja.Value, named keywords) (jinja.Value, error)

// stringMethods are Python's, for those that the library lacks or gets wrong.
var stringMethods = map[string]stringMethod{
	"strip": stripper(true, true), "lstrip": stripper(true, false), "rstrip": stripper(false, true),
	"split": splitter(false), "rsplit": splitter(true),
	"startswith": affixTest(strings.HasPrefix), "endswith": affixTest(strings.HasSuffix),
	"find": locator(strings.Index), "rfind": locator(strings.LastIndex),
	"capitalize": func(text string, _ []jinja.Value, _ keywords) (jinja.Value, error) {
		_, size := utf8.DecodeRuneInString(text)
		return jinja.NewString(strings.ToTitle(text[:size]) + strings.ToLower(text[size:])), nil
	},
}

// filters replace the library's of the same name. Their first argument is the filtered value.
var filters = map[string]function{
	"text": textFilter, "string": textFilter, "trim": trimFilter, "map": mapFilter,
	"first": endFilter(false), "last": endFilter(true),
}

func stripper(left, right bool) stringMethod {
	return func(text string, arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		unwanted := isSpace
		if set := argument(arguments, 0); set.IsString() {
			unwanted = func(character rune) bool { return strings.ContainsRune(set.AsString(), character) }
		}
		if left {
			text = strings.TrimLeftFunc(text, unwanted)
		}
		if right {
			text = strings.TrimRightFunc(text, unwanted)
		}
		return jinja.NewString(text), nil
	}
}

func splitter(fromRight bool) stringMethod {
	return func(text string, arguments []jinja.Value, named keywords) (jinja.Value, error) {
		separator, limit := argument(arguments, 0), argument(arguments, 1)
		if value, found := named["sep"]; found {
			separator = value
		}
		if value, found := named["maxsplit"]; found {
			limit = value
		}
		count := -1
		if limit.IsInt() && limit.AsInt() >= 0 {
			count = int(min(limit.AsInt(), int64(len(text)))) + 1
		}
		var parts []string
		switch {
		case !separator.IsString() && count < 0:
			parts = strings.FieldsFunc(text, isSpace)
		case !separator.IsString() || separator.AsString() == "":
			return jinja.Undefined(), errors.New("this split needs a separator")
		case fromRight:
			backward := strings.SplitN(reversed(text), reversed(separator.AsString()), count)
			for _, part := range slices.Backward(backward) {
				parts = append(parts, reversed(part))
			}
		default:
			parts = strings.SplitN(text, separator.AsString(), count)
		}
		return stringList(parts), nil
	}
}

func reversed(text string) string {
	data := []byte(text)
	slices.Reverse(data)
	return string(data)
}

func stringList(texts []string) jinja.Value {
	items := make([]jinja.Value, len(texts))
	for i, text := range texts {
		items[i] = jinja.NewString(text)
	}
	return jinja.NewList(items)
}

// affixTest takes one string or a tuple of them.
func affixTest(has func(text, affix string) bool) stringMethod {
	return func(text string, arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		if len(arguments) != 1 {
			return jinja.Undefined(), errors.New("startswith and endswith are supported with one argument")
		}
		if arguments[0].IsList() {
			arguments = arguments[0].AsList().Items
		}
		return jinja.NewBool(slices.ContainsFunc(arguments, func(affix jinja.Value) bool {
			return has(text, asText(affix))
		})), nil
	}
}

// locator counts in characters, as slices do.
func locator(index func(text, needle string) int) stringMethod {
	return func(text string, arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		if len(arguments) != 1 {
			return jinja.Undefined(), errors.New("find and rfind are supported with one argument")
		}
		at := index(text, asText(arguments[0]))
		if at > 0 {
			at = utf8.RuneCountInString(text[:at])
		}
		return jinja.NewInt(int64(at)), nil
	}
}

var textFilter function = func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	return jinja.NewString(asText(arguments[0])), nil
}

func trimFilter(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	return stripper(true, true)(asText(arguments[0]), arguments[1:], named)
}

// itemsOf lists what a loop over the value would see.
func itemsOf(value jinja.Value) []jinja.Value {
	switch {
	case value.IsList():
		return value.AsList().Items
	case value.IsDict():
		return stringList(value.AsDict().Keys).AsList().Items
	case value.IsString():
		return stringList(strings.Split(value.AsString(), "")).AsList().Items
	}
	return nil
}

func endFilter(last bool) function {
	return func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		items := itemsOf(arguments[0])
		if last && len(items) > 0 {
			return items[len(items)-1], nil
		}
		return argument(items, 0), nil
	}
}

func mapFilter(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	items := slices.Clone(itemsOf(arguments[0]))
	path, byAttribute := named["attribute"]
	for i, item := range items {
		switch name := asText(argument(arguments, 1)); {
		case byAttribute:
			items[i] = attribute(item, asText(path), named["default"])
		case name == "trim" && len(arguments) == 2:
			items[i] = jinja.NewString(strings.TrimFunc(asText(item), isSpace))
		case name == "lower":
			items[i] = jinja.NewString(strings.ToLower(asText(item)))
		case name == "upper":
			items[i] = jinja.NewString(strings.ToUpper(asText(item)))
		case name == "string":
			items[i] = jinja.NewString(asText(item))
		default:
			return jinja.Undefined(), fmt.Errorf("map(%q) is not supported", name)
		}
	}
	return jinja.NewList(items), nil
}

func attribute(value jinja.Value, path string, fallback jinja.Value) jinja.Value {
	for name := range strings.SplitSeq(path, ".") {
		if !value.IsDict() || !value.AsDict().Has(name) {
			return fallback
		}
		value, _ = value.AsDict().Get(name)
	}
	return value
}
