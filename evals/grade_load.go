package evals

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/datasets"
	codedata "github.com/moeval/moeval/datasets/livecodebench"
	longdata "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/evals/aime"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// Each benchmark's loader reads a Grading's responses, and then its problems.

// readResponses takes every file through a reader.
func (g *Grading) readResponses(
	files []*rows.File, read func(*rows.File, string) ([]respond.SavedResponse, error),
) error {
	for source, file := range files {
		responses, err := read(file, g.options.Benchmark)
		if err != nil {
			return err
		}
		for _, response := range responses {
			response.Source = source
			g.responses = append(g.responses, response)
		}
	}
	return nil
}

func (g *Grading) loadAIME(ctx context.Context, files []*rows.File) error {
	if err := g.readResponses(files, respond.ReadSaved); err != nil {
		return err
	}
	sets, err := g.problemsOfAIME(ctx)
	if err != nil {
		return err
	}
	g.task = aime.NewTask(sets, 0)
	for _, set := range sets {
		for _, problem := range set.Problems {
			id := g.task.Items()[len(g.problems)].ID
			answers := []string{strconv.Itoa(problem.Answer)}
			g.problems = append(g.problems, respond.Problem{ID: id, Answers: answers, Statement: problem.Statement})
		}
	}
	return nil
}

// problemsOfAIME takes the responses' own golds, if they all have one and no data is named.
func (g *Grading) problemsOfAIME(ctx context.Context) ([]aime.Set, error) {
	if len(g.settings.Data) == 0 {
		ids, golds, err := respond.Golds(g.responses)
		if err != nil {
			return nil, err
		}
		var set aime.Set
		for index, id := range ids {
			set.Problems = append(set.Problems, datasets.Problem{ID: id, Answer: golds[index]})
		}
		if ids != nil {
			g.Record.Fingerprints.Data = respond.Answers(ids, golds)
			return []aime.Set{set}, nil
		}
	}
	sets, err := readAIME(ctx, g.settings, g.settings.Data)
	var record task.Work
	aime.Record(&record, sets)
	g.Record.Fingerprints.Data = record.Data
	return sets, err
}

func (g *Grading) loadCode(ctx context.Context, files []*rows.File) error {
	if err := g.readResponses(files, readCodeResponses); err != nil {
		return err
	}
	set, err := g.options.Code.load(ctx, g.settings, g.settings.Data)
	if err == nil {
		err = set.Prepare(ctx, g.options.Code.Execution)
	}
	if err != nil {
		return err
	}
	for index, item := range set.Items() {
		g.problems = append(g.problems, respond.Problem{ID: item.ID, Statement: set.Statement(index)})
	}
	g.task, g.Record.Warnings = set, slices.Clone(set.Warnings())
	g.Record.Fingerprints.Data = []results.DataFingerprint{task.DataOf(results.LiveCodeBench, set)}
	return nil
}

// readCodeResponses is respond.ReadSaved that also takes the benchmark's own output files.
func readCodeResponses(file *rows.File, benchmark string) (responses []respond.SavedResponse, err error) {
	ids, texts, own, err := codedata.ReadResponses(file)
	if err != nil {
		return nil, err
	} else if !own {
		return respond.ReadSaved(file, benchmark)
	}
	claims, err := respond.Claims(file, benchmark)
	if err != nil {
		return nil, err
	}
	byID := map[string]respond.SavedResponse{}
	for _, claim := range claims {
		byID[claim.ID] = claim
	}
	for index, id := range ids {
		response := byID[id]
		response.Reply = task.Reply{Text: texts[index]}
		responses = append(responses, response)
	}
	return responses, nil
}

func (g *Grading) loadLongBench(ctx context.Context, files []*rows.File) error {
	options := g.options.LongBench.With(g.settings)
	options.GradeOnly = true
	var predictions, others []*rows.File
	for _, file := range files {
		if longdata.IsPredictionFile(file) {
			predictions = append(predictions, file)
		} else {
			others = append(others, file)
		}
	}
	if others == nil {
		return g.gradePredictions(ctx, files, options)
	} else if predictions != nil {
		return fmt.Errorf("%s holds its own answers, and %s does not: grade them apart",
			predictions[0].Name, others[0].Name)
	}
	if err := g.readResponses(files, respond.ReadSaved); err != nil {
		return err
	}
	set, err := longbench.Load(ctx, options)
	if err != nil {
		return err
	}
	g.task, g.problems = set, problemsOfLongBench(set)
	g.Record.Fingerprints.Data = []results.DataFingerprint{task.DataOf(results.LongBench, set)}
	return nil
}

func problemsOfLongBench(set *longbench.Set) (problems []respond.Problem) {
	for index, item := range set.Items() {
		problems = append(problems, respond.Problem{
			ID: item.ID, Answers: set.Answers(index), Statement: set.Question(index),
		})
	}
	return problems
}

// gradePredictions scores LongBench's own output files by the answers that they hold.
func (g *Grading) gradePredictions(ctx context.Context, files []*rows.File, options longbench.Options) error {
	if len(options.Tasks) > 1 {
		return fmt.Errorf("%s is one task's predictions: give one --task, or none if each file is named after its own",
			files[0].Name)
	}
	predictions, summary, err := longbench.GradePredictionFiles(ctx, files, strings.Join(options.Tasks, ""), options)
	if err != nil {
		return err
	}
	if len(options.Paths) > 0 {
		if err := checkPredictions(ctx, files, predictions, options); err != nil {
			return err
		}
	}
	g.grades = results.Grades{
		FormatVersion: results.FormatVersion, Task: summary.Tasks[0].Name, Score: *summary.Overall,
	}
	if len(summary.Tasks) > 1 {
		g.grades.Task, g.grades.Parts = results.LongBench, map[string]float64{}
		for _, own := range summary.Tasks {
			g.grades.Parts[own.Name] = *own.Value
		}
		addEditions(g.grades.Parts, summary)
	}
	var ids []string
	var answers [][]string
	for _, prediction := range predictions {
		ids, answers = append(ids, prediction.ID), append(answers, prediction.Answers)
		g.grades.Samples = append(g.grades.Samples, graded(prediction.ID, prediction.Verdict))
	}
	g.Record.Fingerprints.Data = respond.Answers(ids, answers)
	return nil
}

// checkPredictions refuses predictions that contradict the data. The benchmark's files for v1 have no ids, and their
// rows are in no fixed order, so there it is enough that some row of the same task has those answers.
func checkPredictions(ctx context.Context, files []*rows.File,
	predictions []longbench.Graded, options longbench.Options) error {
	set, err := longbench.Load(ctx, options)
	if err != nil {
		return err
	}
	problems := problemsOfLongBench(set)
	byID, byTask := map[string]respond.Problem{}, map[string][]respond.Problem{}
	for index, item := range set.Items() {
		byID[item.ID], byTask[item.Group] = problems[index], append(byTask[item.Group], problems[index])
	}
	for _, file := range files {
		claims, err := respond.Claims(file, results.LongBench)
		if err != nil {
			return err
		}
		for _, row := range claims {
			if err := row.Claim.Check(byID[row.ID]); err != nil {
				return row.Blame(err)
			}
		}
	}
	for _, prediction := range predictions {
		if !slices.ContainsFunc(byTask[prediction.Task], respond.Claim{Answers: prediction.Answers}.SharesAnswers) {
			return prediction.Blame(fmt.Errorf("no row of %s in %s has its answers, %s: give the --data that the "+
				"predictions answer, or none", prediction.Task, set.Source(), rows.Show(prediction.Answers)))
		}
	}
	return nil
}
