package schema_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/ordered"
	"github.com/moeval/moeval/results/resultstest"
	"github.com/moeval/moeval/results/schema"
)

var shape = resultstest.Shape{
	Layers: 2, Experts: 8, Sequences: 4, Length: 6, Domains: []string{"math", "<数学>"}, Problems: 3, Damage: 0.1,
}

func marshal(t *testing.T, value any) []byte {
	t.Helper()
	text, err := ordered.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEveryKindOfResult(t *testing.T) {
	llamaCpp := resultstest.Input(resultstest.Shape{Layers: 1, Sequences: 1, Length: 4, Damage: 0.1})
	llamaCpp.Protocol = assemble.ProtocolLlamaCpp
	for _, in := range []assemble.Input{
		llamaCpp, resultstest.Suite(shape),
		resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 9, Samples: 2, Damage: 0.1,
			Failures: 0.6, Server: true}),
		resultstest.Generated(resultstest.Run{Benchmark: results.LiveCodeBench, Problems: 9, Samples: 1, Damage: 0.1,
			Failures: 0.3}),
		resultstest.Generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 5, Problems: 15, Samples: 1,
			Damage: 0.1, Server: true, TopK: 5}),
	} {
		folder := resultstest.Folder(t, in)
		resultstest.CheckSchema(t, schema.Result, marshal(t, folder.Document))
		resultstest.CheckSchema(t, schema.Run, marshal(t, folder.Run))
		for _, sample := range folder.Samples {
			resultstest.CheckSchema(t, schema.Sample, marshal(t, sample))
		}
	}
}

func TestFilesOfEarlierReleases(t *testing.T) {
	documents := map[string]schema.Document{"result": schema.Result, "run": schema.Run, "sample": schema.Sample}
	for _, stored := range []string{"version-1", "version-1-generate"} {
		for name, texts := range resultstest.Documents(t, filepath.Join(testenv.Root(t), "results", "testdata", stored),
			"result") {
			for _, text := range texts {
				if err := resultstest.Validate(t, documents[name], false, text); err != nil {
					t.Errorf("%s: %v\nIf a key is new, list it in addedLater.", stored, err)
				}
			}
		}
	}
}

func TestFaultsAreFound(t *testing.T) {
	document := resultstest.Folder(t, resultstest.Suite(shape)).Document
	document.AIME.Layers[0].LayerDetail = &results.LayerDetail{}
	var compact bytes.Buffer
	if err := json.Compact(&compact, marshal(t, document)); err != nil {
		t.Fatal(err)
	}
	resultstest.CheckSchema(t, schema.Result, compact.Bytes())
	for _, c := range []struct {
		fault, pattern, replacement string
		published                   bool // whether that schema accepts it
	}{
		{"text for a number", `"mean_kld":[^,]+`, `"mean_kld":"0.1"`, false},
		{"a float for a count", `"total_tokens":\d+`, `"total_tokens":1.5`, false},
		{"text for a domain's number", `"math_ppl_ref":[^,]+`, `"math_ppl_ref":"3"`, false},
		{"a long interval", `"mean_kld_ci95":\[`, `"mean_kld_ci95":[0,`, false},
		{"a null beside a measured KLD", `"max_kld":[^,]+`, `"max_kld":null`, false},
		{"no model", `"model":"[^"]+",`, ``, false},
		{"no cosine", `"state_cos":[^,]+,`, ``, false},
		{"half of a layer's detail", `"mixer_cos":[^,]+,`, ``, false},
		{"half of the scores", `"score_ref":[^,]+,`, ``, false},
		{"a misspelt overall key", `"overall_ppl_coder"`, `"overall_ppl_codr"`, false},
		{"a misspelt deep key", `strata_deep_layers_`, `strata_deep_layer_`, false},
		{"a newer format", `"format_version":1`, `"format_version":2`, false},
		// To a published schema, these are keys of a later release.
		{"a misspelt domain key", `"math_ppl_coder"`, `"math_ppl_codr"`, true},
		{"a new key in every object", `\{"`, `{"new_key":[1],"`, true},
	} {
		text := regexp.MustCompile(c.pattern).ReplaceAll(compact.Bytes(), []byte(c.replacement))
		if resultstest.Validate(t, schema.Result, true, text) == nil {
			t.Errorf("the strict schema accepts %s", c.fault)
		}
		if err := resultstest.Validate(t, schema.Result, false, text); (err == nil) != c.published {
			t.Errorf("%s: the published schema says %v", c.fault, err)
		}
	}
}
