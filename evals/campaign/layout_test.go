package campaign

import (
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func TestStoredTypesKeepTheirLayouts(t *testing.T) {
	testenv.KeepsLayout(t, "progress-campaign", "json", new(savedBlock))
}
