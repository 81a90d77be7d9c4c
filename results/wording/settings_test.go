package wording

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
)

func TestTheShareOfSettingsInWords(t *testing.T) {
	for start, effect := range map[string]*results.SettingsEffect{
		"The figures include":            nil,
		"None of the KLD":                {},
		"Less than 1 % of the KLD":       {MeanKLD: 0.001, Share: 0.2},
		"About 40 % of the KLD":          {MeanKLD: 0.33, Share: 39.6},
		"All of the KLD":                 {MeanKLD: 1.54, Share: 100.0001},
		"These settings alone cost more": {MeanKLD: 1.54, Share: 130},
		"These settings alone":           {MeanKLD: 1.54}, // the coder's weights make up for them wholly
	} {
		if got := SettingsEffect(effect); !strings.HasPrefix(got, start) {
			t.Errorf("got %q, want %q first", got, start)
		}
	}
}

func TestASettingsLayers(t *testing.T) {
	for where, layers := range map[string][]int{
		"": nil, " in layer 3": {3}, " in layers 1-3": {1, 2, 3}, " in 3 layers": {0, 2, 4},
	} {
		got := Setting(results.Setting{Name: "window", Ref: "128", Coder: "none", Layers: layers})
		if want := "Its window" + where + ": none, where the ref has 128"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
