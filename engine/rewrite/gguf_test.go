package rewrite

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/container"
)

func TestMavericksGGUFIsRefused(t *testing.T) {
	set := &container.Set{Metadata: map[string]any{"llama4.expert_count": int64(128)}}
	layers := []Layer{{Router: "blk.0.ffn_gate_inp.weight", Experts: 128, Kept: []int32{0, 1}}}
	_, err := New(Source{Set: set, Architecture: "llama4"}, layers)
	if err == nil || !strings.Contains(err.Error(), "queries and keys have no norm") {
		t.Errorf("got %v", err)
	}
}
