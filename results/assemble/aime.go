package assemble

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/results"
)

// aime returns the problems both as lists of answers and as responses, whichever of the two the mode gives.
func aime(benchmark Benchmark) (problems []Problem, attempts []Attempt, err error) {
	for _, problem := range benchmark.Problems {
		response := func(answers []Answer) []Response {
			if len(answers) == 0 {
				return []Response{{}}
			}
			best := answers[0].Value
			return []Response{{Extracted: strconv.Itoa(best), Score: oneIf(best == problem.Gold)}}
		}
		ref, coder := response(problem.Ref), response(problem.Coder)
		attempts = append(attempts, Attempt{Truncated: problem.Truncated, Ref: ref, Coder: coder})
	}
	if benchmark.Generation == nil {
		return benchmark.Problems, attempts, nil
	}
	for _, attempt := range benchmark.Generation.Attempts {
		gold, err := strconv.Atoi(attempt.Gold)
		if err != nil {
			return nil, nil, fmt.Errorf("the answer %q to problem %q is not an integer", attempt.Gold, attempt.ID)
		}
		attempt.Ref, attempt.Coder = spelledAlike(attempt.Ref, gold), spelledAlike(attempt.Coder, gold)
		attempts = append(attempts, attempt)
		ref, coder := attempt.shown()
		problems = append(problems, Problem{
			ID: attempt.ID, Gold: gold, Ref: mostFrequent(ref), Coder: mostFrequent(coder),
			Truncated: attempt.Truncated,
		})
	}
	return problems, attempts, nil
}

func oneIf(condition bool) float64 { return hundredIf(condition) / 100 }

// spelledAlike writes each integer in one way, so that 070 agrees with 70, and so does all that was graded right.
func spelledAlike(responses []Response, gold int) []Response {
	responses = slices.Clone(responses)
	for i, response := range responses {
		value, err := strconv.Atoi(strings.TrimSpace(response.Extracted))
		if response.Score == 1 {
			responses[i].Extracted = strconv.Itoa(gold)
		} else if err == nil {
			responses[i].Extracted = strconv.Itoa(value)
		}
	}
	return responses
}

// mostFrequent returns up to three integers with their shares of the samples, the earlier first among equals.
func mostFrequent(responses []Response) (answers []Answer) {
	counts := map[int]int{}
	for _, response := range responses {
		if value, err := strconv.Atoi(response.Extracted); err == nil {
			counts[value]++
			if counts[value] == 1 {
				answers = append(answers, Answer{Value: value})
			}
		}
	}
	for i := range answers {
		answers[i].Probability = float64(counts[answers[i].Value]) / float64(len(responses))
	}
	slices.SortStableFunc(answers, func(a, b Answer) int { return cmp.Compare(b.Probability, a.Probability) })
	return answers[:min(3, len(answers))]
}

func addAIME(
	document *results.Document, block *results.Block, problems []Problem, attempts []Attempt,
	outcomes []results.Outcome,
) {
	task := block.Task
	s := &results.AIMEScore{
		ProbeContext: problems[0].ProbeContext, Problems: len(problems), Truncated: task.CutPrompts,
		AccuracyCoder: fraction(tally(attempts, "", ofCoder)), AccuracyCoderCI: task.CoderCI,
		AccuracyRef: fraction(tally(attempts, "", ofRef)), AccuracyRefCI: task.RefCI,
		Agreement: task.Agreement, AgreementCI: task.AgreementCI,
	}
	s.CorrectCoder, _ = tally(attempts, "", ofCoder)
	s.CorrectRef, _ = tally(attempts, "", ofRef)
	for i, problem := range problems {
		if problem.ProbeContext != problems[0].ProbeContext {
			s.ProbeContext = "mixed"
		}
		row := results.AIMEProblem{
			ID: problem.ID, Gold: problem.Gold, ProbeContext: problem.ProbeContext, Truncated: problem.Truncated,
			Outcome: &outcomes[i],
		}
		row.PredCoder, row.Top3, row.Top3Probs = split(problem.Coder)
		row.PredRef, row.Top3Ref, row.Top3ProbsRef = split(problem.Ref)
		right := func(answer *int) bool { return answer != nil && *answer == problem.Gold }
		row.Correct, row.CorrectRef = right(row.PredCoder), right(row.PredRef)
		document.AIMEProblems = append(document.AIMEProblems, row)
	}
	document.AIME, block.AIME = block, s
}

// split returns lists that are empty rather than nil, as they are when read back.
func split(answers []Answer) (first *int, values []int, probabilities []float64) {
	values, probabilities = []int{}, []float64{}
	for _, answer := range answers {
		values, probabilities = append(values, answer.Value), append(probabilities, answer.Probability)
	}
	if len(values) > 0 {
		first = new(values[0])
	}
	return first, values, probabilities
}
