package longbench

import (
	"slices"

	data "github.com/moeval/moeval/datasets/longbench"
)

// Score is the mean of some rows or tasks.
type Score struct {
	Name  string
	Value *float64 // from 0 to 100; nil if no row was graded. A failed request is in no mean.
}

// TaskScore is one task's score.
type TaskScore struct {
	Score
	Category string // "" for v2
	Language string // "en", "zh", or "code", which counts towards both
	// Lengths has the bands "0-4k", "4-8k" and "8k+" for a task of LongBench-E, and "short", "medium" and
	// "long" for v2.
	Lengths      []Score
	Difficulties []Score // "easy" and "hard", for v2
}

// Scores is what LongBench reports. Nothing is rounded.
type Scores struct {
	Tasks    []TaskScore // in the benchmark's order
	Editions []Edition   // likewise
	// Overall is the one edition's, or the mean of several, for which the benchmark has no rule.
	Overall *float64
	// Complete is whether every task of those editions has a score. If not, the headlines cover only the tasks
	// present and cannot be set beside published ones.
	Complete bool
}

// Edition sums up one of the three benchmarks that share the name.
type Edition struct {
	Name       string // "v1", "e" or "v2"
	Tasks      []TaskScore
	Categories []Score // each the mean of its tasks; none for v2
	// The headlines are means of category means, from 0 to 100; for v2, Overall is the accuracy. One is nil
	// without a graded task in its language.
	English, Chinese, Overall *float64
}

// Summarise takes a score from 0 to 1 for each item, or nil where its request failed.
func (s *Set) Summarise(scores []*float64) Scores { return Summarise(s.Shapes(), scores) }

// Shape is what a summary needs of a row.
type Shape struct {
	Task       string `json:"Task"`
	Band       string `json:"Band"`
	Difficulty string `json:"Difficulty"`
}

// Shapes has one for each row.
func (s *Set) Shapes() (shapes []Shape) {
	for _, row := range s.rows {
		shapes = append(shapes, Shape{row.Task.Name, row.Band, row.Difficulty})
	}
	return shapes
}

// Summarise is Set.Summarise without the rows.
func Summarise(rows []Shape, scores []*float64) Scores {
	var summary Scores
	scored := map[string]bool{}
	for _, t := range data.Tasks {
		if !slices.ContainsFunc(rows, func(row Shape) bool { return row.Task == t.Name }) {
			continue
		}
		score := summariseTask(rows, t, scores)
		summary.Tasks = append(summary.Tasks, score)
		scored[t.Name] = score.Value != nil
		at := summary.find(t.Edition)
		if at < 0 {
			at = len(summary.Editions)
			summary.Editions = append(summary.Editions, Edition{Name: string(t.Edition)})
		}
		summary.Editions[at].Tasks = append(summary.Editions[at].Tasks, score)
	}
	summary.Complete = len(summary.Tasks) > 0 && !slices.ContainsFunc(data.Tasks, func(t data.Task) bool {
		return summary.find(t.Edition) >= 0 && !scored[t.Name]
	})
	var overalls []*float64
	for index := range summary.Editions {
		summary.Editions[index].addHeadlines()
		overalls = append(overalls, summary.Editions[index].Overall)
	}
	summary.Overall = mean(1, overalls)
	return summary
}

// find returns an edition's place, or -1.
func (s Scores) find(edition data.Edition) int {
	return slices.IndexFunc(s.Editions, func(e Edition) bool { return e.Name == string(edition) })
}

func (e *Edition) addHeadlines() {
	if e.Name == string(data.V2) {
		e.Overall = e.Tasks[0].Value
		return
	}
	e.Categories = categories(e.Tasks)
	e.Overall = overall(e.Categories)
	e.English, e.Chinese = headline(e.Tasks, data.English), headline(e.Tasks, data.Chinese)
}

func summariseTask(rows []Shape, t data.Task, scores []*float64) TaskScore {
	over := func(name string, counts func(Shape) bool) Score {
		var own []*float64
		for i, row := range rows {
			if row.Task == t.Name && counts(row) && i < len(scores) {
				own = append(own, scores[i])
			}
		}
		return Score{name, mean(100, own)}
	}
	whole := over(t.Name, func(Shape) bool { return true })
	summary := TaskScore{Score: whole, Category: t.Category, Language: t.Language}
	for _, band := range data.Bands(t.Edition) {
		summary.Lengths = append(summary.Lengths, over(band, func(row Shape) bool { return row.Band == band }))
	}
	if t.Edition == data.V2 {
		for _, difficulty := range data.Difficulties {
			score := over(difficulty, func(row Shape) bool { return row.Difficulty == difficulty })
			summary.Difficulties = append(summary.Difficulties, score)
		}
	}
	return summary
}

// mean is a multiple of the mean of the values that there are, and nil if there are none.
func mean(factor float64, values []*float64) *float64 {
	sum, count := 0.0, 0
	for _, value := range values {
		if value != nil {
			sum += *value
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return new(factor * sum / float64(count))
}

// overall weighs categories equally, whatever their numbers of tasks and rows.
func overall(categories []Score) *float64 {
	var values []*float64
	for _, category := range categories {
		values = append(values, category.Value)
	}
	return mean(1, values)
}

// categories takes tasks in the benchmark's order, in which those of a category are neighbours.
func categories(tasks []TaskScore) (means []Score) {
	var parts []*float64
	for i, t := range tasks {
		parts = append(parts, t.Value)
		if i+1 == len(tasks) || tasks[i+1].Category != t.Category {
			means, parts = append(means, Score{t.Category, mean(1, parts)}), nil
		}
	}
	return means
}

func headline(tasks []TaskScore, language string) *float64 {
	if !slices.ContainsFunc(tasks, func(t TaskScore) bool { return t.Language == language && t.Value != nil }) {
		return nil
	}
	foreign := func(t TaskScore) bool { return t.Language != language && t.Language != data.Code }
	tasks = slices.DeleteFunc(slices.Clone(tasks), foreign)
	return overall(categories(tasks))
}
