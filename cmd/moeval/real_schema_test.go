//go:build real

package main

import (
	"testing"

	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results/resultstest"
)

func TestRealComparisonOfDocumentsFitsItsSchema(t *testing.T) {
	arguments := []string{"compare", "--json", "--out", t.TempDir()}
	for _, name := range []string{"coder-vs-ref.json", "prune-sweep.json", "kv-profiles.txt",
		"campaign-manifest.json"} {
		arguments = append(arguments, testenv.Shared(t, "documents/"+name))
	}
	resultstest.CheckSchema(t, schemaNamed(t, "comparison"), []byte(moeval(t, 0, arguments...).stdout))
}
