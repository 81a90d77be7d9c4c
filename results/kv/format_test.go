package kv_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/ordered"
	"github.com/moeval/moeval/results/resultstest"
)

func TestDocumentFitsItsSchema(t *testing.T) {
	d := example("m")
	text, err := ordered.Marshal(d)
	evalstest.Must(t, err)
	resultstest.CheckSchema(t, kv.Schema, text)
	if resultstest.Validate(t, kv.Schema, false,
		bytes.Replace(text, []byte(`"token_count": 8`), []byte(`"token_count": "8"`), 1)) == nil {
		t.Error("a profile's count may be text")
	}
	d.CompactTask, d.LongBenchMini = nil, nil
	text, err = ordered.Marshal(d)
	evalstest.Must(t, err)
	resultstest.CheckSchema(t, kv.Schema, text)
}

// The sample is a released file, so each of its keys must stay. Never rewrite it.
func TestVersion1KeepsItsKeys(t *testing.T) {
	text := evalstest.Read(t, "testdata/version1.json")
	evalstest.Must(t, resultstest.Validate(t, kv.Schema, false, text))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var document kv.Document
	evalstest.Must(t, decoder.Decode(&document))
	evalstest.Contains(t, document.Verdict()[0], "At 256 tokens")
	evalstest.Contains(t, document.Cautions()[0],
		"not exercised, since every page was read: shortlist_base at 256 tokens")
	if tables := document.Tables(); len(tables) != 11 {
		t.Errorf("it gives %d tables", len(tables))
	}
}
