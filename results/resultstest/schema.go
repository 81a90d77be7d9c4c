package resultstest

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/schema"
)

// compiled holds each schema by its text.
var compiled sync.Map

func compile(document schema.Document, strict bool) (*jsonschema.Schema, error) {
	generate := document.Published
	if strict {
		generate = document.Strict
	}
	text, err := generate()
	if err != nil {
		return nil, err
	}
	if known, found := compiled.Load(string(text)); found {
		return known.(*jsonschema.Schema), nil
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource(document.File(), tree); err != nil {
		return nil, err
	}
	made, err := compiler.Compile(document.File())
	if err == nil {
		compiled.Store(string(text), made)
	}
	return made, err
}

// Validate returns what a schema, strict or as published, finds wrong with a text. The validator is not ours.
func Validate(t testing.TB, document schema.Document, strict bool, text []byte) error {
	t.Helper()
	validator, err := compile(document, strict)
	if err != nil {
		t.Fatal(err)
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return validator.Validate(tree)
}

// CheckSchema requires a text to satisfy both forms of a schema.
func CheckSchema(t testing.TB, document schema.Document, text []byte) {
	t.Helper()
	for _, strict := range []bool{false, true} {
		if err := Validate(t, document, strict, text); err != nil {
			t.Errorf("strict %v: %v", strict, err)
		}
	}
}

// Documents returns the JSON in and below a folder by its schema's name. top names the schema of the folder's
// own result.json; those of sub-folders are coders' results.
func Documents(t testing.TB, dir, top string) map[string][][]byte {
	t.Helper()
	found := map[string][][]byte{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := map[string]string{
			results.ResultFile: "result", results.RunFile: "run", results.SamplesFile: "sample",
			results.ProfileFile: "profile", results.ExchangesFile: "exchange",
			results.SensitivitiesFile: "sensitivities",
		}[entry.Name()]
		if name == "" {
			return nil
		}
		if path == filepath.Join(dir, results.ResultFile) {
			name = top
		}
		text, err := os.ReadFile(path)
		if name != "sample" && name != "exchange" {
			found[name] = append(found[name], text)
			return err
		}
		for line := range bytes.Lines(text) {
			found[name] = append(found[name], line)
		}
		return err
	})
	if err != nil || len(found[top]) == 0 {
		t.Fatalf("%s has no %s: %v", dir, top, err)
	}
	return found
}
