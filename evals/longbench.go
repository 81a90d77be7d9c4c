package evals

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/moeval/moeval/evals/internal/longbench"
	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/results/assemble"
	"github.com/moeval/moeval/results"
)

// LongBenchOptions choose LongBench's tasks, and say where its other data are.
type LongBenchOptions struct {
	Tasks []string // names of tasks, or "v1", "e" or "v2"
	// Prompts is a folder of the official templates, and Jieba that of jieba's dictionary. Each is
	// downloaded if it is needed and "".
	Prompts, Jieba string
}

func (o LongBenchOptions) with(data []Data, limit int, download func(string, int64, int64)) longbench.Options {
	return longbench.Options{Paths: paths(data), Tasks: o.Tasks, Limit: limit, Prompts: o.Prompts, Jieba: o.Jieba, Download: download}
}

// LongBench prepares to evaluate the rows in Data; without any, the official ones from the Hub. It has no
// probe, so the models always generate.
func LongBench(ctx context.Context, settings Settings, options LongBenchOptions) (*Comparison, error) {
	settings.Generation = cmp.Or(settings.Generation, &Generation{})
	if err := settings.check(); err != nil {
		return nil, err
	}
	set, err := longbench.Load(ctx, options.with(settings.Data, settings.Limit, settings.Download))
	if err != nil {
		return nil, err
	}
	return prepare(ctx, settings, func(c *Comparison, _ work.Request) error {
		c.work.Data = []results.DataFingerprint{{Domain: results.LongBench, Source: set.Source(), Fingerprint: set.Fingerprint()}}
		c.warnOfNames(results.LongBench, "tasks")
		outline := set.Summarise(slices.Repeat([]*float64{new(0.0)}, len(set.Items())))
		if !outline.Complete && len(outline.Tasks) > 1 {
			c.work.Warnf("not all of LongBench's tasks are run, so the means over tasks cannot be set beside published ones")
		}
		var names []string
		for _, own := range outline.Tasks {
			names = append(names, own.Name)
		}
		c.resolved["task"], c.shapes = names, set.Shapes()
		return c.generate(ctx, assemble.Benchmark{Name: results.LongBench, DataSource: set.Source()}, set, 1, nil)
	})
}

// report adds LongBench's own summary of both models, each score with what it is the mean of.
func report(generation *assemble.Generation, shapes []longbench.Shape) {
	var refMeans, coderMeans []*float64
	for _, attempt := range generation.Attempts {
		refMeans, coderMeans = append(refMeans, meanScore(attempt.Ref)), append(coderMeans, meanScore(attempt.Coder))
	}
	ref, coder := longbench.Summarise(shapes, refMeans), longbench.Summarise(shapes, coderMeans)
	generation.Edition, generation.Incomplete = ref.Edition, !ref.Complete || !coder.Complete
	for index, own := range ref.Tasks {
		generation.Tasks = append(generation.Tasks, assemble.Reported{Name: own.Name, Ref: own.Value, Coder: coder.Tasks[index].Value})
	}
	// groups lists the edition's tasks in a language, or in all for "", by category.
	groups := func(language string) (lists [][]string) {
		for _, category := range ref.Categories {
			var names []string
			for _, own := range ref.Tasks {
				if own.Category == category.Name && editionOf(own) == ref.Edition && (language == "" || own.Language == language || own.Language == "code") {
					names = append(names, own.Name)
				}
			}
			if names != nil {
				lists = append(lists, names)
			}
		}
		return lists
	}
	for index, category := range ref.Categories {
		generation.Categories = append(generation.Categories, assemble.Reported{
			Name: category.Name, Ref: category.Value, Coder: coder.Categories[index].Value, Groups: groups("")[index:][:1],
		})
	}
	for index, own := range ref.Tasks {
		generation.Categories = append(generation.Categories, slices.Concat(
			parts(generation.Attempts, own.Name, own.Lengths, coder.Tasks[index].Lengths, band),
			parts(generation.Attempts, own.Name, own.Difficulties, coder.Tasks[index].Difficulties, func(labels map[string]string) string { return labels["difficulty"] }),
		)...)
	}
	for _, headline := range []assemble.Reported{
		{Name: "overall", Ref: ref.Overall, Coder: coder.Overall, Groups: groups("")},
		{Name: "english", Ref: ref.English, Coder: coder.English, Groups: groups("en")},
		{Name: "chinese", Ref: ref.Chinese, Coder: coder.Chinese, Groups: groups("zh")},
	} {
		if ref.Edition == "v2" {
			headline.Groups = [][]string{{ref.Tasks[0].Name}}
		}
		if headline.Ref != nil || headline.Coder != nil {
			generation.Headlines = append(generation.Headlines, headline)
		}
	}
}

// parts reports a task's scores by length or difficulty. nameOf says to which part a row belongs.
func parts(attempts []assemble.Attempt, group string, ref, coder []longbench.Score, nameOf func(labels map[string]string) string) (all []assemble.Reported) {
	for index, own := range ref {
		part := assemble.Reported{Name: group + " " + own.Name, Ref: own.Value, Coder: coder[index].Value}
		for at, attempt := range attempts {
			if attempt.Group == group && nameOf(attempt.Labels) == own.Name {
				part.Attempts = append(part.Attempts, at)
			}
		}
		if part.Attempts != nil {
			all = append(all, part)
		}
	}
	return all
}

// band names a row's range of lengths. LongBench-E's rows give a number, and v2's the name itself.
func band(labels map[string]string) string {
	switch length, err := strconv.ParseFloat(labels["length"], 64); {
	case err != nil:
		return labels["length"]
	case length < 4000:
		return "0-4k"
	case length < 8000:
		return "4-8k"
	}
	return "8k+"
}

func editionOf(score longbench.TaskScore) string {
	switch {
	case score.Difficulties != nil:
		return "v2"
	case score.Lengths != nil:
		return "e"
	}
	return "v1"
}

// meanScore is nil if every request failed.
func meanScore(responses []assemble.Response) *float64 {
	sum, count := 0.0, 0
	for _, response := range responses {
		if response.Error == "" {
			sum, count = sum+response.Score, count+1
		}
	}
	if count == 0 {
		return nil
	}
	return new(sum / float64(count))
}
