package assemble

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
)

// usualKs are the k of pass@k that are reported, besides the number of samples itself.
var usualKs = []int{1, 2, 4, 5, 8, 10, 16, 32, 64, 100}

func checkGeneration(in Input, benchmark Benchmark) error {
	attempts, compared := benchmark.Generation.Attempts, false
	if len(attempts) == 0 {
		return errors.New("there are no problems")
	}
	for _, attempt := range attempts {
		samples := len(attempts[0].Ref)
		if samples == 0 || len(attempt.Ref) != samples || len(attempt.Coder) != samples {
			return fmt.Errorf("problem %q has %d responses of the ref and %d of the coder, "+
				"where %d of each are expected", attempt.ID, len(attempt.Ref), len(attempt.Coder), max(1, samples))
		}
		for _, response := range answered(slices.Concat(attempt.Ref, attempt.Coder)) {
			score := response.Score
			partial := benchmark.Name == results.LongBench && score > 0 && score < 1
			if score != 0 && score != 1 && !partial {
				return fmt.Errorf("problem %q cannot have the score %v", attempt.ID, score)
			}
		}
		ref, _ := attempt.paired()
		compared = compared || len(ref) > 0
	}
	if !compared {
		return fmt.Errorf("no problem was answered by both models, so there is nothing to compare; "+
			"check the server:\n%s", strings.Join(failures(in, attempts), "; "))
	}
	return nil
}

// failures has a sentence for each model of which a request failed.
func failures(in Input, attempts []Attempt) []string {
	const format = "%d of the %d requests to %s failed (the first: %s)"
	return describeFaults(in, attempts, format, func(r Response) string { return r.Error })
}

// describeFaults fills a format with a model's responses that have a cause, all of them, its name and the first cause.
func describeFaults(in Input, attempts []Attempt, format string, cause func(Response) string) (sentences []string) {
	names := []string{in.Ref.Name, in.Coder.Name}
	for model, of := range []func(Attempt) []Response{ofRef, ofCoder} {
		all := responsesOf(attempts, of)
		faulty := slices.DeleteFunc(slices.Clone(all), func(r Response) bool { return cause(r) == "" })
		if len(faulty) > 0 {
			first := strings.Join(strings.Fields(cause(faulty[0])), " ")
			sentences = append(sentences, fmt.Sprintf(format, len(faulty), len(all), names[model], first))
		}
	}
	return sentences
}

// spent is one model's half of an Effort.
type spent struct {
	failed, truncated, unanswered int
	prompt, completion            *int
}

func responsesOf(attempts []Attempt, of func(Attempt) []Response) (all []Response) {
	for _, attempt := range attempts {
		all = append(all, of(attempt)...)
	}
	return all
}

func spend(all []Response) spent {
	responses := answered(all)
	s := spent{failed: len(all) - len(responses)}
	prompt, completion := 0, 0
	prompted, counted := len(responses) > 0, len(responses) > 0 // every response has that count
	for _, response := range responses {
		if response.Truncated {
			s.truncated++
		}
		if response.Extracted == "" {
			s.unanswered++
		}
		prompt += response.PromptTokens
		completion += response.CompletionTokens
		prompted = prompted && response.PromptTokens != 0
		counted = counted && response.completionCount() != nil
	}
	if counted {
		s.completion = &completion
	}
	if prompted {
		s.prompt = &prompt
	}
	return s
}

// completionCount tells a count that is unknown from that of an empty response.
func (r Response) completionCount() *int {
	if r.CompletionTokens == 0 && (r.PromptTokens == 0 || r.Text != "" || r.Reasoning != "") {
		return nil
	}
	return &r.CompletionTokens
}

func effort(attempts ...Attempt) results.Effort {
	ref, coder := spend(responsesOf(attempts, ofRef)), spend(responsesOf(attempts, ofCoder))
	return results.Effort{
		Requests:    len(attempts) * len(attempts[0].Ref),
		FailedCoder: coder.failed, TruncatedCoder: coder.truncated, NoAnswerCoder: coder.unanswered,
		FailedRef: ref.failed, TruncatedRef: ref.truncated, NoAnswerRef: ref.unanswered,
		PromptTokensCoder: coder.prompt, CompletionTokensCoder: coder.completion,
		PromptTokensRef: ref.prompt, CompletionTokensRef: ref.completion,
	}
}

// partsAt compares two greedy responses: by their tokens if both are known, else by their text, with no place.
func partsAt(ref, coder Response) (identical bool, place *int) {
	if ref.Tokens == nil || coder.Tokens == nil {
		return ref.Text == coder.Text && ref.Reasoning == coder.Reasoning, nil
	}
	if slices.Equal(ref.Tokens, coder.Tokens) {
		return true, nil
	}
	shared := 0
	for shared < min(len(ref.Tokens), len(coder.Tokens)) && ref.Tokens[shared] == coder.Tokens[shared] {
		shared++
	}
	return false, &shared
}

func (r Response) empty() bool { return r.Text == "" && r.Reasoning == "" && r.Extracted == "" }

func parting(attempts []Attempt, rows []results.Outcome) *results.Parting {
	found := &results.Parting{}
	var places []int
	for i, attempt := range attempts {
		ref, coder := attempt.paired()
		if len(ref) == 0 || ref[0].empty() && coder[0].empty() { // two missing responses are not identical ones
			continue
		}
		found.Compared++
		identical, place := partsAt(ref[0], coder[0])
		if identical {
			found.Identical++
		}
		rows[i].PartsAt = place
		if place != nil {
			places = append(places, *place)
		}
	}
	if count := len(places); count > 0 && count == found.Compared-found.Identical {
		slices.Sort(places)
		found.Earliest, found.Median = &places[0], new(float64(places[(count-1)/2]+places[count/2])/2)
	}
	return found
}

// addGeneration completes the block and the rows with what only generate mode has.
func addGeneration(block *results.Block, in Input, benchmark Benchmark, rows []results.Outcome) (warnings []string) {
	attempts := benchmark.Generation.Attempts
	g := &results.Generation{
		Samples: len(attempts[0].Ref), Sampling: benchmark.Generation.Sampling, Effort: effort(attempts...),
	}
	block.Mode, block.Generation = "generate", g
	for i := range rows {
		rows[i].Responses = &results.Responses{Effort: effort(attempts[i])}
	}
	if g.Sampling.Temperature == 0 || g.Sampling.TopK == 1 {
		g.Parting = parting(attempts, rows)
	}
	if benchmark.Name == results.LiveCodeBench {
		g.Sandbox = benchmark.Generation.Sandbox
		if len(g.Sandbox) == 0 {
			g.Sandbox = []string{"none"}
		}
	}
	for k := 1; k <= g.Samples && benchmark.Name != results.LongBench; k++ {
		if k == g.Samples || slices.Contains(usualKs, k) {
			score := everything(len(attempts)).score(fmt.Sprintf("pass@%d", k), outcomes(attempts, passAt(k)))
			g.PassAtK = append(g.PassAtK, score)
		}
	}

	for _, sentence := range failures(in, attempts) {
		warnings = append(warnings, sentence+"; they are in no score, nor are the other model's responses to them")
	}
	const format = "%d of the %d responses of %s count as wrong, since its server could not read them (the first: %s)"
	rejections := describeFaults(in, attempts, format, func(r Response) string { return r.Unreadable })
	warnings = append(warnings, rejections...)
	// LongBench's limits are part of its rules, and most responses reach them.
	if g.TruncatedRef+g.TruncatedCoder > 0 && benchmark.Name != results.LongBench {
		warnings = append(warnings, fmt.Sprintf("%d responses of the ref and %d of %s, out of %d each, were cut off: "+
			"unless they were repeating themselves, raise --max-tokens, or the context if that ended them",
			g.TruncatedRef, g.TruncatedCoder, in.Coder.Name, g.Requests))
	}
	return warnings
}

func samples(benchmark Benchmark) (rows []results.Sample) {
	for _, attempt := range benchmark.Generation.Attempts {
		for number := range attempt.Ref {
			for model, response := range []Response{attempt.Ref[number], attempt.Coder[number]} {
				row := results.Sample{
					FormatVersion: results.FormatVersion, Benchmark: benchmark.Name,
					ID: attempt.ID, Group: attempt.Group, Sample: number, Model: []string{"ref", "coder"}[model],
				}
				if response.Error != "" {
					row.Reason, row.Error = "failed request", &response.Error
				} else {
					row.Response, row.Reasoning, row.Truncated = &response.Text, response.Reasoning, response.Truncated
					row.Extracted = unlessZero(response.Extracted)
					row.Score = &response.Score
					row.Reason = response.Reason
					row.PromptTokens = unlessZero(response.PromptTokens)
					row.CompletionTokens = response.completionCount()
				}
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
