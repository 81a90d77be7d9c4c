package experts_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/resultstest"
)

// The sample is a released file, so each of its keys must stay. Never rewrite it.
func TestVersion1KeepsItsKeys(t *testing.T) {
	text := evalstest.Read(t, "testdata/version1.json")
	evalstest.Must(t, resultstest.Validate(t, experts.Schema, false, text))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var document experts.Document
	evalstest.Must(t, decoder.Decode(&document))
	evalstest.Contains(t, document.Verdict()[0], "22 tokens in 2 sequences", "32 experts in 4 layers")
}
