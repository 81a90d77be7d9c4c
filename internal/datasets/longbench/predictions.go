package longbench

import (
	"errors"
	"fmt"

	"github.com/moeval/moeval/internal/datasets/rows"
)

// Prediction is a row of one of the benchmark's own output files, which have answers but no prompts.
type Prediction struct {
	*Row
	Text string
}

var predictionLayout = rows.Layout{
	Fits: func(row rows.Row) bool {
		f := fields{Row: row}
		return f.has("pred") && f.has("answers") || f.has("response") && f.has("answer") && f.has("choice_A", "judge")
	},
	Needs: `the columns "pred" and "answers", or for v2 "response", "answer" and "judge"`,
}

// IsPredictionFile reports whether a file begins like one of the benchmark's output files.
func IsPredictionFile(file *rows.File) bool { return file.Holds(predictionLayout) }

// ReadPredictions reads an output file of v1 or v2. A row's task is the one that it names, else taskName, else
// the file's name. If taskName is not "", rows of other tasks are left out. limit, unless 0, keeps the first
// rows of each task.
func ReadPredictions(file *rows.File, taskName string, limit int) ([]Prediction, error) {
	fallback, hasFallback := namedByFile(file.Name)
	if taskName != "" {
		if fallback, hasFallback = named(taskName); !hasFallback {
			return nil, unknownTask(taskName)
		}
	}
	raw, err := file.Rows(predictionLayout)
	if err != nil {
		return nil, err
	}
	var predictions []Prediction
	var all []*Row
	taken := map[Task]int{}
	for _, values := range raw {
		if !predictionLayout.Fits(values) {
			return nil, file.At(values, predictionLayout.Missing(values))
		}
		f := fields{Row: values}
		task, known := f.task(fallback)
		if !known && !hasFallback {
			return nil, file.At(values, f.unnamed())
		} else if !known {
			task = fallback
		}
		if taskName != "" && task != fallback || limit > 0 && taken[task] >= limit {
			continue
		}
		row, column := f.gold(task), "pred"
		if task.Edition == V2 { // whose "pred" is the letter that its own script found
			column = "response"
		}
		if cell, _ := f.Get(column); cell.Value == nil {
			f.fail(errors.New("its prediction is null; remove the row, or generate it again"))
		}
		predictions, all = append(predictions, Prediction{&row, f.text(column)}), append(all, &row)
		if taken[task]++; f.err != nil {
			return nil, file.At(values, f.err)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no rows of the task %s; check --task", file.Name, fallback.Name)
	}
	distinguish(all)
	return predictions, nil
}
