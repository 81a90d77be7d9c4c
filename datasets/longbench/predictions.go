package longbench

import (
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/datasets/rows"
)

// Prediction is from one of the benchmark's own output files, which have answers but no prompts. Several
// predictions share a Row if that has a list of them.
type Prediction struct {
	*Row
	Text string
	// Blame puts the file and the row before an error.
	Blame func(error) error
}

var predictionLayout = rows.Layout{
	Fits: func(row rows.Row) bool {
		return row.Has("pred") && row.Has("answers") ||
			row.Has("response") && row.Has("answer") && row.Has("choice_A", "judge")
	},
	Needs: `the columns "pred" and "answers", or for v2 "response", "answer" and "judge"`,
}

// IsPredictionFile reports whether a file begins like one of the benchmark's output files.
func IsPredictionFile(file *rows.File) bool { return file.Holds(predictionLayout) }

// ReadPredictions reads an output file of v1 or v2. A row's task is the one that it names, else taskName, else
// the file's name. If taskName is not "", rows of other tasks are left out. limit, unless 0, keeps the first
// rows of each task.
func ReadPredictions(file *rows.File, taskName string, limit int) ([]Prediction, error) {
	fallback, known := named(taskName)
	if taskName == "" {
		fallback, _ = namedByFile(file.Name)
	} else if !known {
		return nil, unknownTask(taskName)
	}
	raw, err := file.Rows(predictionLayout)
	if err != nil {
		return nil, err
	}
	var predictions []Prediction
	var all []*Row
	taken := map[Task]int{}
	listIn := map[string]rows.ListReader{
		"pred":     file.Lists(predictionLayout, raw, "pred"),
		"response": file.ResponseLists(predictionLayout, raw, "response"),
	}
	for _, values := range raw {
		if !predictionLayout.Fits(values) {
			return nil, file.At(values, predictionLayout.Missing(values))
		}
		f := fieldsOf(values)
		task, err := f.task(fallback)
		if err != nil {
			return nil, file.At(values, err)
		}
		if taskName != "" && task != fallback || limit > 0 && taken[task] >= limit {
			continue
		}
		row, column := f.gold(task), "pred"
		if task.Edition == V2 { // whose "pred" is the letter that its own script found
			column = "response"
		}
		blame := func(err error) error { return file.At(values, err) }
		for _, text := range f.predicted(column, listIn[column]) {
			predictions = append(predictions, Prediction{&row, text, blame})
		}
		all = append(all, &row)
		taken[task]++
		if f.Err != nil {
			return nil, file.At(values, f.Err)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no rows of the task %s; check --task", file.Name, fallback.Name)
	}
	distinguish(all)
	return predictions, nil
}

// predicted reads a cell that is a text or a list of texts.
func (f *fields) predicted(column string, listIn rows.ListReader) (texts []string) {
	cell, _ := f.Get(column)
	values, isList := listIn(cell)
	if !isList {
		values = []any{cell.Value}
	}
	if len(values) == 0 || slices.Contains(values, nil) {
		f.Fail(errors.New("its prediction is null; remove the row, or generate it again"))
	}
	for _, value := range values {
		text, err := rows.Cell{Column: cell.Column, Value: value, Err: cell.Err}.Text()
		f.Fail(err)
		texts = append(texts, text)
	}
	return texts
}
