package longbench

import (
	"context"
	"slices"
	"strings"

	data "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/evals/task"
)

// Question returns what an item asks about its context, which may be nothing.
func (s *Set) Question(item int) string { return s.rows[item].Question() }

// Graded is a prediction with its verdict.
type Graded struct {
	ID, Task string
	Answers  []string
	Verdict  task.Verdict
	// Blame puts the file and the row before an error.
	Blame func(error) error
}

// GradePredictionFiles grades some of the benchmark's own prediction files together. Each may hold several tasks. Of
// the options, only Limit, Jieba and Download count.
func GradePredictionFiles(ctx context.Context, files []*rows.File,
	taskName string, options Options) ([]Graded, Scores, error) {
	var predictions []data.Prediction
	var set Set
	for _, file := range files {
		own, err := data.ReadPredictions(file, taskName, options.Limit)
		if err != nil {
			return nil, Scores{}, err
		}
		predictions = append(predictions, own...)
	}
	for _, prediction := range predictions {
		set.rows = append(set.rows, prediction.Row)
	}
	g, err := newGrader(ctx, options, set.rows)
	if err != nil {
		return nil, Scores{}, err
	}
	// Each file numbers its rows from 1, so across files an id needs its task.
	qualify := len(files) > 1 &&
		slices.ContainsFunc(set.rows, func(row *data.Row) bool { return row.Task != set.rows[0].Task })
	var graded []Graded
	var scores []*float64
	for _, prediction := range predictions {
		if err := ctx.Err(); err != nil {
			return nil, Scores{}, err
		}
		id, name := prediction.ID, prediction.Task.Name
		if qualify && !strings.HasPrefix(id, name+"/") {
			id = name + "/" + id
		}
		verdict := g.grade(prediction.Row, task.Reply{Text: prediction.Text})
		graded = append(graded, Graded{id, name, prediction.Answers, verdict, prediction.Blame})
		scores = append(scores, &verdict.Score)
	}
	return graded, set.Summarise(scores), nil
}
