package evals

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/internal/aime"
	"github.com/moeval/moeval/evals/internal/livecodebench"
	"github.com/moeval/moeval/evals/internal/longbench"
	"github.com/moeval/moeval/evals/internal/saved"
	"github.com/moeval/moeval/evals/internal/task"
	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/datasets/rows"
	"github.com/moeval/moeval/internal/evals/longrun"
	"github.com/moeval/moeval/results"
)

// GradeSettings say what Grade scores. Benchmark, Responses and Threads are required.
type GradeSettings struct {
	Benchmark string // results.AIME2025, results.LiveCodeBench or results.LongBench
	// Responses is a file of rows {"id", "response"}, a run's samples.jsonl, or the benchmark's own output.
	Responses string
	// Data has the problems. Without it they are the official ones, unless the responses hold their answers.
	Data      []Data
	Code      CodeOptions
	LongBench LongBenchOptions
	Threads   int

	// These may be nil, as in Settings.
	Download func(file string, done, total int64)
	Progress func(done float64, stage string)
	// Long is as in Settings.
	Long longrun.Options
}

// Grading is saved responses that have been matched with their problems.
type Grading struct {
	// Outline has the keys that the result will have. Its numbers mean nothing.
	Outline  results.Grades
	Data     []results.DataFingerprint // of the answers alone, if the responses hold them
	Warnings []string                  // Run may add to them

	settings  GradeSettings
	task      task.Task // nil for LongBench's prediction files, which are graded as they are read
	responses []saved.Response
	items     []int // of each response
	refAlone  bool  // the responses are all a run's ref's
}

// Grade prepares to score saved responses, with no model.
func Grade(ctx context.Context, settings GradeSettings) (g *Grading, err error) {
	if settings.Responses == "" || settings.Threads < 1 {
		return nil, errors.New("grading needs a file of responses, and at least one thread")
	}
	if settings.Progress == nil {
		settings.Progress = func(float64, string) {}
	}
	g = &Grading{settings: settings}
	load, known := map[string]func(context.Context, *rows.File) error{
		results.AIME2025: g.loadAIME, results.LiveCodeBench: g.loadCode, results.LongBench: g.loadLongBench,
	}[settings.Benchmark]
	if !known {
		return nil, fmt.Errorf("there is no benchmark %q: use aime2025, livecodebench or longbench", settings.Benchmark)
	}
	file, err := rows.Open(settings.Responses) // once, since it may be a pipe
	if err == nil {
		err = load(ctx, file)
	}
	if err != nil {
		return nil, err
	}
	if g.task == nil {
		return g, nil
	}
	if g.items, err = saved.Match(g.responses, g.task.Items(), settings.Benchmark == results.AIME2025); err != nil {
		return nil, err
	}
	if err := g.countResponses(); err != nil {
		return nil, err
	}
	g.markUnclosed()
	g.Outline = g.document(make([]task.Verdict, len(g.responses)))
	return g, nil
}

func (g *Grading) loadAIME(ctx context.Context, file *rows.File) (err error) {
	if g.responses, err = saved.Read(file, results.AIME2025); err != nil {
		return err
	}
	if len(g.settings.Data) == 0 {
		ids, golds, err := saved.Golds(g.responses)
		if err != nil {
			return err
		}
		var set aime.Set
		for index, id := range ids {
			set.Problems = append(set.Problems, datasets.Problem{ID: id, Answer: golds[index]})
		}
		if g.task = aime.NewTask([]aime.Set{set}, 0); ids != nil {
			g.Data = saved.Answers(ids, golds)
			return nil
		}
	}
	sets, err := readAIME(ctx, g.settings.Data, g.settings.Download)
	var record work.Work
	aime.Record(&record, sets)
	g.task, g.Data = aime.NewTask(sets, 0), record.Data
	return err
}

func (g *Grading) loadCode(ctx context.Context, file *rows.File) error {
	path := file.Name
	ids, texts, own, err := livecodebench.ReadResponses(file)
	if err == nil && !own {
		g.responses, err = saved.Read(file, results.LiveCodeBench)
	}
	if err != nil {
		return err
	}
	for index, id := range ids {
		g.responses = append(g.responses, saved.Response{
			ID: id, Reply: task.Reply{Text: texts[index]}, Blame: func(err error) error { return fmt.Errorf("%s: %w", path, err) },
		})
	}
	set, err := g.settings.Code.load(ctx, g.settings.Data, 0, g.settings.Download)
	if err == nil {
		err = g.settings.Code.prepare(ctx, set)
	}
	if err != nil {
		return err
	}
	g.task, g.Warnings = set, slices.Clone(set.Warnings())
	g.Data = []results.DataFingerprint{{Domain: results.LiveCodeBench, Source: set.Source(), Fingerprint: set.Fingerprint()}}
	return nil
}

func (g *Grading) loadLongBench(ctx context.Context, file *rows.File) (err error) {
	options := g.settings.LongBench.with(g.settings.Data, 0, g.settings.Download)
	if options.GradeOnly = true; longbench.IsPredictionFile(file) {
		return g.gradePredictions(ctx, file, options)
	}
	if g.responses, err = saved.Read(file, results.LongBench); err != nil {
		return err
	}
	set, err := longbench.Load(ctx, options)
	if err != nil {
		return err
	}
	g.task, g.Data = set, []results.DataFingerprint{{Domain: results.LongBench, Source: set.Source(), Fingerprint: set.Fingerprint()}}
	return nil
}

func (g *Grading) gradePredictions(ctx context.Context, file *rows.File, options longbench.Options) error {
	if len(options.Tasks) > 1 {
		return fmt.Errorf("%s is one task's predictions: give one --task", g.settings.Responses)
	}
	if len(options.Paths) > 0 {
		g.Warnings = append(g.Warnings, g.settings.Responses+" holds its own answers, so --data is not used")
	}
	ids, answers, verdicts, summary, err := longbench.GradePredictions(ctx, file, strings.Join(options.Tasks, ""), options)
	if err != nil {
		return err
	}
	g.Data = saved.Answers(ids, answers)
	g.Outline = results.Grades{FormatVersion: results.FormatVersion, Task: summary.Tasks[0].Name, Score: *summary.Overall}
	if len(summary.Tasks) > 1 {
		g.Outline.Task, g.Outline.Parts = results.LongBench, map[string]float64{}
		for _, own := range summary.Tasks {
			g.Outline.Parts[own.Name] = *own.Value
		}
	}
	for index, verdict := range verdicts {
		g.Outline.Samples = append(g.Outline.Samples, graded(ids[index], verdict))
	}
	return nil
}

// countResponses warns of what is in no score.
func (g *Grading) countResponses() error {
	g.refAlone = !slices.ContainsFunc(g.responses, func(response saved.Response) bool { return response.Model != "ref" })
	failed, scored, asked := 0, 0, map[int]bool{}
	for index, response := range g.responses {
		if asked[g.items[index]] = true; response.Failure != "" {
			failed++
		} else if g.counts(response) {
			scored++
		}
	}
	if scored == 0 {
		return fmt.Errorf("%s has no response to score: they are null, as those of failed requests are", g.settings.Responses)
	}
	if failed > 0 {
		g.Warnings = append(g.Warnings, fmt.Sprintf("%d of the %d rows have no response, and are in no score", failed, len(g.responses)))
	}
	if total := len(g.task.Items()); len(asked) < total {
		g.Warnings = append(g.Warnings, fmt.Sprintf("the responses are to %d of the data's %d problems, and the score is over those alone", len(asked), total))
	}
	return nil
}

// markUnclosed finds responses that end within a thinking that their prompt opened. Only those known to be cut
// off lose their answer, since a server may have taken the thinking out of the others.
func (g *Grading) markUnclosed() {
	var replies []task.Reply
	var indices []int
	for index, response := range g.responses {
		// A run has marked its own.
		if response.Model == "" && response.Failure == "" && g.task.Items()[g.items[index]].Prompt.Messages != nil {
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
		g.Warnings = append(g.Warnings, fmt.Sprintf(
			`%d of the %d responses lack the tag with which most close their thinking, and are graded whole: if they were cut off, give them "truncated": true`,
			doubtful, len(replies)))
	}
}

// Run grades the responses.
func (g *Grading) Run(ctx context.Context) (results.Grades, error) {
	if g.task == nil {
		return g.Outline, nil
	}
	var submissions []task.Submission
	var places []int
	for index, response := range g.responses {
		if response.Failure == "" {
			submissions, places = append(submissions, task.Submission{Item: g.items[index], Reply: response.Reply}), append(places, index)
		}
	}
	found, err := task.GradeAll(ctx, g.task, submissions, g.settings.Threads, g.settings.Long.Store, g.settings.Progress)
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
		if response.Failure == "" && response.Score != nil && math.Abs(*response.Score-verdicts[index].Score) > rounding {
			changed++
		}
	}
	if changed > 0 {
		g.Warnings = append(g.Warnings, fmt.Sprintf("%d of the %d responses now score otherwise than in their run: check that --data is the run's",
			changed, len(g.responses)))
	}
}
