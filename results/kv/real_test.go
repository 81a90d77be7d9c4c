//go:build real

package kv_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/kv"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results/ordered"
)

// shapeOf lists the JSON types at each path of a document. Models and contexts, the second and third keys, become *.
func shapeOf(t *testing.T, text []byte) map[string][]string {
	var root any
	evalstest.Must(t, json.Unmarshal(text, &root))
	shape := map[string][]string{}
	var walk func(path []string, value any)
	walk = func(path []string, value any) {
		name := strings.Join(path, ".")
		shape[name] = slices.Compact(append(shape[name], fmt.Sprintf("%T", value)))
		object, _ := value.(map[string]any)
		for key, child := range object {
			if len(path) == 1 || len(path) == 2 {
				key = "*"
			}
			walk(append(slices.Clip(path), key), child)
		}
	}
	walk(nil, root)
	return shape
}

// measured is the document of a short run with the default profiles.
func measured(t *testing.T) []byte {
	profiles, err := kv.ParseProfiles([]string{"default"})
	evalstest.Must(t, err)
	options := kv.Options{Contexts: []int{256}, Profiles: profiles, Sequences: 1, Scored: 4, MaxTokens: 4}
	options.Compress, options.Text = kv.Decode, "sample"
	settings := evalstest.Brief(t, "demo")
	settings.Data, settings.Precision = nil, task.Auto
	evaluation, err := kv.Prepare(t.Context(), settings, options)
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, evaluation.Close()) }()
	document, err := evaluation.Run(t.Context(), task.Storage{})
	evalstest.Must(t, err)
	text, err := ordered.Marshal(document)
	evalstest.Must(t, err)
	return text
}

func TestRealEveryPublishedKeyIsWritten(t *testing.T) {
	var published []byte
	for line := range strings.Lines(string(evalstest.Read(t, testenv.Shared(t, "documents/kv-profiles.txt")))) {
		if cell, inTable := strings.CutPrefix(strings.TrimSpace(line), "|"); inTable {
			published = append(published, strings.TrimSuffix(cell, "| |")...)
		}
	}
	ours, want := shapeOf(t, measured(t)), shapeOf(t, published)
	if want["longbench_mini.*.*.profiles.systems.qa_f1"] == nil {
		t.Fatalf("the published document was misread as %v", want)
	}
	for path, types := range want {
		if !slices.Equal(ours[path], types) {
			t.Errorf("%s is %v, and in the published document %v", path, ours[path], types)
		}
	}
}
