package report

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/results/resultstest"
)

func TestDifferingSettingsLeadBothReports(t *testing.T) {
	html, markdown, err := OfRun(resultstest.Folder(t, resultstest.WithSettings(resultstest.Input(small), 1)), nil)
	page, card := both(t)(html, markdown, err)
	phrases := []string{"in layers 1-3: none, where the ref has 8", "logit scale <b>: 1", "All of the KLD"}
	page.says(t, phrases...)
	card.says(t, phrases...)
	for _, text := range []string{string(html), string(markdown)} {
		if strings.Index(text, "All of the KLD") > strings.Index(text, "expects the same next token") {
			t.Errorf("a figure comes before the settings in\n%s", text)
		}
	}
}
