//go:build real

package respond

import (
	"testing"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/internal/testenv"
)

// AIME 2025's thirty answers all differ, so they tell which problems of two copies are the same.
func TestRealCopiesOfAProblemAreTheSameStatement(t *testing.T) {
	var problems []datasets.Problem
	for _, name := range []string{"nemo-skills.jsonl", "qwq.jsonl", "leap.json", "evalchemy.json",
		"vibethinker.parquet", "omia-part1.csv"} {
		own, err := datasets.ReadProblems(testenv.Shared(t, "data/aime2025/"+name))
		if err != nil {
			t.Fatal(err)
		}
		problems = append(problems, own...)
	}
	for _, a := range problems {
		for _, b := range problems {
			if got := sameStatement(a.Statement, b.Statement); got != (a.Answer == b.Answer) {
				t.Errorf("got %v for\n%q\n%q", got, a.Statement, b.Statement)
			}
		}
	}
}
