// Package saved reads responses that were written earlier, and finds their problems.
package saved

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/evals/internal/task"
	"github.com/moeval/moeval/internal/datasets/rows"
)

// Response is one saved response.
type Response struct {
	ID    string
	Reply task.Reply
	// Gold is the integer that the row itself expects, or "".
	Gold string
	// Numbered says that ID may be the problem's place in the data, from 1.
	Numbered bool
	// These come from a run's samples.jsonl: "ref" or "coder", and why the request failed.
	Model, Failure string
	Score          *float64 // that the run gave it

	// Blame puts the file and the row before an error.
	Blame func(error) error
}

const placeColumn = "problem_idx"

var (
	idColumns       = []string{"id", "_id", "problem_id", "question_id", "unique_id", placeColumn, "idx", "index"}
	responseColumns = []string{"response", "responses", "completion", "generation", "model_output", "output", "pred", "prediction"}

	layout = rows.Layout{
		Needs: `columns "id" and "response"`,
		Fits: func(row rows.Row) bool {
			_, hasID := row.Get(idColumns...)
			_, hasResponse := row.Get(responseColumns...)
			return hasID && hasResponse
		},
	}
)

// Read reads rows that each have an id, and a response or a list of them. A run's rows must be of the named
// benchmark.
func Read(file *rows.File, benchmark string) (responses []Response, err error) {
	all, err := file.Rows(layout)
	if err != nil {
		return nil, err
	}
	for _, row := range all {
		own, err := responsesOf(row, benchmark, func(err error) error { return file.At(row, err) })
		if err != nil {
			return nil, file.At(row, err)
		}
		responses = append(responses, own...)
	}
	return responses, nil
}

func responsesOf(row rows.Row, benchmark string, blame func(error) error) (responses []Response, err error) {
	if !layout.Fits(row) {
		return nil, layout.Missing(row)
	}
	note := func(name string) string { // a column that may be absent, or of any type
		if cell, _ := row.Get(name); !cell.Empty() {
			return fmt.Sprint(cell.Value)
		}
		return ""
	}
	truncated, _ := strconv.ParseBool(number(note("truncated")))
	response := Response{Blame: blame, Reply: task.Reply{Truncated: truncated || strings.EqualFold(strings.TrimSpace(note("finish_reason")), "length")}}
	id, _ := row.Get(idColumns...)
	if response.ID, err = id.Label(); err != nil {
		return nil, err
	}
	place, _ := row.Get(placeColumn)
	response.Numbered = id.Column == place.Column
	if gold := number(note("gold")); wholeNumber.MatchString(gold) {
		response.Gold = gold
	}
	if note("format_version") != "" && note("benchmark") != "" {
		if note("benchmark") != benchmark {
			return nil, fmt.Errorf("the response is to %[1]s: use grade %[1]s", note("benchmark"))
		}
		response.Model = note("model")
		if score, err := strconv.ParseFloat(note("score"), 64); err == nil {
			response.Score = &score
		}
	}

	cell, _ := row.Get(responseColumns...)
	values, isList := cell.Value.([]any)
	// In a table a list is text, and only the plural tells it from a response that happens to be a list.
	if several, _ := row.Get("responses"); several.Column == cell.Column {
		values, isList = cell.List()
	}
	switch {
	case cell.Empty() && note("error") != "":
		response.Failure = note("error")
		return []Response{response}, nil
	case cell.Value == nil || isList && len(values) == 0:
		response.Failure = "no response was saved"
		return []Response{response}, cell.Err
	case !isList:
		values = []any{cell.Value}
	}
	for _, cell.Value = range values {
		if response.Reply.Text, err = cell.Text(); err != nil {
			return nil, err
		}
		responses = append(responses, response)
	}
	return responses, nil
}

var wholeNumber = regexp.MustCompile(`^0*(\d+)(\.0+)?$`)

// number spells a whole number in one way, and leaves any other text as it is.
func number(text string) string { return wholeNumber.ReplaceAllString(strings.TrimSpace(text), "$1") }

// Match returns the index of each response's problem. Where golds are integers, one that a row has must be
// its problem's.
func Match(responses []Response, items []task.Item, integerGolds bool) ([]int, error) {
	const ambiguous = -1
	exact, numeric := map[string]int{}, map[string]int{}
	for index, item := range items {
		exact[item.ID] = index
		if _, taken := numeric[number(item.ID)]; taken {
			index = ambiguous
		}
		numeric[number(item.ID)] = index
	}
	matches := make([]int, len(responses))
	for at, response := range responses {
		var candidates []int
		if index, found := exact[response.ID]; found {
			candidates = append(candidates, index)
		} else if index, found := numeric[number(response.ID)]; found && index != ambiguous {
			candidates = append(candidates, index)
		}
		// A place is trusted only where the gold bears it out.
		checked := integerGolds && response.Gold != ""
		if place, _ := strconv.Atoi(number(response.ID)); checked && response.Numbered && place >= 1 && place <= len(items) {
			candidates = append(candidates, place-1)
		}
		chosen := slices.IndexFunc(candidates, func(index int) bool { return !checked || items[index].Gold == response.Gold })
		switch {
		case candidates == nil:
			return nil, response.Blame(fmt.Errorf("no problem has the id %q; those of the data run from %q to %q: give the --data that the responses answer",
				response.ID, items[0].ID, items[len(items)-1].ID))
		case chosen < 0:
			return nil, response.Blame(fmt.Errorf("its gold is %s, but problem %q of the data has %s: give the --data that the responses answer",
				response.Gold, items[candidates[0]].ID, items[candidates[0]].Gold))
		}
		matches[at] = candidates[chosen]
	}
	return matches, nil
}

// Golds returns the problems that the responses themselves describe, or nil unless each has a gold.
func Golds(responses []Response) (ids []string, golds []int, err error) {
	seen := map[string]string{}
	if slices.ContainsFunc(responses, func(response Response) bool { return response.Gold == "" || response.ID == "" }) {
		return nil, nil, nil
	}
	for _, response := range responses {
		gold, err := strconv.Atoi(response.Gold)
		if err != nil || cmp.Or(seen[response.ID], response.Gold) != response.Gold {
			return nil, nil, response.Blame(errors.New("its gold is too large, or differs from an earlier row's with the same id: correct it"))
		}
		if seen[response.ID] == "" {
			ids, golds, seen[response.ID] = append(ids, response.ID), append(golds, gold), response.Gold
		}
	}
	return ids, golds, nil
}
