// Package schema generates the JSON Schemas (draft 2020-12) of moeval's documents from their Go types.
package schema

import (
	"fmt"
	"reflect"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/ordered"
)

// Document is one kind of JSON that moeval writes.
type Document struct {
	Name    string
	Title   string
	Version int // its format_version
	Type    reflect.Type
	// Hidden gives the types of those of its keys whose fields do not show them.
	Hidden map[string]reflect.Type
}

// Of describes the document that a type is written as.
func Of[T any](name, title string, version int) Document {
	return Document{Name: name, Title: title, Version: version, Type: reflect.TypeFor[T]()}
}

// The documents of package results. Every other package of documents declares its own.
var (
	Result = Of[results.Document]("result", "result.json of a run of moeval", results.FormatVersion)
	Run    = Of[results.Run]("run", "run.json of a run of moeval", results.FormatVersion)
	Sample = Of[results.Sample]("sample", "A row of moeval's samples.jsonl", results.FormatVersion)
	Grades = Of[results.Grades]("grades", "The result of moeval grade", results.FormatVersion)
)

// Extended is a struct with keys that are always written today, but that earlier files of the same format version
// lack. The tests of the stored samples fail until such a key is listed.
type Extended interface{ AddedLater() []string }

// Computed is a struct whose MarshalJSON writes more than its tags say.
type Computed interface{ DescribeKeys(*Shape) }

// addedLater stands in for Extended among the types of package results.
var addedLater = map[reflect.Type][]string{
	reflect.TypeFor[results.Document]():   {"caveats"},
	reflect.TypeFor[results.Grades]():     {"caveats"},
	reflect.TypeFor[results.Divergence](): {"kld_is_lower_bound"},
}

// File is the name of the published schema.
func (d Document) File() string { return d.Name + ".schema.json" }

// Published returns the schema for users. It accepts every release's files of this format version, so it
// lets unknown keys pass.
func (d Document) Published() ([]byte, error) { return d.generate(false) }

// Strict returns the schema of exactly what this release writes: an unknown key fails, as does any missing one.
func (d Document) Strict() ([]byte, error) { return d.generate(true) }

func (d Document) generate(strict bool) ([]byte, error) {
	g := &generator{strict: strict, document: d, names: map[reflect.Type]string{}}
	row := d.Type // a list carries its version in each row
	if row.Kind() == reflect.Slice {
		row = row.Elem()
	}
	root := g.shapeOf(row)
	if g.err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", d.Name, g.err)
	}
	version := root.properties.Index("format_version")
	if version < 0 {
		return nil, fmt.Errorf("the schema of %s: %v has no format_version", d.Name, d.Type)
	}
	root.properties[version].Value = object("const", d.Version)
	body := root.schema(strict)
	if row != d.Type {
		body = object("type", "array", "minItems", 1, "items", body)
	}
	schema := append(object("$schema", "https://json-schema.org/draft/2020-12/schema", "title", d.Title), body...)
	if len(g.definitions) > 0 {
		schema = append(schema, object("$defs", g.definitions)...)
	}
	return ordered.Marshal(schema)
}
