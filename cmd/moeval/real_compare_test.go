//go:build real

package main

import (
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func TestRealDocumentsGiveTablesAndPlots(t *testing.T) {
	checkDocuments(t, testenv.Shared(t, "documents"))
}
