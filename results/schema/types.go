package schema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/moeval/moeval/results/ordered"
)

// generator describes types as the package ordered writes them: a nil slice or map is empty, never null.
type generator struct {
	document    Document
	strict      bool
	names       map[reflect.Type]string
	definitions ordered.Object
	err         error
}

// Shape is the schema of an object, while it is being put together.
type Shape struct {
	generator            *generator
	properties, patterns ordered.Object
	required             []string
	dependent            ordered.Object
	rules                []any // further schemas that the object must satisfy
}

// object takes keys and values in turn.
func object(pairs ...any) (made ordered.Object) {
	for pair := range slices.Chunk(pairs, 2) {
		value := pair[1]
		if keys, is := value.([]string); is {
			value, _ = ordered.Tree(keys) // strings always convert
		}
		made = append(made, ordered.Member{Key: pair[0].(string), Value: value})
	}
	return made
}

func (s *Shape) schema(strict bool) ordered.Object {
	schema := object("type", "object", "properties", s.properties)
	add := func(wanted bool, key string, value any) {
		if wanted {
			schema = append(schema, object(key, value)...)
		}
	}
	add(len(s.patterns) > 0, "patternProperties", s.patterns)
	add(len(s.required) > 0, "required", s.required)
	add(len(s.dependent) > 0, "dependentRequired", s.dependent)
	add(len(s.rules) > 0, "allOf", s.rules)
	add(strict, "additionalProperties", false)
	return schema
}

// spread adds another shape's keys, behind a prefix.
func (s *Shape) spread(prefix string, other *Shape) {
	for _, member := range other.properties {
		s.properties = append(s.properties, object(prefix+member.Key, member.Value)...)
	}
	for _, key := range other.required {
		s.required = append(s.required, prefix+key)
	}
	s.dependent = append(s.dependent, other.dependent...)
}

// spreadOptional adds keys that come together or not at all. The first stands for the group.
func (s *Shape) spreadOptional(other *Shape) {
	s.spread("", &Shape{properties: other.properties, dependent: other.dependent})
	if keys := other.required; len(keys) > 1 {
		s.dependent = append(s.dependent, object(keys[0], keys[1:], keys[1], keys[:1])...)
	}
}

func (g *generator) of(t reflect.Type) ordered.Object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return object("type", "string", "format", "date-time")
	case kind == reflect.Pointer:
		return nullable(g.of(t.Elem()))
	case kind == reflect.Struct:
		return object("$ref", "#/$defs/"+g.define(t))
	case writesItself(t):
	case kind == reflect.Interface:
		return ordered.Object{}
	case kind == reflect.Bool:
		return object("type", "boolean")
	case kind == reflect.String:
		return object("type", "string")
	case reflect.Zero(t).CanFloat():
		return object("type", "number")
	case reflect.Zero(t).CanInt() || reflect.Zero(t).CanUint():
		return object("type", "integer")
	case kind == reflect.Slice:
		return object("type", "array", "items", g.of(t.Elem()))
	case kind == reflect.Array:
		return object("type", "array", "items", g.of(t.Elem()), "minItems", t.Len(), "maxItems", t.Len())
	case kind == reflect.Map:
		return object("type", "object", "additionalProperties", g.of(t.Elem()))
	}
	g.err = cmp.Or(g.err, fmt.Errorf("%v has no known JSON form", t))
	return nil
}

func writesItself(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func nullable(schema ordered.Object) ordered.Object {
	switch {
	case len(schema) == 0 || schema[0].Key == "anyOf":
		return schema
	case schema[0].Key == "$ref":
		return object("anyOf", []any{schema, object("type", "null")})
	}
	if name, single := schema[0].Value.(string); single {
		return append(object("type", []string{name, "null"}), schema[1:]...)
	}
	return schema
}

// define describes a struct once, under its own name unless another package's has taken that.
func (g *generator) define(t reflect.Type) string {
	if name, known := g.names[t]; known {
		return name
	}
	name := cmp.Or(t.Name(), fmt.Sprint("Object", len(g.names)))
	if g.definitions.Index(name) >= 0 {
		name = path.Base(t.PkgPath()) + "." + name
	}
	place := len(g.definitions)
	g.names[t], g.definitions = name, append(g.definitions, ordered.Member{Key: name})
	schema := g.shapeOf(t).schema(g.strict)
	g.definitions[place].Value = schema
	return name
}

func (g *generator) shapeOf(t reflect.Type) *Shape {
	s := &Shape{generator: g, properties: ordered.Object{}}
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch pointer := field.Type.Kind() == reflect.Pointer; {
		case !field.IsExported() || name == "-":
		case field.Anonymous && name == "" && pointer:
			s.spreadOptional(g.shapeOf(field.Type.Elem()))
		case field.Anonymous && name == "":
			s.spread("", g.shapeOf(field.Type))
		case option == "omitempty" && pointer:
			s.properties = append(s.properties, object(cmp.Or(name, field.Name), g.of(field.Type.Elem()))...)
		default:
			name = cmp.Or(name, field.Name)
			if hidden := g.document.Hidden[name]; hidden != nil && t == g.document.Type {
				field.Type = hidden
			}
			s.properties = append(s.properties, object(name, g.of(field.Type))...)
			if option != "omitempty" {
				s.required = append(s.required, name)
			}
		}
	}
	if !g.addComputed(t, s) && writesItself(t) {
		g.err = cmp.Or(g.err, fmt.Errorf("%v writes its own JSON, which its DescribeKeys must describe", t))
	}
	later := addedLater[t]
	if extended, is := reflect.Zero(t).Interface().(Extended); is {
		later = extended.AddedLater()
	}
	if !g.strict {
		s.required = slices.DeleteFunc(s.required, func(key string) bool { return slices.Contains(later, key) })
	}
	return s
}
