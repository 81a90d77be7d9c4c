package summary

import (
	"fmt"
	"strconv"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

const (
	mostProblems = 4
	probeNote    = "one teacher-forced answer per problem; a probe is not accuracy"
)

func (p *sheet) problems(score *results.AIMEScore, f *results.Flips, problems []results.AIMEProblem) {
	if score == nil || len(problems) == 0 {
		return
	}
	p.heading("Answer probe", probeNote)
	var differing [][]string
	same := 0
	for _, problem := range problems {
		if problem.PredRef != nil && answer(problem.PredRef) == answer(problem.PredCoder) {
			same++
		}
		if ref, coder := answer(problem.PredRef), answer(problem.PredCoder); ref != coder {
			verdict := p.dim("both wrong")
			if problem.CorrectRef {
				verdict = p.alert("lost")
			} else if problem.Correct {
				verdict = "gained"
			}
			differing = append(differing, []string{
				keepEnd(problem.ID, 24), p.dim("gold ") + strconv.Itoa(problem.Gold), p.dim("ref ") + ref, p.dim("coder ") + coder, verdict,
			})
		}
	}
	row := func(label string, number int, interval *metrics.Interval, note string) []string {
		return []string{
			label, p.bold(fmt.Sprintf("%d/%d", number, len(problems))), whole(100*float64(number)/float64(len(problems))) + " %",
			p.dim(span(interval, whole)), note,
		}
	}
	var flips, cut string
	if f != nil && f.RightToWrong+f.WrongToRight > 0 {
		flips = fmt.Sprintf("%d lost, %d gained (McNemar p = %.2g)", f.RightToWrong, f.WrongToRight, f.McNemarP)
	}
	if score.Truncated > 0 {
		cut = p.alert(count(score.Truncated, "prompt") + " cut to fit --ctx")
	}
	p.table("lrrll",
		row("Ref right", score.CorrectRef, score.AccuracyRefCI, p.dim(probeContexts[score.ProbeContext])),
		row("Coder right", score.CorrectCoder, score.AccuracyCoderCI, flips),
		row("Same answer", same, score.AgreementCI, cut))
	if more := len(differing) - mostProblems; more > 1 {
		differing = append(differing[:mostProblems], []string{p.dim(fmt.Sprintf("and %d more, in result.json", more))})
	}
	for i := range differing {
		differing[i] = append([]string{""}, differing[i]...)
	}
	if len(differing) > 0 {
		differing[0][0] = "Differ on  "
		p.table("llllll", differing...)
	}
}

func answer(value *int) string {
	if value == nil {
		return "none"
	}
	return strconv.Itoa(*value)
}
