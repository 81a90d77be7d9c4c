package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/moeval/moeval/internal/python"
)

// textFilters work on their input's text.
var textFilters = map[string]stringMethod{
	"string": recasing(strings.Clone), "trim": stringMethods["strip"], "capitalize": stringMethods["capitalize"],
	"upper": stringMethods["upper"], "lower": stringMethods["lower"],
}

// filters, like textFilters, replace the library's of the same name. Their first argument is the filtered value.
var filters = map[string]function{
	"map": mapFilter, "join": joinFilter, "tojson": jsonFilter, "dictsort": dictsortFilter,
	"first": endFilter(false), "last": endFilter(true),
	"list": listFilter,
}

// libraryFilters are the library's that may be used, in the forms in which they give what Jinja's do.
var libraryFilters = map[string]struct {
	positional int // arguments at most, besides the input
	keywords   string
	agrees     func(call) bool // nil for any input
}{
	"safe": {}, "items": {}, "default": {2, "boolean", defaults}, "d": {2, "boolean", defaults},
	"select": {2, "", selects}, "reject": {2, "", selects},
	"selectattr": {3, "", selects}, "rejectattr": {3, "", selects},
	"sort": {0, "reverse", sorts}, "unique": {0, "", sorts}, "min": {0, "", sorts}, "max": {0, "", sorts},
	"sum": {0, "", sorts}, "int": {0, "", converts}, "float": {0, "", converts},
	"abs":     {0, "", func(c call) bool { return c.input.IsNumber() }},
	"reverse": {0, "", func(c call) bool { return !c.input.IsDict() }},
	"title":   {0, "", func(c call) bool { return plainWords.MatchString(asText(c.input)) }},
	"indent": {2, "width first", func(c call) bool {
		hasOtherBreaks := strings.ContainsAny(asText(c.input), "\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		return !hasOtherBreaks && !slices.ContainsFunc(c.options, jinja.Value.IsString)
	}},
}

var (
	plainWords = regexp.MustCompile(`^[A-Za-z -]*$`)
	plainKey   = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

func checkLibraryFilter(c call, named keywords) {
	name := c.name
	form, known := libraryFilters[name]
	if !known {
		refuse("the filter %.40s is not supported", name)
	}
	checkKeywords(name, named, form.keywords)
	if len(c.options)-len(named) > form.positional || form.agrees != nil && !form.agrees(c) {
		refuse("the filter %s is not supported for %.40s with the arguments %.40s", name, c.input, c.options)
	}
}

func checkKeywords(filter string, named keywords, known string) {
	for name := range named {
		if !slices.Contains(strings.Fields(known), name) {
			refuse("the filter %s is not supported with %.40s", filter, name)
		}
	}
}

// defaults leaves out a switch that is given as a number.
func defaults(c call) bool { return !argument(c.options, 1).IsNumber() }

// selects leaves out a missing test, a path of attributes, and a mapping, which the library takes for an empty list.
// So it does a string, which is right where an attribute is to equal a value, since no character has one.
func selects(c call) bool {
	if c.input.IsString() {
		return len(c.options) == 3 && c.name == "selectattr" && slices.Contains(equalities, asText(c.options[1]))
	}
	return len(c.options) > 0 && !c.input.IsDict() && !strings.Contains(asText(c.options[0]), ".")
}

var equalities = []string{"equalto", "eq", "=="}

// sorts leaves out items whose order depends on their case, and texts that the library would read as numbers.
func sorts(c call) bool {
	return c.input.IsList() && !slices.ContainsFunc(itemsOf(c.input), func(item jinja.Value) bool {
		text := asText(item)
		return !item.IsNumber() && (!plainKey.MatchString(text) || strings.HasPrefix(text, "inf"))
	})
}

func converts(c call) bool {
	return !c.input.IsString() || strings.Trim(c.input.AsString(), "0123456789") == ""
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
		case textFilters[name] != nil && len(arguments) == 2:
			items[i], _ = textFilters[name](asText(item), nil, nil) // none fails without arguments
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

var listFilter function = func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	return jinja.NewList(slices.Clone(itemsOf(arguments[0]))), nil
}

var joinFilter function = func(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	checkKeywords("join", named, "attribute")
	var texts []string
	for _, item := range itemsOf(arguments[0]) {
		if path, byAttribute := named["attribute"]; byAttribute {
			item = attribute(item, asText(path), jinja.Undefined())
		}
		texts = append(texts, asText(item))
	}
	return jinja.NewString(strings.Join(texts, asText(argument(arguments, 1)))), nil
}

// dictsortFilter takes a key of digits for an integer, since the library keeps every key as text.
var dictsortFilter function = func(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	checkKeywords("dictsort", named, "case_sensitive")
	if len(arguments) > 1 || !arguments[0].IsDict() {
		refuse("the filter dictsort is supported for a mapping, with named arguments")
	}
	mapping := arguments[0].AsDict()
	keys := mapping.OrderedKeys()
	slices.SortStableFunc(keys, func(a, b string) int {
		if !named["case_sensitive"].IsTruthy() {
			a, b = lower(a), lower(b)
		}
		first, _ := strconv.Atoi(a) // other text counts as 0
		second, _ := strconv.Atoi(b)
		return cmp.Or(cmp.Compare(first, second), cmp.Compare(a, b))
	})
	pairs := make([]jinja.Value, len(keys))
	for i, text := range keys {
		key := jinja.NewString(text)
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			key = jinja.NewInt(number)
		}
		pairs[i] = jinja.NewList([]jinja.Value{key, mapping.Data[text]})
	}
	return jinja.NewList(pairs), nil
}

// jsonFilter is transformers' tojson, which is Python's json.dumps.
func jsonFilter(arguments []jinja.Value, named keywords) (jinja.Value, error) {
	checkKeywords("tojson", named, "ensure_ascii indent separators sort_keys")
	style := jsonStyle{", ", ": ", named["ensure_ascii"].IsTruthy(), named["sort_keys"].IsTruthy()}
	separators, indent := itemsOf(named["separators"]), named["indent"]
	if len(arguments) > 1 || indent.IsString() || indent.IsInt() && separators != nil {
		refuse("the filter tojson is supported with named arguments, and a number for indent or else separators")
	}
	if len(separators) == 2 {
		style.comma, style.colon = asText(separators[0]), asText(separators[1])
	}
	text := style.write(arguments[0])
	if !indent.IsInt() {
		return jinja.NewString(text), nil
	}
	var indented bytes.Buffer
	err := json.Indent(&indented, []byte(text), "", strings.Repeat(" ", int(indent.AsInt())))
	return jinja.NewString(indented.String()), err
}

type jsonStyle struct {
	comma, colon  string
	ascii, sorted bool
}

func (s jsonStyle) write(value jinja.Value) string {
	var parts []string
	switch {
	case value.IsString():
		return python.JSONString(value.AsString(), s.ascii)
	case value.IsNone():
		return "null"
	case isNumeric(value) || isLongInteger(value):
		return strings.ToLower(asText(value))
	case value.IsList():
		for _, item := range itemsOf(value) {
			parts = append(parts, s.write(item))
		}
		return "[" + strings.Join(parts, s.comma) + "]"
	case !value.IsDict():
		refuse("the filter tojson is not supported for %.40s", value)
	}
	keys := value.AsDict().OrderedKeys()
	if s.sorted {
		slices.Sort(keys)
	}
	for _, key := range keys {
		parts = append(parts, python.JSONString(key, s.ascii)+s.colon+s.write(value.AsDict().Data[key]))
	}
	return "{" + strings.Join(parts, s.comma) + "}"
}
