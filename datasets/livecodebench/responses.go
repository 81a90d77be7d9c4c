package livecodebench

import (
	"errors"

	"github.com/moeval/moeval/datasets/rows"
)

var responseLayout = rows.Layout{
	Needs: `"question_id", and a list of texts in "output_list" or "code_list"`,
	Fits:  func(row rows.Row) bool { return row.Has("question_id") && row.Has("output_list", "code_list") },
}

// ReadResponses reads a file that the benchmark's runner wrote, graded or not, and gives an id for each
// response: a problem with several samples comes several times. ok is false for any other kind of file.
func ReadResponses(file *rows.File) (ids, responses []string, ok bool, err error) {
	if !file.Holds(responseLayout) {
		return nil, nil, false, nil
	}
	all, err := file.Rows(responseLayout)
	if err != nil {
		return nil, nil, true, err
	}
	for _, row := range all {
		id, samples, err := samplesOf(row)
		if err != nil {
			return nil, nil, true, file.At(row, err)
		}
		for _, sample := range samples {
			ids = append(ids, id)
			responses = append(responses, sample)
		}
	}
	return ids, responses, true, nil
}

func samplesOf(row rows.Row) (id string, samples []string, err error) {
	cell, _ := row.Get("question_id")
	id, err = cell.Label()
	if err != nil {
		return "", nil, err
	}
	before, after := "", ""
	cell, found := row.Get("output_list")
	if !found { // the input of the benchmark's custom evaluator has the programs alone
		cell, _ = row.Get("code_list")
		before, after = "```python\n", "\n```"
	}
	list, _ := cell.List()
	for _, value := range list {
		if text, isText := value.(string); isText || value == nil {
			samples = append(samples, before+text+after)
		}
	}
	if id == "" || len(list) == 0 || len(samples) < len(list) {
		return "", nil, errors.New("needs " + responseLayout.Needs)
	}
	return id, samples, cell.Err
}
