// Package longbench prompts and grades LongBench: v1, LongBench-E and v2.
package longbench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"strings"
	"unicode/utf8"

	data "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/hub"
)

// Options says which rows to take, and where the benchmark's other data is.
type Options struct {
	Paths []string // files, folders, the official data.zip, or "sample"; none downloads the official data
	// Tasks chooses tasks, and names the task where a file's rows and stem  do not; it may be "v1", "e" or "v2".
	Tasks          []string
	Limit          int    // rows of each task in each file; 0 is all
	Prompts, Jieba string // local folders; "" downloads when needed
	Download       func(file string, done, total int64)
	// GradeOnly leaves the items without prompts, so that no templates are needed.
	GradeOnly bool
	Memory    *budget.Budget // may be nil
}

// With adds what the settings of every evaluation give.
func (o Options) With(settings task.Settings) Options {
	o.Paths, o.Limit = task.Paths(settings.Data), settings.Limit
	o.Download, o.Memory = settings.Download, settings.Budget
	return o
}

// Set is the chosen rows with all that is needed to grade them.
type Set struct {
	grader
	rows        []*data.Row
	prompts     []data.Prompt // whole, whatever Fit has done to the items
	items       []task.Item
	source      string
	fingerprint string
	memory      *budget.Budget
}

// Load reads or downloads the rows, and the templates and segmenter that they need. The items' prompts
// are empty until Fit or LoadWhole.
func Load(ctx context.Context, options Options) (*Set, error) {
	downloader := hub.New(options.Download)
	rows, source, err := data.Read(ctx, downloader, options.Paths, options.Tasks, options.Limit, options.Memory)
	if err != nil {
		return nil, err
	}
	s := &Set{rows: rows, source: source, prompts: make([]data.Prompt, len(rows)), memory: options.Memory}
	if !options.GradeOnly {
		s.prompts, err = data.Prompts(ctx, downloader, options.Prompts, rows)
		if err != nil {
			return nil, err
		}
	}
	s.grader, err = newGrader(ctx, options, rows)
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	for i, row := range rows {
		s.items = append(s.items, newItem(row))
		length := 0
		for piece := range s.prompts[i].Pieces() {
			length += len(piece)
		}
		fmt.Fprintf(digest, "%q %q %q %q %q %q %d\n",
			row.ID, row.Task.Name, row.Answers, row.Classes, row.Band, row.Difficulty, length)
		for piece, err := range s.prompts[i].Pieces() {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			_, _ = io.WriteString(digest, piece)
		}
	}
	s.fingerprint = hex.EncodeToString(digest.Sum(nil))
	return s, nil
}

func newItem(row *data.Row) task.Item {
	item := task.Item{ID: row.ID, Group: row.Task.Name, Prompt: promptFor(row.Task, ""), MaxTokens: row.Task.MaxTokens}
	const longestShown = 200
	if gold := strings.Join(row.Answers, " | "); utf8.RuneCountInString(gold) <= longestShown {
		item.Gold = gold
	}
	item.Labels = map[string]string{
		"category": row.Task.Category, "metric": string(row.Task.Metric), "length": row.Length,
		"difficulty": row.Difficulty, "domain": row.Domain, "sub_domain": row.SubDomain,
	}
	maps.DeleteFunc(item.Labels, func(_, value string) bool { return value == "" })
	if row.Task.Edition == data.V2 {
		item.Sampling.Temperature = 0.1
	} else {
		item.Labels["language"] = row.Task.Language
	}
	if row.Task.Base() == "samsum" {
		item.Stop = []string{"\n"}
	}
	return item
}

func promptFor(t data.Task, prompt string) llm.Prompt {
	if t.Chat() {
		return llm.Prompt{Messages: []llm.Message{{Role: "user", Content: prompt}}}
	}
	return llm.Prompt{Text: prompt}
}

// Items returns the problems; an item's Group is its task.
func (s *Set) Items() []task.Item { return s.items }

// Answers returns the replies that count as right for an item.
func (s *Set) Answers(item int) []string { return s.rows[item].Answers }

// Grade scores a reply by its task's metric.
func (s *Set) Grade(_ context.Context, item int, reply task.Reply) (task.Verdict, error) {
	return s.grade(s.rows[item], reply), nil
}

// Source says where the rows came from: the paths as given, or the repository and its revision.
func (s *Set) Source() string { return s.source }

// Fingerprint identifies the rows and templates, whatever files they came from. Fit does not change it.
func (s *Set) Fingerprint() string { return s.fingerprint }
