package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/folder"
	kvdoc "github.com/moeval/moeval/results/kv"
	prunedoc "github.com/moeval/moeval/results/prune"
	"github.com/moeval/moeval/results/resultstest"
	"github.com/moeval/moeval/results/schema"
)

func schemaNamed(t *testing.T, name string) schema.Document {
	t.Helper()
	all := schemas()
	at := slices.IndexFunc(all, func(document schema.Document) bool { return document.Name == name })
	if at < 0 {
		t.Fatalf("there is no schema %q", name)
	}
	return all[at]
}

// schemas are those of the files that every evaluation may write, and then each one's own.
func schemas() []schema.Document {
	all := []schema.Document{schema.Result, schema.Run, schema.Sample, folder.ShardSchema}
	for _, e := range evaluations() {
		all = append(all, e.schemas...)
	}
	return all
}

// MOEVAL_PIN=1 writes them.
func TestPublishedSchemasAreCurrent(t *testing.T) {
	dir := filepath.Join(testenv.Root(t), "docs", "schemas")
	for _, document := range schemas() {
		want, err := document.Published()
		evalstest.Must(t, err)
		path := filepath.Join(dir, document.File())
		if os.Getenv("MOEVAL_PIN") != "" {
			evalstest.Must(t, os.WriteFile(path, want, 0o644))
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run make generate-schemas", document.File())
		}
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != len(schemas()) {
		t.Errorf("%s holds %v (%v), for %d documents", dir, entries, err, len(schemas()))
	}
}

func TestComparisonOfDocuments(t *testing.T) {
	variant := prunedoc.Variant{Perplexities: []prunedoc.Perplexity{{Domain: "chat", Value: 6.5}}}
	text, err := folder.JSON(compare.Comparison{
		FormatVersion: compare.FormatVersion, Kind: compare.Kind,
		Pruning:   compare.Listed{Listing: &prunedoc.Listing{{Variants: []prunedoc.Variant{variant}}}},
		KV:        compare.Listed{Listing: &kvdoc.Listing{{Rows: []kvdoc.Row{{}}}}},
		Campaigns: []compare.Campaign{{Cells: []compare.Cell{{}}, Coverage: [][]int{{1}}}},
	})
	evalstest.Must(t, err)
	resultstest.CheckSchema(t, schemaNamed(t, "comparison"), text)
	if resultstest.Validate(t, schemaNamed(t, "comparison"), false,
		bytes.Replace(text, []byte("6.5"), []byte(`"6.5"`), 1)) == nil {
		t.Error("a perplexity may be text")
	}
}

func TestComparisonOfAnEarlierRelease(t *testing.T) {
	text, err := os.ReadFile("../../results/compare/testdata/comparison-1.json")
	if err == nil {
		err = resultstest.Validate(t, schemaNamed(t, "comparison"), false, text)
	}
	if err != nil {
		t.Errorf("%v\nIf a key is new, list it in AddedLater.", err)
	}
}

func TestEveryCommandsFilesFitTheirSchemas(t *testing.T) {
	short := isolate(t)
	brief := []string{"--limit", "1", "--ctx", "96"}
	generate := append([]string{"--mode", "generate", "--max-tokens", "3"}, brief...)
	layers := short("--attribute")
	layers[0] = "layers"
	for _, c := range []struct {
		out, schema string
		arguments   []string
	}{
		{"demo", "result", append([]string{"demo"}, brief...)},
		{"kld", "result", short()},
		{"llama-cpp", "result", onDemo("kld", "quant:Q4_0", append(brief, "--protocol", "llama.cpp")...)},
		{"layers", "result", layers},
		{"experts", "experts", []string{"experts", "--ref", "demo", "--limit", "2", "--ctx", "32"}},
		{"suite", "result", onDemo("suite", "quant:Q4_0", brief...)},
		{"code", "result", onDemo("livecodebench", "quant:Q4_0", brief...)},
		{"aime", "result", onDemo("aime2025", "quant:Q4_0", generate...)},
		{"longbench", "result", onDemo("longbench", "quant:Q4_0", generate[2:]...)},
		{"grade", "grades", []string{"grade", "aime2025", "--data", "sample", "--responses",
			filepath.Join("aime", "samples.jsonl")}},
		{"several", "comparison", short("--coder", "quant:Q8_0")},
		{"compared", "comparison", []string{"compare", "kld", "layers", "suite", "aime", "longbench", "grade"}},
	} {
		printed := moeval(t, 0, append(c.arguments, "--out", c.out)...)
		for name, texts := range resultstest.Documents(t, c.out, c.schema) {
			for _, text := range texts {
				resultstest.CheckSchema(t, schemaNamed(t, name), text)
			}
		}
		if t.Failed() {
			t.Fatalf("moeval %s\n%s", strings.Join(c.arguments, " "), printed.stderr)
		}
	}
}
