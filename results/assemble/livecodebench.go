package assemble

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
)

var difficulties = []string{"easy", "medium", "hard"}

// codeAttempts returns the problems of either mode, with their difficulties in lower case.
func codeAttempts(benchmark Benchmark) (attempts []Attempt, err error) {
	if benchmark.Generation != nil {
		attempts = slices.Clone(benchmark.Generation.Attempts)
	}
	response := func(guess Guess) []Response {
		return []Response{{Extracted: showBytes(guess.Text), Score: oneIf(guess.Pass)}}
	}
	for _, problem := range benchmark.CodeProblems {
		attempts = append(attempts, Attempt{
			ID: problem.ID, Group: problem.Difficulty, Gold: showBytes(problem.Gold), Platform: problem.Platform,
			Truncated: problem.Truncated, Ref: response(problem.Ref), Coder: response(problem.Coder),
		})
	}
	for i, attempt := range attempts {
		attempts[i].Group = strings.ToLower(attempt.Group)
		if !slices.Contains(difficulties, attempts[i].Group) {
			return nil, fmt.Errorf("problem %q has the difficulty %q: it must be easy, medium or hard",
				attempt.ID, attempt.Group)
		}
	}
	return attempts, nil
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// firstAnswer returns what the first sample gave, and whether it was right.
func firstAnswer(responses []Response) (extracted *string, right *bool) {
	if len(responses) == 0 {
		return nil, nil
	}
	return &responses[0].Extracted, new(responses[0].Score == 1)
}

func addLCB(
	document *results.Document, block *results.Block, window string, attempts []Attempt, outcomes []results.Outcome,
) {
	slices.SortFunc(block.Task.Groups, func(a, b results.Score) int {
		return slices.Index(difficulties, a.Name) - slices.Index(difficulties, b.Name)
	})
	_, members := groups(attempts)
	var counts []string
	for _, name := range difficulties {
		counts = append(counts, fmt.Sprintf("%d %s", len(members[name]), capital(name)))
	}
	rate := func(difficulty string, of func(Attempt) []Response) *string {
		if right, all := tally(attempts, difficulty, of); all > 0 {
			return new(fraction(right, all))
		}
		return nil
	}
	perplexities := func(difficulty string) (coder, ref *float64) {
		for _, domain := range block.Domains {
			if strings.EqualFold(domain.Name, difficulty) {
				return &domain.Coder, &domain.Ref
			}
		}
		return nil, nil
	}
	s := &results.LCBScore{
		Window: window, DifficultySplit: strings.Join(counts, " / "), Agreement: block.Task.Agreement,
		PassCoder: rate("", ofCoder), PassRef: rate("", ofRef),
		PassEasyCoder: rate("easy", ofCoder), PassEasyRef: rate("easy", ofRef),
		PassMediumCoder: rate("medium", ofCoder), PassMediumRef: rate("medium", ofRef),
		PassHardCoder: rate("hard", ofCoder), PassHardRef: rate("hard", ofRef),
	}
	if block.Divergence != nil {
		s.PPLCoder, s.PPLRef = new(block.Overall.Coder), new(block.Overall.Ref)
	}
	s.PPLEasyCoder, s.PPLEasyRef = perplexities("easy")
	s.PPLMediumCoder, s.PPLMediumRef = perplexities("medium")
	s.PPLHardCoder, s.PPLHardRef = perplexities("hard")

	for i, attempt := range attempts {
		row := results.LCBProblem{
			ID: attempt.ID, Difficulty: capital(attempt.Group), Platform: attempt.Platform, Gold: attempt.Gold,
			Truncated: attempt.Truncated, Outcome: &outcomes[i],
		}
		ref, coder := attempt.shown()
		row.PredCoder, row.Pass = firstAnswer(coder)
		row.PredRef, row.PassRef = firstAnswer(ref)
		document.LCBProblems = append(document.LCBProblems, row)
	}
	document.LCB, block.LCB = block, s
}
