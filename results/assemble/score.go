package assemble

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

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

// shown returns the samples that a problem's row is made from: those that both models answered, or if there are
// none, whatever each did.
func (a Attempt) shown() (ref, coder []Response) {
	ref, coder = a.paired()
	if len(ref) > 0 {
		return ref, coder
	}
	return answered(a.Ref), answered(a.Coder)
}

func sameExtract(a, b Response) bool { return a.Extracted == b.Extracted }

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
	return new(total(scores) / float64(len(scores)))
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
		ref, coder := attempt.shown()
		rows[i] = results.Outcome{ScoreRef: of(ref), ScoreCoder: of(coder)}
		ref, coder = attempt.paired()
		if of(ref) == nil {
			continue
		}
		same := 0
		for sample := range ref {
			// Failing alike to give an answer is no agreement.
			if ref[sample].Extracted != "" && sameExtract(ref[sample], coder[sample]) {
				same++
			}
		}
		rows[i].Delta, rows[i].Agreement = new(*of(coder)-*of(ref)), new(float64(same)/float64(len(ref)))
	}
	return rows
}

// nest describes a mean: over problems, or else over parts that weigh the same, such as a category's tasks.
type nest struct {
	problems []int
	parts    []nest
}

func flat(problems []int) nest { return nest{problems: problems} }

func everything(count int) nest {
	problems := make([]int, count)
	for i := range problems {
		problems[i] = i
	}
	return flat(problems)
}

func (n nest) count() int {
	count := len(n.problems)
	for _, part := range n.parts {
		count += part.count()
	}
	return count
}

// strata weighs the parts that have a value equally at each level, and returns all values too.
func (n nest) strata(value func(problem int) *float64) (found []metrics.Stratum, all []float64) {
	for _, problem := range n.problems {
		if known := value(problem); known != nil {
			all = append(all, *known)
		}
	}
	if len(all) > 0 {
		return []metrics.Stratum{{Values: all, Weight: 1}}, all
	}
	parts := 0
	for _, part := range n.parts {
		own, values := part.strata(value)
		found, all = append(found, own...), append(all, values...)
		parts += min(1, len(own))
	}
	for i := range found {
		found[i].Weight /= float64(parts)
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
	percent, interval := metrics.StratifiedShare(found)
	return &percent, interval, len(all)
}

// score covers only the problems on which both models were scored. A request is likelier to fail on a hard problem,
// so a score over one model's own would flatter it.
func (n nest) score(name string, rows []results.Outcome) results.Score {
	s := results.Score{Name: name, Problems: n.count()}
	ifCompared := func(i int, score *float64) *float64 {
		if rows[i].Delta == nil {
			return nil
		}
		return score
	}
	s.Coder, s.CoderCI, s.AnsweredCoder = n.share(func(i int) *float64 { return ifCompared(i, rows[i].ScoreCoder) })
	s.Ref, s.RefCI, s.AnsweredRef = n.share(func(i int) *float64 { return ifCompared(i, rows[i].ScoreRef) })
	if found, _ := n.strata(func(i int) *float64 { return rows[i].Delta }); len(found) > 0 {
		estimate := metrics.StratifiedMean(found)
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
		switch ref, coder := attempts[i].paired(); {
		case row.Delta == nil:
		case *row.Delta < 0:
			flips.RightToWrong++
		case *row.Delta > 0:
			flips.WrongToRight++
		case !slices.EqualFunc(ref, coder, sameExtract) && passed(ref) == 0:
			flips.WrongToWrong++
		}
	}
	flips.Percent = 100 * float64(flips.RightToWrong+flips.WrongToRight) / float64(compared)
	flips.McNemarP = metrics.McNemar(flips.RightToWrong, flips.WrongToRight)
	block.Task, block.Flips = task, flips
	return rows
}

// tally counts the samples that both models answered in a group, or with "" in all, and those that one got right.
func tally(attempts []Attempt, group string, of func(Attempt) []Response) (right, all int) {
	for _, attempt := range attempts {
		if group == "" || attempt.Group == group {
			attempt.Ref, attempt.Coder = attempt.paired()
			responses := of(attempt)
			right, all = right+passed(responses), all+len(responses)
		}
	}
	return right, all
}

func ofRef(a Attempt) []Response   { return a.Ref }
func ofCoder(a Attempt) []Response { return a.Coder }

// fraction reads as in the published document: two decimals, of which a last zero is dropped.
func fraction(right, all int) string {
	percent := fmt.Sprintf("%.2f", 100*float64(right)/float64(all))
	return fmt.Sprintf("%d/%d (%s%%)", right, all, strings.TrimSuffix(percent, "0"))
}

// nestOf takes the problems of each group.
func nestOf(item Reported, members map[string][]int) (n nest) {
	if len(item.Attempts) > 0 {
		return flat(item.Attempts)
	}
	for _, part := range item.Parts {
		n.parts = append(n.parts, nestOf(part, members))
	}
	for _, category := range item.Groups {
		var tasks nest
		for _, name := range category {
			tasks.parts = append(tasks.parts, flat(members[name]))
		}
		n.parts = append(n.parts, tasks)
	}
	if n.parts == nil {
		return flat(members[item.Name])
	}
	return n
}

// reported gives intervals to scores that the benchmark's own rules computed.
func reported(list []Reported, attempts []Attempt, rows []results.Outcome) (scores []results.Score, err error) {
	_, members := groups(attempts)
	for _, item := range list {
		if slices.ContainsFunc(item.Attempts, func(i int) bool { return i < 0 || i >= len(attempts) }) {
			return nil, fmt.Errorf("the score %q covers problems that there are not", item.Name)
		}
		score := nestOf(item, members).score(item.Name, rows)
		for _, pair := range [][2]*float64{{item.Ref, score.Ref}, {item.Coder, score.Coder}} {
			const rounding = 0.0501 // to one decimal
			given, computed := pair[0], pair[1]
			if given != nil && (computed == nil || !(math.Abs(*given-*computed) <= rounding)) {
				return nil, fmt.Errorf("the score %q is given as %v, which is not the mean of its problems' scores",
					item.Name, *given)
			}
		}
		score.Ref, score.Coder = cmp.Or(item.Ref, score.Ref), cmp.Or(item.Coder, score.Coder)
		if score.Problems > 0 {
			scores = append(scores, score)
		}
	}
	return scores, nil
}
