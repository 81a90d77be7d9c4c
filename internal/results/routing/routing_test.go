package routing_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/moeval/moeval/internal/results/routing"
	"github.com/moeval/moeval/internal/results/schema/schematest"
	"github.com/moeval/moeval/internal/testrun"
)

// The sample is a released file, so each of its keys must stay. Never rewrite it.
func TestVersion1KeepsItsKeys(t *testing.T) {
	text := testrun.Read(t, "testdata/version1.json")
	testrun.Must(t, schematest.Validate(t, "experts", false, text))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var document routing.Document
	testrun.Must(t, decoder.Decode(&document))
	testrun.Contains(t, document.Verdict()[0], "22 tokens in 2 sequences", "32 experts in 4 layers")
}
