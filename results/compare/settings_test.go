package compare

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
)

func TestDifferingSettingsLeadTheVerdict(t *testing.T) {
	odd := text(t, "odd", 3)
	odd.Document.DifferingSettings = []results.Setting{{Name: "window", Ref: "128", Coder: "none"}}
	odd.Document.KLD.SettingsEffect = &results.SettingsEffect{MeanKLD: 0.0625, Share: 100}
	c := compared(t, text(t, "plain", 1), odd)
	const want = "The settings of odd are not the ref's. Its window: none, where the ref has 128. All of the KLD"
	if !strings.HasPrefix(c.Verdict[0], want) || strings.Contains(c.Verdict[1], "settings") {
		t.Errorf("got %q", c.Verdict)
	}
	if ranking := cells(c.Tables()[0]); !strings.Contains(ranking, "0.0625") {
		t.Errorf("the ranking lacks the settings' KLD:\n%s", ranking)
	}
}
