package respond

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// This file reads responses that were written earlier, and finds their problems.

// SavedResponse is one saved response.
type SavedResponse struct {
	ID    string
	Reply task.Reply
	Claim Claim
	// Gold is the integer in the row's column "gold", or "". Rows that all have one need no data.
	Gold string
	// Source tells the files of one grading apart. It is the caller's to set.
	Source int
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
	responseColumns = []string{
		"response", "responses", "completion", "generation", "model_output", "output", "pred", "prediction",
	}

	layout = rows.Layout{
		Needs: `columns "id" and "response"`,
		Fits: func(row rows.Row) bool {
			_, hasID := row.Get(idColumns...)
			_, hasResponse := row.Get(responseColumns...)
			return hasID && hasResponse
		},
	}
)

// ReadSaved reads rows that each have an id, and a response or a list of them. A run's rows must be of the named
// benchmark.
func ReadSaved(file *rows.File, benchmark string) (responses []SavedResponse, err error) {
	all, err := file.Rows(layout)
	if err != nil {
		return nil, err
	}
	listIn := file.ResponseLists(layout, all, responseColumns...)
	for _, row := range all {
		own, err := responsesOf(row, listIn, benchmark, func(err error) error { return file.At(row, err) })
		if err != nil {
			return nil, file.At(row, err)
		}
		responses = append(responses, own...)
	}
	return responses, nil
}

func responsesOf(
	row rows.Row, listIn rows.ListReader, benchmark string, blame func(error) error,
) ([]SavedResponse, error) {
	if !layout.Fits(row) {
		return nil, layout.Missing(row)
	}
	note := func(name string) string { // a column that may be absent, or of any type
		if cell, _ := row.Get(name); !cell.Empty() {
			return fmt.Sprint(cell.Value)
		}
		return ""
	}
	var err error
	response := SavedResponse{Blame: blame}
	id, _ := row.Get(idColumns...)
	response.ID, err = id.Label()
	if err != nil {
		return nil, err
	}
	place, _ := row.Get(placeColumn)
	response.Numbered = id.Column == place.Column
	if gold := number(note("gold")); wholeNumber.MatchString(gold) {
		response.Gold = gold
	}
	response.Claim, err = claimOf(row, benchmark)
	if err != nil {
		return nil, err
	}
	ofRun := note("format_version") != "" && note("benchmark") != ""
	if ofRun {
		if note("benchmark") != benchmark {
			return nil, fmt.Errorf("the response is to %[1]s: use grade %[1]s", note("benchmark"))
		}
		response.Model = note("model")
		if score, err := strconv.ParseFloat(note("score"), 64); err == nil {
			response.Score = &score
		}
	}

	cell, _ := row.Get(responseColumns...)
	values, isList := listIn(cell)
	if several, _ := row.Get("responses"); several.Column == cell.Column {
		values, isList = cell.Sequence()
	} else if ofRun { // which saves one response in each row, whatever it looks like
		isList = false
	}
	switch {
	case cell.Empty() && note("error") != "":
		response.Failure, values = note("error"), []any{nil}
	case isList && len(values) == 0:
		values = []any{nil}
	case !isList:
		values = []any{cell.Value}
	}
	var responses []SavedResponse
	for index, value := range values {
		own := response
		own.Reply.Text, err = (rows.Cell{Column: cell.Column, Value: value, Err: cell.Err}).Text()
		if err != nil {
			return nil, err
		}
		if value == nil {
			own.Failure = cmp.Or(own.Failure, "no response was saved")
		}
		own.Reply.Truncated = isTruncated(row, index, len(values))
		responses = append(responses, own)
	}
	return responses, nil
}

// isTruncated is of one of a row's responses. A row says it of all of them, or has a list with an item for each.
func isTruncated(row rows.Row, index, count int) bool {
	said := func(column string) string {
		cell, _ := row.Get(column)
		if list, isList := cell.Sequence(); isList && len(list) == count {
			cell.Value = list[index]
		}
		return strings.TrimSpace(fmt.Sprint(cell.Value))
	}
	truncated, _ := strconv.ParseBool(number(said("truncated")))
	return truncated || llm.CutsOff(said("finish_reason")) || llm.CutsOff(said("finish_reasons"))
}

var wholeNumber = regexp.MustCompile(`^0*(\d+)(\.0+)?$`)

// number spells a whole number in one way, and leaves any other text as it is.
func number(text string) string { return wholeNumber.ReplaceAllString(strings.TrimSpace(text), "$1") }

// MatchSaved returns the index of each response's problem, which must not contradict what the response's row says of
// it.
func MatchSaved(responses []SavedResponse, problems []Problem) ([]int, error) {
	const ambiguous = -1
	exact, numeric := map[string]int{}, map[string]int{}
	for index, problem := range problems {
		exact[problem.ID] = index
		if _, taken := numeric[number(problem.ID)]; taken {
			index = ambiguous
		}
		numeric[number(problem.ID)] = index
	}
	matches := make([]int, len(responses))
	for at, response := range responses {
		var candidates []int
		if index, found := exact[response.ID]; found {
			candidates = append(candidates, index)
		} else if index, found := numeric[number(response.ID)]; found && index != ambiguous {
			candidates = append(candidates, index)
		}
		// A place is trusted only where an answer bears it out.
		place, _ := strconv.Atoi(number(response.ID))
		if response.Numbered && len(response.Claim.Answers) > 0 && place >= 1 && place <= len(problems) {
			candidates = append(candidates, place-1)
		}
		chosen := slices.IndexFunc(candidates, func(index int) bool {
			return response.Claim.Check(problems[index]) == nil
		})
		switch {
		case candidates == nil:
			return nil, response.Blame(fmt.Errorf("no problem has the id %q; those of the data run from %q to %q: "+
				"give the --data that the responses answer", response.ID, problems[0].ID, problems[len(problems)-1].ID))
		case chosen < 0:
			return nil, response.Blame(response.Claim.Check(problems[candidates[0]]))
		}
		matches[at] = candidates[chosen]
	}
	return matches, nil
}

// Golds returns the problems that the responses themselves describe, or nil unless each has a gold.
func Golds(responses []SavedResponse) (ids []string, golds []int, err error) {
	seen := map[string]string{}
	lacksGold := func(response SavedResponse) bool { return response.Gold == "" || response.ID == "" }
	if slices.ContainsFunc(responses, lacksGold) {
		return nil, nil, nil
	}
	for _, response := range responses {
		gold, err := strconv.Atoi(response.Gold)
		if err != nil || cmp.Or(seen[response.ID], response.Gold) != response.Gold {
			return nil, nil, response.Blame(
				errors.New("its gold is too large, or differs from an earlier row's with the same id: correct it"))
		}
		if seen[response.ID] == "" {
			ids, golds, seen[response.ID] = append(ids, response.ID), append(golds, gold), response.Gold
		}
	}
	return ids, golds, nil
}

// Answers identifies the problems of responses that hold their own answers: ids alone, often places in a file,
// are shared by unrelated sets. The order of the responses does not count.
func Answers[T any](ids []string, answers []T) []results.DataFingerprint {
	byID := map[string]T{}
	for index, id := range ids {
		byID[id] = answers[index]
	}
	digest := sha256.New()
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		fmt.Fprintf(digest, "%q %#v\n", id, byID[id])
	}
	return []results.DataFingerprint{{Domain: results.FigureOwnAnswers, Source: "the responses' own answers",
		Fingerprint: fmt.Sprintf("%x", digest.Sum(nil))}}
}
