package evals

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// LongBench prepares to evaluate the rows in Data; without any, the official ones from the Hub. It has no
// probe, so the models always generate.
func LongBench(ctx context.Context, settings task.Settings, options longbench.Options) (*Comparison, error) {
	settings.Mode = task.Generate
	if err := Begin(&settings); err != nil {
		return nil, err
	}
	set, err := longbench.Load(ctx, options.With(settings))
	if err != nil {
		return nil, err
	}
	return Prepare(ctx, settings, func(c *Comparison, _ task.Request) error {
		c.Work.Data = []results.DataFingerprint{task.DataOf(results.LongBench, set)}
		c.warnOfNames(results.LongBench, "tasks")
		outline := set.Summarise(slices.Repeat([]*float64{new(0.0)}, len(set.Items())))
		if !outline.Complete && len(outline.Tasks) > 1 {
			c.Work.Warnf(
				"not all of LongBench's tasks are run, so the means over tasks cannot be set beside published ones")
		}
		var names []string
		for _, own := range outline.Tasks {
			names = append(names, own.Name)
		}
		c.Record.Settings["task"], c.shapes = names, set.Shapes()
		return c.Generate(ctx, assemble.Benchmark{Name: results.LongBench, DataSource: set.Source()}, set, 1, nil)
	})
}

// report adds LongBench's own summary of both models, each score with what it is the mean of.
func report(generation *assemble.Generation, shapes []longbench.Shape) {
	var refMeans, coderMeans []*float64
	for _, attempt := range generation.Attempts {
		ref, coder := attempt.Scores()
		refMeans, coderMeans = append(refMeans, ref), append(coderMeans, coder)
	}
	ref, coder := longbench.Summarise(shapes, refMeans), longbench.Summarise(shapes, coderMeans)
	generation.Incomplete = !ref.Complete
	whole := assemble.Reported{Name: results.MeanOfEditions, Ref: ref.Overall, Coder: coder.Overall}
	mixed := len(ref.Editions) > 1
	var names []string
	for index, edition := range ref.Editions {
		names = append(names, edition.Name)
		whole.Parts = append(whole.Parts, reportEdition(generation, edition, coder.Editions[index], mixed))
	}
	generation.Edition = strings.Join(names, "+")
	if mixed {
		generation.Headlines = append(generation.Headlines, whole)
	}
	difficulty := func(labels map[string]string) string { return labels["difficulty"] }
	for index, own := range ref.Tasks {
		other := coder.Tasks[index]
		scores := assemble.Reported{Name: own.Name, Ref: own.Value, Coder: other.Value}
		generation.Tasks = append(generation.Tasks, scores)
		generation.Categories = slices.Concat(generation.Categories,
			parts(generation.Attempts, own.Name, own.Lengths, other.Lengths, band),
			parts(generation.Attempts, own.Name, own.Difficulties, other.Difficulties, difficulty))
	}
}

// reportEdition adds an edition's categories and headlines, and returns its overall one. Beside other editions, they
// are named after their own.
func reportEdition(generation *assemble.Generation, ref, coder longbench.Edition, mixed bool) assemble.Reported {
	prefix := ""
	overall := assemble.Reported{Name: "overall", Ref: ref.Overall, Coder: coder.Overall, Groups: byCategory(ref, "")}
	if mixed {
		prefix, overall.Name = ref.Name+" ", ref.Name
	}
	for index, category := range ref.Categories {
		generation.Categories = append(generation.Categories, assemble.Reported{
			Name: prefix + category.Name, Ref: category.Value, Coder: coder.Categories[index].Value,
			Groups: overall.Groups[index:][:1],
		})
	}
	generation.Headlines = append(generation.Headlines, overall)
	for _, language := range []assemble.Reported{
		{Name: prefix + "english", Ref: ref.English, Coder: coder.English, Groups: byCategory(ref, "en")},
		{Name: prefix + "chinese", Ref: ref.Chinese, Coder: coder.Chinese, Groups: byCategory(ref, "zh")},
	} {
		if language.Ref != nil {
			generation.Headlines = append(generation.Headlines, language)
		}
	}
	return overall
}

// byCategory lists an edition's tasks in a language, or in all for "".
func byCategory(edition longbench.Edition, language string) (lists [][]string) {
	category := ""
	for _, own := range edition.Tasks { // in which those of a category are neighbours
		if language != "" && own.Language != language && own.Language != "code" {
			continue
		}
		if lists == nil || own.Category != category {
			lists, category = append(lists, nil), own.Category
		}
		lists[len(lists)-1] = append(lists[len(lists)-1], own.Name)
	}
	return lists
}

// parts reports a task's scores by length or difficulty. nameOf says to which part a row belongs.
func parts(
	attempts []assemble.Attempt, group string, ref, coder []longbench.Score,
	nameOf func(labels map[string]string) string,
) (all []assemble.Reported) {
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
