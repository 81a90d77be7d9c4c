package llm

import (
	"strings"
	"testing"
)

func TestWhichEffortsATemplateApplies(t *testing.T) {
	for name, c := range map[string]struct {
		known     map[string]string
		otherwise string
		want      string
	}{
		"it reads none":          {nil, "Give high quality.", ""},
		"its fall-back is named": {map[string]string{"high": "Effort: High"}, "Effort: Max", "high max"},
		"its fall-back is not":   {map[string]string{"high": "Think hard."}, "Hello", "high"},
		"a name is a mere word":  {map[string]string{"high": "Lie low. Think."}, "Lie low.", "high"},
		"a name is in another":   {map[string]string{"low": "low"}, "xhigh", "low xhigh"},
		"two levels are one":     {map[string]string{"high": "Think.", "max": "Think."}, "Hello", "high max"},
		"it refuses the rest":    {map[string]string{"low": "Be brief.", "high": "Think."}, "", "low high"},
		"only its server reads":  {map[string]string{NonsenseEffort: ""}, "Give high quality.", ""},
		"its server refuses nonsense": {
			map[string]string{NonsenseEffort: "", "high": "Effort: High"}, "Effort: Max", "high max",
		},
	} {
		render := func(level string) (string, error) {
			if text, known := c.known[level]; known {
				return text, nil
			}
			return c.otherwise, nil
		}
		var applied []string
		for _, level := range Efforts {
			if applies, _ := AppliesEffort(level, render); applies {
				applied = append(applied, level)
			}
		}
		if got := strings.Join(applied, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
