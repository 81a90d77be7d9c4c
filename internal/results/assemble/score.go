package assemble

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/metrics/strata"
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

func answered(responses []Response) []Response {
	return slices.DeleteFunc(slices.Clone(responses), func(r Response) bool { return r.Error != "" })
}

// paired keeps the samples that both models answered.
func (a Attempt) paired() (ref, coder []Response) {
	for i := range a.Ref {
		if a.Ref[i].Error == "" && a.Coder[i].Error == "" {
			ref, coder = append(ref, a.Ref[i]), append(coder, a.Coder[i])
		}
	}
	return ref, coder
}

// measure scores one model's answered samples of a problem, from 0 to 1. It is nil if they are too few.
type measure func([]Response) *float64

func average(responses []Response) *float64 {
	if len(responses) == 0 {
		return nil
	}
	// In sorted order, the same scores on different samples give the same bits, and so no false flip.
	scores := make([]float64, len(responses))
	for i, response := range responses {
		scores[i] = response.Score
	}
	slices.Sort(scores)
	sum := 0.0
	for _, score := range scores {
		sum += score
	}
	return new(sum / float64(len(scores)))
}

func passed(responses []Response) (count int) {
	for _, response := range responses {
		if response.Score == 1 {
			count++
		}
	}
	return count
}

func passAt(k int) measure {
	return func(responses []Response) *float64 {
		if len(responses) < k {
			return nil
		}
		return new(metrics.PassAtK(len(responses), passed(responses), k))
	}
}

func outcomes(attempts []Attempt, of measure) []results.Outcome {
	rows := make([]results.Outcome, len(attempts))
	for i, attempt := range attempts {
		rows[i] = results.Outcome{ScoreRef: of(answered(attempt.Ref)), ScoreCoder: of(answered(attempt.Coder))}
		ref, coder := attempt.paired()
		if of(ref) == nil {
			continue
		}
		same := 0
		for sample := range ref {
			if ref[sample].Extracted == coder[sample].Extracted {
				same++
			}
		}
		rows[i].Delta, rows[i].Agreement = new(*of(coder)-*of(ref)), new(float64(same)/float64(len(ref)))
	}
	return rows
}

// nest describes a mean of means of means of problems: [category][task][problem].
type nest [][][]int

func flat(problems []int) nest { return nest{{problems}} }

func everything(count int) nest {
	problems := make([]int, count)
	for i := range problems {
		problems[i] = i
	}
	return flat(problems)
}

// strata weighs the tasks and categories that have a value equally at each level, and returns all values too.
func (n nest) strata(value func(problem int) *float64) (found []strata.Stratum, all []float64) {
	categories := 0
	for _, category := range n {
		first := len(found)
		for _, task := range category {
			var values []float64
			for _, problem := range task {
				if known := value(problem); known != nil {
					values = append(values, *known)
				}
			}
			if len(values) > 0 {
				found, all = append(found, strata.Stratum{Values: values}), append(all, values...)
			}
		}
		for i := first; i < len(found); i++ {
			found[i].Weight = 1 / float64(len(found)-first)
		}
		categories += min(1, len(found)-first)
	}
	for i := range found {
		found[i].Weight /= float64(categories)
	}
	return found, all
}

func inPercent(share float64) float64 { return 100 * share }

// share estimates, in per cent, the mean of values from 0 to 1.
func (n nest) share(value func(problem int) *float64) (mean *float64, interval *metrics.Interval, problems int) {
	found, all := n.strata(value)
	if len(all) == 0 {
		return nil, nil, 0
	}
	percent, interval := strata.Share(found)
	return &percent, interval, len(all)
}

func (n nest) score(name string, rows []results.Outcome) results.Score {
	s := results.Score{Name: name}
	for _, task := range slices.Concat(n...) {
		s.Problems += len(task)
	}
	s.Coder, s.CoderCI, s.AnsweredCoder = n.share(func(i int) *float64 { return rows[i].ScoreCoder })
	s.Ref, s.RefCI, s.AnsweredRef = n.share(func(i int) *float64 { return rows[i].ScoreRef })
	if found, _ := n.strata(func(i int) *float64 { return rows[i].Delta }); len(found) > 0 {
		estimate := strata.Mean(found)
		s.Delta, s.DeltaCI = new(inPercent(estimate.Value)), estimate.CI.Clamp(-1, 1).Map(inPercent)
	}
	return s
}

// groups lists the problems of each named group, and the names in order of first appearance.
func groups(attempts []Attempt) (names []string, members map[string][]int) {
	members = map[string][]int{}
	for i, attempt := range attempts {
		if members[attempt.Group] == nil && attempt.Group != "" {
			names = append(names, attempt.Group)
		}
		members[attempt.Group] = append(members[attempt.Group], i)
	}
	return names, members
}

// addTask adds what every benchmark has in either mode, and returns each problem's outcome.
func addTask(block *results.Block, attempts []Attempt) []results.Outcome {
	rows, all := outcomes(attempts, average), everything(len(attempts))
	task, flips := &results.Task{Score: all.score("", rows)}, &results.Flips{}
	agreement, interval, compared := all.share(func(i int) *float64 { return rows[i].Agreement })
	task.Agreement, task.AgreementCI = *agreement, interval // checkGeneration saw to one answered pair
	names, members := groups(attempts)
	for _, name := range names {
		task.Groups = append(task.Groups, flat(members[name]).score(name, rows))
	}
	for i, row := range rows {
		if attempts[i].Truncated {
			task.CutPrompts++
		}
		switch ref, _ := attempts[i].paired(); {
		case row.Delta == nil:
		case *row.Delta < 0:
			flips.RightToWrong++
		case *row.Delta > 0:
			flips.WrongToRight++
		case *row.Agreement < 1 && passed(ref) == 0:
			flips.WrongToWrong++
		}
	}
	flips.Percent = 100 * float64(flips.RightToWrong+flips.WrongToRight) / float64(compared)
	flips.McNemarP = metrics.McNemar(flips.RightToWrong, flips.WrongToRight)
	block.Task, block.Flips = task, flips
	return rows
}

// tally counts one model's right and answered samples in a group, or with "" in all.
func tally(attempts []Attempt, group string, of func(Attempt) []Response) (right, all int) {
	for _, attempt := range attempts {
		if group == "" || attempt.Group == group {
			responses := answered(of(attempt))
			right, all = right+passed(responses), all+len(responses)
		}
	}
	return right, all
}

func ofRef(a Attempt) []Response   { return a.Ref }
func ofCoder(a Attempt) []Response { return a.Coder }

// fraction reads as in the published document: two decimals, of which a last zero is dropped.
func fraction(right, all int) string {
	return fmt.Sprintf("%d/%d (%s%%)", right, all, strings.TrimSuffix(fmt.Sprintf("%.2f", 100*float64(right)/float64(all)), "0"))
}

// reported gives intervals to scores that the benchmark's own rules computed.
func reported(list []Reported, attempts []Attempt, rows []results.Outcome) (scores []results.Score, err error) {
	_, members := groups(attempts)
	for _, item := range list {
		n, names := nest{}, item.Groups
		switch {
		case slices.ContainsFunc(item.Attempts, func(i int) bool { return i < 0 || i >= len(attempts) }):
			return nil, fmt.Errorf("the score %q covers problems that there are not", item.Name)
		case len(item.Attempts) > 0:
			n, names = flat(item.Attempts), nil
		case len(names) == 0:
			names = [][]string{{item.Name}}
		}
		for _, category := range names {
			var tasks [][]int
			for _, name := range category {
				tasks = append(tasks, members[name])
			}
			n = append(n, tasks)
		}
		score := n.score(item.Name, rows)
		for _, pair := range [][2]*float64{{item.Ref, score.Ref}, {item.Coder, score.Coder}} {
			const rounding = 0.0501 // to one decimal
			if given, computed := pair[0], pair[1]; given != nil && (computed == nil || !(math.Abs(*given-*computed) <= rounding)) {
				return nil, fmt.Errorf("the score %q is given as %v, which is not the mean of its problems' scores", item.Name, *given)
			}
		}
		score.Ref, score.Coder = cmp.Or(item.Ref, score.Ref), cmp.Or(item.Coder, score.Coder)
		if score.Problems > 0 {
			scores = append(scores, score)
		}
	}
	return scores, nil
}
