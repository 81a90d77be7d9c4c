//go:build real

package generate

import (
	"testing"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
)

func TestRealGreedyEqualsTransformers(t *testing.T) {
	expected := readRecorded(t, "real.json")
	for name := range expected.Models {
		t.Run(name, func(t *testing.T) {
			local, err := hub.New(nil).Model(t.Context(), hub.Name{Repository: name})
			testenv.Need(t, "a download of "+name, err, hub.ErrUnreachable)
			expected.check(t, name, open(t, local.Path), func(text string) llm.Prompt {
				return llm.Prompt{Messages: []llm.Message{{Role: "user", Content: text}}}
			})
		})
	}
}
