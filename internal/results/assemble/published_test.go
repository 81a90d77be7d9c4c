//go:build real

package assemble_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/results/example"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

func TestRealPublishedKeysAndTypes(t *testing.T) {
	text, err := os.ReadFile(testenv.Shared(t, "documents/coder-vs-ref.json"))
	if err != nil {
		t.Fatal(err)
	}
	kind := func(value any) string {
		if number, ok := value.(json.Number); ok {
			return fmt.Sprint("number, float: ", strings.ContainsAny(number.String(), ".eE"))
		}
		return fmt.Sprintf("%T", value)
	}
	// 92 layers end in the document's deep window. Without damage many floats are whole numbers.
	shape := example.Shape{Layers: 92, Experts: 8, Sequences: 4, Length: 9, Domains: []string{"math", "code"}, Problems: 30}
	got := leaves(t, example.Folder(t, example.Input(shape)).Document)
	checked := 0
	for path, want := range leaves(t, json.RawMessage(text)) {
		if strings.HasPrefix(path, "livecodebench") || strings.HasPrefix(path, "lcb_") {
			continue
		}
		if checked++; kind(got[path]) != kind(want) {
			t.Errorf("%s: got %v, want the type of %v", path, got[path], want)
		}
	}
	if checked < 300 {
		t.Errorf("checked only %d values", checked)
	}

	var published results.Document
	if err := json.Unmarshal(text, &published); err != nil {
		t.Fatal(err)
	}
	if b := published.AIME; len(b.Domains) != 2 || b.Domains[1].Ref != 1.5594 || b.Tiers.Deep != 66.28 || b.AIME.CorrectRef != 29 {
		t.Errorf("read the published document as %+v", b)
	}
}
