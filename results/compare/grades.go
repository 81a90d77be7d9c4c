package compare

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// grading is one result of the command grade.
type grading struct {
	entry    Graded
	task     string
	data     []results.DataFingerprint // none if they are unknown
	problems []problem                 // by id
}

func (in *Inputs) addGrades(value json.RawMessage, source string, record *results.Run) error {
	var grades results.Grades
	if err := decode(value, &grades); err != nil {
		return err
	}
	g := &grading{task: grades.Task, entry: Graded{Name: ShortName(source), Source: source, Score: grades.Score}}
	g.entry.Caveats = caveatsOf(keysOf(value), record, "")
	if record != nil {
		g.data = record.Fingerprints.Data
	}
	// The score of a run's samples is the coder's.
	if slices.ContainsFunc(grades.Samples, func(grade results.Grade) bool { return grade.Model != "ref" }) {
		grades.Samples = slices.DeleteFunc(grades.Samples,
			func(grade results.Grade) bool { return grade.Model == "ref" })
	}
	// In the order of their scores, equal samples give equal sums.
	slices.SortStableFunc(grades.Samples, func(a, b results.Grade) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(*cmp.Or(a.Score, new(0.0)), *cmp.Or(b.Score, new(0.0))))
	})
	var own metrics.Cluster
	for i, grade := range grades.Samples {
		if i == 0 || grade.ID != grades.Samples[i-1].ID {
			g.problems = append(g.problems, problem{Problem: results.Problem{ID: grade.ID}})
			own = metrics.Cluster{}
		}
		if grade.Score == nil {
			g.entry.Failed++
			continue
		}
		own.Sum += *grade.Score
		own.Count++
		if own.Count == 1 {
			g.entry.Problems++
		}
		g.problems[len(g.problems)-1].coder = new(own.Sum / float64(own.Count))
	}
	if g.entry.Problems == 0 || keysOf(value).number("score") == nil {
		return errors.New("holds no graded response")
	}
	g.entry.ScoreCI = g.interval()
	in.grades = append(in.grades, g)
	return nil
}

// interval is nil unless the score is the plain mean of the problems'.
func (g *grading) interval() *metrics.Interval {
	if weighting(byProblem).miss(&g.entry.Score, g.problems) > rounding {
		return nil
	}
	_, interval := metrics.StratifiedShare(weighting(byProblem).scores(g.problems))
	return interval
}

// byAnswers is true if the fingerprint is of the answers alone, and so says nothing against one of whole problems.
func (g *grading) byAnswers() bool {
	return len(g.data) > 0 && g.data[0].Domain == results.FigureOwnAnswers
}

func (g *grading) mismatch(earlier *grading) string {
	switch {
	case g.task != earlier.task:
		return "another task (" + g.task + ", not " + earlier.task + ")"
	case g.byAnswers() == earlier.byAnswers() && otherData(g.data, earlier.data):
		return "other data"
	case !slices.EqualFunc(g.problems, earlier.problems, func(a, b problem) bool { return a.ID == b.ID }):
		return "responses to other problems"
	}
	return ""
}

func (in *Inputs) gradeGroups() (groups []Grades) {
	distinct(len(in.grades), func(i int) (*string, string) {
		return &in.grades[i].entry.Name, in.grades[i].entry.Source
	})
	sets := partition(in.grades, func(g, member *grading) bool { return g.mismatch(member) == "" })
	for index, set := range sets {
		group := Grades{Title: "grades of " + set[0].task, Task: set[0].task}
		if index > 0 {
			// The first set of the same task, else the first of all.
			sameTask := func(other []*grading) bool { return other[0].task == set[0].task }
			rivals := sets[max(0, slices.IndexFunc(sets[:index], sameTask))]
			at := slices.IndexFunc(rivals, func(rival *grading) bool { return set[0].mismatch(rival) != "" })
			group.Apart = []string{set[0].mismatch(rivals[at])}
			in.warnf("%s cannot be ranked with %s: %s", set[0].entry.Name, rivals[at].entry.Name, group.Apart[0])
		}
		in.rankGrades(&group, slices.Clone(set))
		groups = append(groups, group)
	}
	return groups
}

func (in *Inputs) rankGrades(group *Grades, set []*grading) {
	ranked := in.levelGrades(group.Title, set) && len(set) > 1
	slices.SortStableFunc(set, func(a, b *grading) int { return cmp.Compare(b.entry.Score, a.entry.Score) })
	for i, first := range set {
		entry := first.entry
		if entry.Failed > 0 {
			in.warnf("%s: %s of %s FAILED", group.Title, page.Count(entry.Failed, "request"), entry.Name)
		}
		if ranked {
			ties := func(other *grading) bool { return other.entry.Score == entry.Score }
			entry.Rank = new(1 + slices.IndexFunc(set, ties))
			if first.data == nil || first.byAnswers() != set[0].byAnswers() {
				in.warnf("%s: some results have no fingerprint of their data, "+
					"so problems are matched by their ids alone", group.Title)
			}
			if entry.ScoreCI == nil && entry.Problems > 1 {
				in.warnf("%s: %s", group.Title, otherWeights)
			}
		}
		group.Entries = append(group.Entries, entry)
		for j, second := range set[i+1:] {
			if pair, found := weighting(byProblem).pair(first.problems, second.problems); found {
				pair.First, pair.Second, pair.Neighbours = entry.Name, second.entry.Name, j == 0
				group.Pairs = append(group.Pairs, pair)
			}
		}
	}
	judge(group.Pairs)
}
