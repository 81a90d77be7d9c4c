package stream

import (
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func TestStoredTypesKeepTheirLayouts(t *testing.T) {
	testenv.KeepsLayout(t, "progress-sequences", "saved", new(finished))
	testenv.KeepsLayout(t, "progress-wave", "saved", new(paused))
	testenv.KeepsLayout(t, "cache-outputs", "saved", new(cached))
}
