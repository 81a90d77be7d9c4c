package compare

import (
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/resultstest"
)

// probed returns a probe of six problems and six passages, in which each kind has one KLD throughout. If mixed, it is
// as the first release wrote it, with the mean of both for its own.
func probed(t *testing.T, name string, problems, passages float64, mixed bool, domains ...string) results.Folder {
	in := resultstest.Input(resultstest.Shape{
		Layers: 2, Experts: 8, Sequences: 12, Length: 5, Problems: 6, Domains: domains,
	})
	in.Coder.Name = name
	for i, token := range in.Tokens {
		in.Tokens[i].KLD = problems
		if token.Sequence >= 6 {
			in.Tokens[i].KLD = passages
		}
	}
	content := resultstest.Folder(t, in)
	if mixed {
		content.Document.AIME.Headline, content.Document.AIME.MeanKLD = nil, (problems+passages)/2
	}
	return content
}

func TestAProbeIsRankedAndPairedOnItsProblems(t *testing.T) {
	for _, domains := range [][]string{{"math", "code"}, {"first", "second", "code", "code"}} {
		for _, mixed := range []bool{false, true} {
			better := probed(t, "better", 0.125, 4, mixed, domains...)
			worse := probed(t, "worse", 0.25, 1, false, domains...)
			group := compared(t, worse, better).Groups[0]
			first, pair := group.Entries[0], group.Pairs[0]
			if first.Name != "better" || *first.MeanKLD != 0.125 || first.Tail[4].KLD != 0.125 ||
				first.Headline.ScoredTokens != 24 {
				t.Errorf("mixed: %v: got %+v", mixed, first)
			}
			if pair.Figure != MeanKLD || pair.Difference != 0.125 || pair.Units != 6 {
				t.Errorf("mixed: %v: got %+v", mixed, pair)
			}
			if overall := *first.Domains[0].MeanKLD; overall != (0.125+4)/2 || (first.Tiers == nil) != mixed {
				t.Errorf("mixed: %v: the overall KLD is %v, and the tiers are %+v", mixed, overall, first.Tiers)
			}

			better.Tokens = nil
			first = compared(t, worse, better).Groups[0].Entries[0]
			if first.Name != "better" || *first.MeanKLD != 0.125 || (first.Tail == nil) != mixed {
				t.Errorf("mixed: %v: without tokens, got %+v", mixed, first)
			}
		}
	}
}
