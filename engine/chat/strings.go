package chat

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

type stringMethod func(text string, arguments []jinja.Value, named keywords) (jinja.Value, error)

// stringMethods are Python's, for those that the library lacks or gets wrong.
var stringMethods = map[string]stringMethod{
	"strip": stripper(true, true), "lstrip": stripper(true, false), "rstrip": stripper(false, true),
	"split": splitter(false), "rsplit": splitter(true),
	"startswith": affixTest(strings.HasPrefix), "endswith": affixTest(strings.HasSuffix),
	"find": locator(strings.Index), "rfind": locator(strings.LastIndex),
	"upper": recasing(upper), "lower": recasing(lower),
	"capitalize": recasing(func(text string) string {
		_, size := utf8.DecodeRuneInString(text)
		return cases.Title(language.Und).String(text[:size]) + lower(text[size:])
	}),
	"title": func(string, []jinja.Value, keywords) (jinja.Value, error) {
		return jinja.Undefined(), errors.New("the method title is not supported")
	},
}

func upper(text string) string { return cases.Upper(language.Und).String(text) }
func lower(text string) string { return cases.Lower(language.Und).String(text) }

func recasing(change func(string) string) stringMethod {
	return func(text string, _ []jinja.Value, _ keywords) (jinja.Value, error) {
		return jinja.NewString(change(text)), nil
	}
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
