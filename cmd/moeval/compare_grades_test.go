package main

import (
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/compare"
)

func TestGradesWithOtherAnswersAreNotRanked(t *testing.T) {
	for benchmark, rows := range map[string][3]string{
		"aime2025": {`{"id": "1", "response": "7", "gold": 7}`, `{"id": "1", "response": "8", "gold": 7}`,
			`{"id": "1", "response": "7", "gold": 9}`},
		"longbench": {
			`{"pred": "cat", "answers": ["cat"], "all_classes": null}`,
			`{"pred": "dog", "answers": ["cat"], "all_classes": null}`,
			`{"pred": "cat", "answers": ["bird"], "all_classes": null}`,
		},
	} {
		t.Run(benchmark, func(t *testing.T) {
			isolate(t)
			for i, out := range []string{"right", "wrong", "other"} {
				moeval(t, 0, "grade", benchmark, "--responses", evalstest.File(t, "qasper.jsonl", rows[i]),
					"--out", out)
			}
			printed := moeval(t, 0, "compare", "right", "wrong", "other", "--json")
			evalstest.Contains(t, printed.stderr, "other cannot be ranked with right: other data")
			if sets := decode[compare.Comparison](t, printed.stdout).Grades; len(sets) != 2 ||
				len(sets[0].Pairs) != 1 || sets[1].Entries[0].Rank != nil {
				t.Errorf("got %+v", sets)
			}
		})
	}
}
