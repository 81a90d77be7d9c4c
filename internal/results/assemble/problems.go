package assemble

import (
	"fmt"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

func problems(probed []Problem) []results.AIMEProblem {
	rows := make([]results.AIMEProblem, len(probed))
	for i, problem := range probed {
		row := results.AIMEProblem{
			ID: problem.ID, Gold: problem.Gold, ProbeContext: problem.ProbeContext, Truncated: problem.Truncated,
		}
		row.PredCoder, row.Top3, row.Top3Probs = split(problem.Coder)
		row.PredRef, row.Top3Ref, row.Top3ProbsRef = split(problem.Ref)
		row.Correct, row.CorrectRef = same(row.PredCoder, &row.Gold), same(row.PredRef, &row.Gold)
		rows[i] = row
	}
	return rows
}

func split(answers []Answer) (first *int, values []int, probabilities []float64) {
	for _, answer := range answers {
		values, probabilities = append(values, answer.Value), append(probabilities, answer.Probability)
	}
	if len(values) > 0 {
		first = new(values[0])
	}
	return first, values, probabilities
}

// same says whether both answers were given and are equal.
func same(a, b *int) bool { return a != nil && b != nil && *a == *b }

func score(rows []results.AIMEProblem) (*results.AIMEScore, *results.Flips) {
	s := &results.AIMEScore{ProbeContext: rows[0].ProbeContext, Problems: len(rows)}
	flips := &results.Flips{}
	agreed := 0
	for _, row := range rows {
		if row.ProbeContext != rows[0].ProbeContext {
			s.ProbeContext = "mixed"
		}
		if row.Truncated {
			s.Truncated++
		}
		if row.Correct {
			s.CorrectCoder++
		}
		if row.CorrectRef {
			s.CorrectRef++
		}
		switch {
		case same(row.PredCoder, row.PredRef) || row.PredCoder == nil && row.PredRef == nil:
			agreed++
		case row.CorrectRef:
			flips.RightToWrong++
		case row.Correct:
			flips.WrongToRight++
		default:
			flips.WrongToWrong++
		}
	}
	percent := func(count int) float64 { return 100 * float64(count) / float64(len(rows)) }
	wilson := func(count int) *metrics.Interval {
		return metrics.Wilson(count, len(rows)).Map(func(end float64) float64 { return 100 * end })
	}
	// As in the published document: two decimals, of which a last zero is dropped.
	accuracy := func(count int) string {
		return fmt.Sprintf("%d/%d (%s%%)", count, len(rows), strings.TrimSuffix(fmt.Sprintf("%.2f", percent(count)), "0"))
	}
	s.AccuracyCoder, s.AccuracyCoderCI = accuracy(s.CorrectCoder), wilson(s.CorrectCoder)
	s.AccuracyRef, s.AccuracyRefCI = accuracy(s.CorrectRef), wilson(s.CorrectRef)
	s.Agreement, s.AgreementCI = percent(agreed), wilson(agreed)
	flips.Percent = percent(flips.RightToWrong + flips.WrongToRight)
	flips.McNemarP = metrics.McNemar(flips.RightToWrong, flips.WrongToRight)
	return s, flips
}
