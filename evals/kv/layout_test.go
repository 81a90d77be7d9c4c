package kv

import (
	"testing"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/internal/testenv"
)

func TestStoredTypesKeepTheirLayouts(t *testing.T) {
	testenv.KeepsLayout(t, "progress-selector", "saved", new(Selector))
	testenv.KeepsLayout(t, "progress-trial", "saved", new(generate.Outcome))
}
