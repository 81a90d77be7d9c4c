package results

import (
	"cmp"
	"strconv"
)

// Problem is a row of any benchmark. An answer that is missing is empty.
type Problem struct {
	ID                       string
	Group, Category          string // its difficulty or task, and that task's category
	Gold, PredRef, PredCoder string
	Truncated                bool
	Outcome                  *Outcome // early files have none
}

// Problems lists the rows of a benchmark.
func (d Document) Problems(benchmark string) (problems []Problem) {
	switch benchmark {
	case AIME2025:
		for _, p := range d.AIMEProblems {
			gold, ref, coder := integerText(&p.Gold), integerText(p.PredRef), integerText(p.PredCoder)
			problems = append(problems, Problem{p.ID, "", "", gold, ref, coder, p.Truncated, p.Outcome})
		}
	case LiveCodeBench:
		for _, p := range d.LCBProblems {
			ref, coder := orEmpty(p.PredRef), orEmpty(p.PredCoder)
			problems = append(problems, Problem{p.ID, p.Difficulty, "", p.Gold, ref, coder, p.Truncated, p.Outcome})
		}
	case LongBench:
		for _, p := range d.LongBenchProblems {
			category, ref, coder := cmp.Or(p.Category, p.Labels["category"]), orEmpty(p.PredRef), orEmpty(p.PredCoder)
			problems = append(problems, Problem{p.ID, p.Task, category, p.Gold, ref, coder, p.Truncated, p.Outcome})
		}
	}
	return problems
}

// Compared reports whether both models were scored. The outcome may be nil.
func (o *Outcome) Compared() bool {
	return o != nil && o.Delta != nil && o.ScoreRef != nil && o.ScoreCoder != nil
}

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }

func integerText(answer *int) string {
	if answer == nil {
		return ""
	}
	return strconv.Itoa(*answer)
}
