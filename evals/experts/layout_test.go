package experts

import (
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func TestStoredTypesKeepTheirLayouts(t *testing.T) {
	testenv.KeepsLayout(t, "shard-experts", "json", new(savedProfiler))
}
