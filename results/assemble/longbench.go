package assemble

import (
	"errors"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
)

func addLongBench(document *results.Document, block *results.Block, g *Generation, outcomes []results.Outcome) error {
	task := block.Task
	tasks, taskFault := reported(g.Tasks, g.Attempts, outcomes)
	categories, categoryFault := reported(g.Categories, g.Attempts, outcomes)
	headlines, headlineFault := reported(g.Headlines, g.Attempts, outcomes)
	if err := errors.Join(taskFault, categoryFault, headlineFault); err != nil {
		return err
	}
	if len(tasks) > 0 {
		task.Groups = tasks
	}
	task.Categories, task.Headlines, task.Edition, task.Incomplete = categories, headlines, g.Edition, g.Incomplete

	// The benchmark weighs tasks, not rows, so the plain mean over rows is no score of it.
	overall := slices.IndexFunc(headlines, func(s results.Score) bool {
		return strings.EqualFold(s.Name, "overall") || s.Name == results.MeanOfEditions
	})
	names, members := groups(g.Attempts)
	if overall >= 0 || len(headlines) == 1 {
		task.Score = headlines[max(0, overall)]
		task.Name = ""
	} else if len(names) > 0 {
		var all nest
		for _, name := range names {
			all.parts = append(all.parts, flat(members[name]))
		}
		task.Score = all.score("", outcomes)
	}

	for i, attempt := range g.Attempts {
		row := results.LongBenchProblem{
			ID: attempt.ID, Task: attempt.Group, Gold: attempt.Gold, Truncated: attempt.Truncated,
			Outcome: &outcomes[i],
		}
		at := slices.IndexFunc(g.Categories, func(category Reported) bool {
			return len(category.Attempts) == 0 && slices.Contains(slices.Concat(category.Groups...), attempt.Group)
		})
		if at >= 0 {
			row.Category = g.Categories[at].Name
		}
		if len(attempt.Labels) > 0 {
			row.Labels = attempt.Labels
		}
		ref, coder := attempt.shown()
		row.PredCoder, _ = firstAnswer(coder)
		row.PredRef, _ = firstAnswer(ref)
		document.LongBenchProblems = append(document.LongBenchProblems, row)
	}
	document.LongBench = block
	return nil
}
