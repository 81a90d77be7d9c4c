package chat

import (
	"fmt"

	"github.com/ardanlabs/jinja"
)

// mappingMethods are Python's. The library prefers a key to the method of its name, and "items" is a key of every
// schema of a list.
var mappingMethods = map[string]func(mapping *jinja.Dict, arguments []jinja.Value) jinja.Value{
	"keys":   func(mapping *jinja.Dict, _ []jinja.Value) jinja.Value { return stringList(mapping.Keys) },
	"values": eachMember(func(_ string, value jinja.Value) jinja.Value { return value }),
	"items": eachMember(func(key string, value jinja.Value) jinja.Value {
		return jinja.NewList([]jinja.Value{jinja.NewString(key), value})
	}),
	"get": func(mapping *jinja.Dict, arguments []jinja.Value) jinja.Value {
		if value, found := mapping.Get(asText(argument(arguments, 0))); found {
			return value
		}
		if len(arguments) > 1 {
			return arguments[1]
		}
		return jinja.None()
	},
}

func eachMember(item func(key string, value jinja.Value) jinja.Value) func(*jinja.Dict, []jinja.Value) jinja.Value {
	return func(mapping *jinja.Dict, _ []jinja.Value) jinja.Value {
		items := make([]jinja.Value, len(mapping.Keys))
		for i, key := range mapping.Keys {
			items[i] = item(key, mapping.Data[key])
		}
		return jinja.NewList(items)
	}
}

func mappingMethod(name string) function {
	return func(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
		if !arguments[0].IsDict() {
			return jinja.Undefined(), fmt.Errorf("%s is called on something that is not a mapping", name)
		}
		return mappingMethods[name](arguments[0].AsDict(), arguments[1:]), nil
	}
}

// member is an attribute that has the name of one of mappingMethods, and is not called. It is the method, except in
// a namespace, which the library cannot tell from a template's other mappings.
func (l loaded) member(arguments []jinja.Value, _ keywords) (jinja.Value, error) {
	whole, name := arguments[0], arguments[1].AsString()
	if !whole.IsDict() {
		return jinja.Undefined(), nil
	}
	if value, found := whole.AsDict().Get(name); found && !l[whole.AsDict()] {
		return value, nil
	}
	return jinja.NewCallable(name, func([]jinja.Value, keywords) (jinja.Value, error) {
		return jinja.Undefined(), fmt.Errorf("%s cannot be called under another name", name)
	}), nil
}
