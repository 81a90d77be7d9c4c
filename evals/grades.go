package evals

import (
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

type mean struct {
	sum   float64
	count int
}

func (m *mean) add(score float64) { m.sum, m.count = m.sum+score, m.count+1 }

func (m *mean) percent() float64 { return 100 * m.sum / float64(m.count) }

func graded(id string, verdict task.Verdict) results.Grade {
	grade := results.Grade{ID: id, Score: &verdict.Score, Reason: verdict.Reason}
	if verdict.Extracted != "" {
		grade.Extracted = &verdict.Extracted
	}
	return grade
}

// counts reports whether a response is in the overall score, which for a run's samples is the coder's.
func (g *Grading) counts(response respond.SavedResponse) bool {
	return response.Model != "ref" || g.refAlone
}

func (g *Grading) document(verdicts []task.Verdict) results.Grades {
	document := results.Grades{
		FormatVersion: results.FormatVersion, Task: g.options.Benchmark, Parts: map[string]float64{},
	}
	for index, response := range g.responses {
		grade := graded(response.ID, verdicts[index])
		if response.Failure != "" {
			grade = results.Grade{ID: response.ID, Reason: "request failed: " + response.Failure}
		}
		grade.Model = response.Model
		document.Samples = append(document.Samples, grade)
	}
	for _, model := range []string{"ref", "coder"} {
		isOwn := func(response respond.SavedResponse) bool { return response.Model == model }
		if scores := g.tally(verdicts, isOwn); scores.all.count > 0 {
			document.Parts[model] = g.overall(scores)
		}
	}

	scores := g.tally(verdicts, g.counts)
	document.Score = g.overall(scores)
	addEditions(document.Parts, g.summary(scores))
	for name, group := range scores.groups {
		if len(scores.groups) > 1 {
			document.Parts[name] = group.percent()
		} else if g.options.Benchmark == results.LongBench {
			document.Task = name
		}
	}
	var problems mean
	sizes := map[int]bool{}
	for _, problem := range scores.problems {
		if problem.count > 0 {
			problems.add(problem.percent() / 100)
			sizes[problem.count] = true
		}
	}
	if len(sizes) > 1 { // else it is the score
		document.Parts["mean_of_problems"] = problems.percent()
	}
	return document
}

// tallied is some responses' scores, together and by group and problem.
type tallied struct {
	all      mean
	groups   map[string]*mean
	problems []mean
}

// unmatched marks those of a run's responses to which the other model has none, so that both scores cover the same
// samples. It marks nothing unless the models have some in common.
func (g *Grading) unmatched() map[int]bool {
	type sample struct {
		item, number int
		model        string
	}
	samples, answered, counts := map[int]sample{}, map[sample]bool{}, map[sample]int{}
	for index, response := range g.responses {
		first := sample{item: g.items[index], model: response.Model}
		own := sample{first.item, counts[first], first.model}
		counts[first]++
		if response.Failure == "" && (own.model == "ref" || own.model == "coder") {
			samples[index], answered[own] = own, true
		}
	}
	unmatched := map[int]bool{}
	for index, own := range samples {
		if !answered[sample{own.item, own.number, "ref"}] || !answered[sample{own.item, own.number, "coder"}] {
			unmatched[index] = true
		}
	}
	if len(unmatched) == len(samples) {
		return nil
	}
	return unmatched
}

func (g *Grading) tally(verdicts []task.Verdict, chosen func(respond.SavedResponse) bool) tallied {
	items := g.task.Items()
	scores := tallied{groups: map[string]*mean{}, problems: make([]mean, len(items))}
	unmatched := g.unmatched()
	for index, response := range g.responses {
		if response.Failure != "" || unmatched[index] || !chosen(response) {
			continue
		}
		group := items[g.items[index]].Group
		if scores.groups[group] == nil {
			scores.groups[group] = &mean{}
		}
		for _, m := range []*mean{&scores.all, scores.groups[group], &scores.problems[g.items[index]]} {
			m.add(verdicts[index].Score)
		}
	}
	return scores
}

// summary is empty unless the responses are to several of LongBench's tasks.
func (g *Grading) summary(scores tallied) longbench.Scores {
	set, isLongBench := g.task.(*longbench.Set)
	if !isLongBench || len(scores.groups) < 2 {
		return longbench.Scores{}
	}
	means := make([]*float64, len(scores.problems))
	for index, problem := range scores.problems {
		if problem.count > 0 {
			means[index] = new(problem.percent() / 100)
		}
	}
	return set.Summarise(means)
}

// addEditions gives each of several LongBench editions a part under its name.
func addEditions(parts map[string]float64, summary longbench.Scores) {
	for _, edition := range summary.Editions {
		if len(summary.Editions) > 1 && edition.Overall != nil {
			parts[edition.Name] = *edition.Overall
		}
	}
}

// overall is the mean over responses. Several LongBench tasks are averaged by that benchmark's own rule.
func (g *Grading) overall(scores tallied) float64 {
	if overall := g.summary(scores).Overall; overall != nil {
		return *overall
	}
	return scores.all.percent()
}
