package livecodebench

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

// FuzzCode reads one text as a response and as a problem's statement, and both as a program's output.
func FuzzCode(f *testing.F) {
	f.Add("Here:\n  ```python\n  print(1)\n  ```\nOr```\nimport os\n", "", true)
	f.Add("x = input()\nprint(x)", "a", false)
	f.Add("An absolute or relative error of 10^{-6} is accepted.", "0.1", false)
	f.Add("1_0 1e9999 -inf\n.5", "10.0 1e-9999 -Infinity\n0.50", false)
	f.Add(`[1, true, {"a": 1e400}, null]`, `[1.0, 1, {"a": 2}, null]`, false)
	f.Fuzz(func(t *testing.T, text, other string, truncated bool) {
		testenv.Bound(t)
		if code := extract(text, truncated); len(code) > len(text) || code != "" && strings.TrimSpace(code) == "" {
			t.Errorf("the code is %q", code)
		}
		exact, loose := tolerance{}, statedTolerance(text+". The relative error is 1e-6.")
		if !exact.sameOutput(text, text) {
			t.Error("an output differs from itself")
		}
		if exact.sameOutput(text, other) && !loose.sameOutput(text, other) ||
			exact.sameJSON(text, other) != exact.sameJSON(other, text) {
			t.Error("the verdict depends on the order, or is stricter with a tolerance")
		}
		if loose.sameJSON(text, other) && !loose.sameJSON(other, other) {
			t.Error("a value equals another but not itself")
		}
	})
}
