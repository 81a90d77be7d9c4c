package compare

import (
	"regexp"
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

func TestTheRankingSaysWhatBecameOfActivations(t *testing.T) {
	rounded, alone := text(t, "rounded", 3), text(t, "alone", 2)
	rounded.Document.ModelActivations = &results.Activations{Rounded: true, Formats: []string{"NVFP4"}}
	alone.Document.ModelActivations = &results.Activations{Formats: []string{"NVFP4"}}
	ranking := cells(compared(t, text(t, "plain", 1), alone, rounded).Tables()[0])
	if !regexp.MustCompile(`plain.*alone.*\|weights only\|.*rounded.*\|NVFP4\|`).MatchString(ranking) {
		t.Errorf("got %s", ranking)
	}
}
