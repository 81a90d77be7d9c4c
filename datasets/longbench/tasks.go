// Package longbench reads and downloads the data of LongBench: its rows, prediction files and prompt
// templates, and the word lists that its Chinese scores need.
package longbench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Edition is one of the three benchmarks that share the name.
type Edition string

// The editions. E is LongBench-E, which has 13 of v1's tasks with rows spread evenly over lengths.
const (
	V1 Edition = "v1"
	E  Edition = "e"
	V2 Edition = "v2"
)

// Metric names the way in which a task is scored.
type Metric string

// The metrics.
const (
	F1             Metric = "F1"
	Rouge          Metric = "ROUGE-L"
	Classification Metric = "classification"
	Count          Metric = "count"
	Retrieval      Metric = "retrieval"
	Similarity     Metric = "Levenshtein similarity"
	Choice         Metric = "accuracy"
)

// The languages of tasks. Code counts towards the headlines of both the others.
const (
	English = "en"
	Chinese = "zh"
	Code    = "code"
)

// Task is one task and its protocol.
type Task struct {
	Name      string // as in the official files, with any "_e"
	Edition   Edition
	Category  string // "" for v2
	Language  string
	Metric    Metric
	MaxTokens int
}

const fewShot = "few-shot"

// Base is the name under which a task's template is kept.
func (t Task) Base() string { return strings.TrimSuffix(t.Name, "_e") }

// Chat reports whether prompts go through the model's chat template.
func (t Task) Chat() bool { return t.Category != fewShot && t.Language != Code }

// FirstLineOnly reports whether a reply's later lines are ignored.
func (t Task) FirstLineOnly() bool { return t.Category == fewShot }

// Tasks lists every task: those of v1, of LongBench-E, and v2.
var Tasks = func() []Task {
	const single, multiple = "single-document QA", "multi-document QA"
	const summary, synthetic, code = "summarisation", "synthetic", "code"
	tasks := []Task{
		{"narrativeqa", V1, single, English, F1, 128},
		{"qasper", V1, single, English, F1, 128},
		{"multifieldqa_en", V1, single, English, F1, 64},
		{"multifieldqa_zh", V1, single, Chinese, F1, 64},
		{"hotpotqa", V1, multiple, English, F1, 32},
		{"2wikimqa", V1, multiple, English, F1, 32},
		{"musique", V1, multiple, English, F1, 32},
		{"dureader", V1, multiple, Chinese, Rouge, 128},
		{"gov_report", V1, summary, English, Rouge, 512},
		{"qmsum", V1, summary, English, Rouge, 512},
		{"multi_news", V1, summary, English, Rouge, 512},
		{"vcsum", V1, summary, Chinese, Rouge, 512},
		{"trec", V1, fewShot, English, Classification, 64},
		{"triviaqa", V1, fewShot, English, F1, 32},
		{"samsum", V1, fewShot, English, Rouge, 128},
		{"lsht", V1, fewShot, Chinese, Classification, 64},
		{"passage_count", V1, synthetic, English, Count, 32},
		{"passage_retrieval_en", V1, synthetic, English, Retrieval, 32},
		{"passage_retrieval_zh", V1, synthetic, Chinese, Retrieval, 32},
		{"lcc", V1, code, Code, Similarity, 64},
		{"repobench-p", V1, code, Code, Similarity, 64},
	}
	for _, task := range tasks {
		if task.Language != Chinese && !slices.Contains([]string{"narrativeqa", "musique", "qmsum"}, task.Name) {
			task.Name, task.Edition = task.Name+"_e", E
			tasks = append(tasks, task)
		}
	}
	return append(tasks, Task{string(V2), V2, "", English, Choice, 128})
}()

// spelling makes names comparable: case, hyphens against underscores and a leading "longbench_" do not count.
func spelling(name string) string {
	return strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_"), "longbench_")
}

func named(name string) (Task, bool) {
	wanted := spelling(name)
	for _, task := range Tasks {
		if spelling(task.Name) == wanted {
			return task, true
		}
	}
	return Task{}, false
}

// namedByFile is the task that a file's name has before its first dot.
func namedByFile(path string) (Task, bool) {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return named(stem)
}

func unknownTask(name string) error {
	var names []string
	for _, task := range Tasks {
		if task.Edition == V1 {
			names = append(names, task.Name)
		}
	}
	return fmt.Errorf("LongBench has no task %q\nIts tasks are %s, most of them also with _e, and v2",
		name, strings.Join(names, ", "))
}

// choice is the tasks that were asked for.
type choice struct {
	tasks    []Task // none is no choice
	required []Task // those named one by one, which must have rows
}

// choose resolves names of tasks and of whole editions.
func choose(names []string) (choice, error) {
	var c choice
	for _, name := range names {
		before := len(c.tasks)
		if task, found := named(name); found {
			if !slices.Contains(c.required, task) {
				c.tasks = append(c.tasks, task)
				c.required = append(c.required, task)
			}
			continue
		}
		for _, task := range Tasks {
			if string(task.Edition) == spelling(name) {
				c.tasks = append(c.tasks, task)
			}
		}
		if len(c.tasks) == before {
			return choice{}, unknownTask(name)
		}
	}
	return c, nil
}

func (c choice) allows(task Task) bool { return len(c.tasks) == 0 || slices.Contains(c.tasks, task) }

func (c choice) names(edition Edition) bool {
	return slices.ContainsFunc(c.tasks, func(task Task) bool { return task.Edition == edition })
}
