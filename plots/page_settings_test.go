package plots

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/results/resultstest"
)

func TestDifferingSettingsLeadBothReports(t *testing.T) {
	page, card := reports(t, resultstest.Folder(t, resultstest.WithSettings(resultstest.Input(small), 1)).Page())
	phrases := []string{"in layers 1-3: none, where the ref", "logit scale <b>: 1", "All of the KLD"}
	page.says(t, phrases...)
	card.says(t, phrases...)
	for _, text := range []string{page.text(), card.text()} {
		if strings.Index(text, "All of the KLD") > strings.Index(text, "expects the same next token") {
			t.Errorf("a figure comes before the settings in\n%s", text)
		}
	}
}
