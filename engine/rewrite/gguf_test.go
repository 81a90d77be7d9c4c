package rewrite

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/container"
)

func TestMavericksGGUFIsRefused(t *testing.T) {
	set := &container.Set{Metadata: map[string]any{"llama4.expert_count": int64(128)}}
	layers := []Layer{{Router: "blk.0.ffn_gate_inp.weight", Experts: 128, Kept: []int32{0, 1}}}
	_, err := New(Source{Set: set, Architecture: "llama4"}, Pruning{Layers: layers})
	if err == nil || !strings.Contains(err.Error(), "queries and keys have no norm") {
		t.Errorf("got %v", err)
	}
}

func TestSizeLabelsCountWhatStays(t *testing.T) {
	for _, c := range []struct {
		label   string
		weights float64
		want    string
	}{
		{"16x7B", 35e9, "12x7B"}, {"17B-16E", 84e9, "17B-12E"}, {"30B-A3B", 23.3e9, "23B-A3B"},
		{"1B-7B", 5.31e9, "1B-5.3B"}, {"1b-a400M", 1.03e9, "1.0B-a400M"}, {"1T", 770e9, "770B"},
		{"160x1B", 9e9, "160x1B"}, {"A13B", 60e9, "A13B"}, {"mini", 1e9, "mini"},
	} {
		if got := resized(c.label, 16, 12, c.weights); got != c.want {
			t.Errorf("%s becomes %s, want %s", c.label, got, c.want)
		}
	}
}
