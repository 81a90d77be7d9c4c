// Package schematest checks documents against their schemas, with a validator that is not ours.
package schematest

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

type variant struct {
	name   string
	strict bool
}

var compiled = sync.OnceValues(func() (map[variant]*jsonschema.Schema, error) {
	all := map[variant]*jsonschema.Schema{}
	for _, document := range schema.Documents {
		for strict, generate := range map[bool]func() ([]byte, error){false: document.Published, true: document.Strict} {
			text, err := generate()
			if err != nil {
				return nil, err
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
			if all[variant{document.Name, strict}], err = compiler.Compile(document.File()); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
})

// Validate returns what the named schema, strict or as published, finds wrong with a text.
func Validate(t testing.TB, name string, strict bool, text []byte) error {
	t.Helper()
	all, err := compiled()
	if err != nil || all[variant{name, strict}] == nil {
		t.Fatalf("no schema %q: %v", name, err)
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return all[variant{name, strict}].Validate(tree)
}

// Check requires a text to satisfy both forms of the named schema.
func Check(t testing.TB, name string, text []byte) {
	t.Helper()
	for _, strict := range []bool{false, true} {
		if err := Validate(t, name, strict, text); err != nil {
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
		name := map[string]string{results.ResultFile: "result", results.RunFile: "run", results.SamplesFile: "sample", results.ProfileFile: "profile", results.ExchangesFile: "exchange"}[entry.Name()]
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
