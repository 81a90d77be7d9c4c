// Package longbench prompts and grades LongBench: v1, LongBench-E and v2.
package longbench

import (
	"context"
	"errors"

	"github.com/moeval/moeval/evals/internal/task"
	"github.com/moeval/moeval/internal/engine/lineup"
)

// Options says which rows to take, and where the benchmark's other data is.
type Options struct {
	Paths          []string // files, folders, the official data.zip, or "sample"; none downloads the official data
	Tasks          []string // chooses tasks, and names the task where a file's rows and stem do not; may be "v2"
	Limit          int      // rows of each task; 0 is all
	Prompts, Jieba string   // local folders; "" downloads when needed
	Download       func(file string, done, total int64)
	// GradeOnly leaves the items without prompts, so that no templates are needed.
	GradeOnly bool
}

// Set is the chosen rows with all that is needed to grade them.
type Set struct{}

var errUnfinished = errors.New("LongBench is not available yet")

// Load reads or downloads the rows, and the templates and segmenter that they need.
func Load(context.Context, Options) (*Set, error) { return nil, errUnfinished }

// Items returns the problems; an item's Group is its task.
func (s *Set) Items() []task.Item { return nil }

// Grade scores a reply by its task's metric.
func (s *Set) Grade(context.Context, int, task.Reply) (task.Verdict, error) {
	return task.Verdict{}, errUnfinished
}

// Source says where the rows came from.
func (s *Set) Source() string { return "" }

// Fingerprint identifies the rows and templates.
func (s *Set) Fingerprint() string { return "" }

// Fit cuts the middle out of each prompt of more than limit tokens. Call Items again afterwards.
func (s *Set) Fit(lineup.Tokenizer, int) (truncated []bool, err error) { return nil, errUnfinished }

// Summarise takes a score from 0 to 1 for each item, or nil where its request failed.
func (s *Set) Summarise([]*float64) Scores { return Scores{} }

// GradePredictions grades one of the benchmark's own prediction files.
func GradePredictions(_ context.Context, _, _ string, _ Options) (ids []string, verdicts []task.Verdict, name string, err error) {
	return nil, nil, "", errUnfinished
}

// IsPredictionFile reports whether a file has predictions together with their answers.
func IsPredictionFile(string) bool { return false }
