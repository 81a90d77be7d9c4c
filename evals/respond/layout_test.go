package respond

import (
	"reflect"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/testenv"
)

func TestStoredTypesKeepTheirLayouts(t *testing.T) {
	testenv.KeepsLayout(t, "cache-response", "saved", new(cachedResponse))
}

// The text is what the first release hashed. A new setting must be added to it where it is not zero.
func TestTheCacheKeyCoversEverySamplingSetting(t *testing.T) {
	const want = "lineup.Sampling{Temperature:0.6, TopP:1, TopK:20, MinP:1e-07, RepetitionPenalty:1.1}"
	sampling := llm.Sampling{Temperature: 0.6, TopP: 1, TopK: 20, MinP: 1e-7, RepetitionPenalty: 1.1}
	if got := samplingKey(sampling); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if settings := reflect.TypeOf(sampling).NumField(); settings != strings.Count(want, ":") {
		t.Errorf("the key does not cover all %d settings", settings)
	}
}
