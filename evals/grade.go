package evals

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// GradeOptions say what Grade scores.
type GradeOptions struct {
	Benchmark string // results.AIME2025, results.LiveCodeBench or results.LongBench
	// Responses are files of rows {"id", "response"}, runs' samples.jsonl, or the benchmark's own output.
	Responses []string
	Code      CodeOptions
	LongBench longbench.Options
}

// Grading is saved responses that have been matched with their problems. Run may add to its Record's warnings.
type Grading struct {
	task.Prepared

	settings  task.Settings
	options   GradeOptions
	grades    results.Grades    // an outline, unless task is nil
	task      task.Task         // nil for LongBench's prediction files, which are graded as they are read
	problems  []respond.Problem // the task's items, as rows are checked against them
	responses []respond.SavedResponse
	items     []int // of each response
	refAlone  bool  // the responses are all a run's ref's
}

// Grade prepares to score saved responses, with no model. The settings' Data has the problems. Without it they are
// the official ones, unless the responses hold their answers.
func Grade(ctx context.Context, settings task.Settings, options GradeOptions) (g *Grading, err error) {
	g = &Grading{settings: settings, options: options}
	load, known := map[string]func(context.Context, []*rows.File) error{
		results.AIME2025: g.loadAIME, results.LiveCodeBench: g.loadCode, results.LongBench: g.loadLongBench,
	}[options.Benchmark]
	if !known {
		return nil, fmt.Errorf("there is no benchmark %q: use aime2025, livecodebench or longbench", options.Benchmark)
	}
	var files []*rows.File
	for _, path := range options.Responses {
		file, err := rows.Open(path) // once, since it may be a pipe
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	if err := load(ctx, files); err != nil {
		return nil, err
	}
	if g.task != nil {
		err = g.match()
	}
	g.Outlines = []any{g.grades}
	return g, err
}

// match finds each response's problem.
func (g *Grading) match() (err error) {
	g.items, err = respond.MatchSaved(g.responses, g.problems)
	if err != nil {
		return err
	}
	if err := g.countResponses(); err != nil {
		return err
	}
	for source := range g.options.Responses {
		g.markUnclosed(source)
	}
	g.grades = g.document(make([]task.Verdict, len(g.responses)))
	return nil
}

func (g *Grading) warnf(format string, arguments ...any) {
	g.Record.Warnings = append(g.Record.Warnings, fmt.Sprintf(format, arguments...))
}

// countResponses warns of what is in no score.
func (g *Grading) countResponses() error {
	g.refAlone = !slices.ContainsFunc(g.responses, func(response respond.SavedResponse) bool {
		return response.Model != "ref"
	})
	failed, scored, asked := 0, 0, map[int]bool{}
	for index, response := range g.responses {
		asked[g.items[index]] = true
		if response.Failure != "" {
			failed++
		} else if g.counts(response) {
			scored++
		}
	}
	if scored == 0 {
		return fmt.Errorf("%s has no response to score: they are null, as those of failed requests are",
			strings.Join(g.options.Responses, ", "))
	}
	if failed > 0 {
		g.warnf("%d of the %d rows have no response, and are in no score", failed, len(g.responses))
	}
	if total := len(g.task.Items()); len(asked) < total {
		g.warnf("the responses are to %d of the data's %d problems, and the score is over those alone",
			len(asked), total)
	}
	return nil
}

// markUnclosed finds responses that end within a thinking that their prompt opened. Only those known to be cut
// off lose their answer, since a server may have taken the thinking out of the others. Each file is judged alone.
func (g *Grading) markUnclosed(source int) {
	var replies []task.Reply
	var indices []int
	for index, response := range g.responses {
		if response.Source != source || response.Model != "" { // a run has marked its own
			continue
		}
		if response.Failure == "" && g.task.Items()[g.items[index]].Prompt.Messages != nil {
			replies, indices = append(replies, response.Reply), append(indices, index)
		}
	}
	doubtful := 0
	for _, place := range task.Unclosed(replies) {
		if reply := &g.responses[indices[place]].Reply; reply.Truncated {
			reply.Text = "<think>" + reply.Text
		} else {
			doubtful++
		}
	}
	if doubtful > 0 {
		g.warnf(`%d of the %d responses lack the tag with which most close their thinking, and are graded whole: `+
			`if they were cut off, give them "truncated": true`, doubtful, len(replies))
	}
}

// Run grades the responses.
func (g *Grading) Run(ctx context.Context, storage task.Storage) (results.Grades, error) {
	if g.task == nil {
		return g.grades, nil
	}
	var submissions []task.Submission
	var places []int
	for index, response := range g.responses {
		if response.Failure == "" {
			submissions = append(submissions, task.Submission{Item: g.items[index], Reply: response.Reply})
			places = append(places, index)
		}
	}
	g.settings.Agenda(task.Phase{Name: task.Grading})
	g.settings.Phase(task.Grading)
	found, err := task.GradeAll(ctx, g.task, submissions, g.settings.Threads, storage.Store, g.settings.Progress)
	if err != nil {
		return results.Grades{}, err
	}
	verdicts := make([]task.Verdict, len(g.responses))
	for index, place := range places {
		verdicts[place] = found[index]
	}
	g.warnOfChanges(verdicts)
	return g.document(verdicts), nil
}

// warnOfChanges catches a run's responses graded against other problems with the same ids.
func (g *Grading) warnOfChanges(verdicts []task.Verdict) {
	const rounding = 1e-6 // of a tool that saved the rows again
	changed := 0
	for index, response := range g.responses {
		if response.Failure == "" && response.Score != nil &&
			math.Abs(*response.Score-verdicts[index].Score) > rounding {
			changed++
		}
	}
	if changed > 0 {
		g.warnf("%d of the %d responses now score otherwise than in their run: check that --data is the run's",
			changed, len(g.responses))
	}
}
