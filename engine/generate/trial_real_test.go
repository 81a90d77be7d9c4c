//go:build real

package generate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
)

func TestRealProfilesEqualPyTorch(t *testing.T) {
	var texts []string
	for line := range strings.Lines(string(evalstest.Read(t, "../../datasets/samples/prose.jsonl"))) {
		var row struct{ Text string }
		evalstest.Must(t, json.Unmarshal([]byte(line), &row))
		texts = append(texts, row.Text)
	}
	for name, expected := range readRecorded(t, "real.json") {
		local, err := hub.New(nil).Model(t.Context(), hub.Name{Repository: name})
		testenv.Need(t, "a download of "+name, err, hub.ErrUnreachable)
		expected.check(t, local.Path, texts, 0.01)
	}
}
