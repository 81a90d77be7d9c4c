package report

import (
	"fmt"
	"math"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/wording"
)

func worstTokens(tokens []results.WorstToken, lowerBound bool) []part {
	if len(tokens) == 0 {
		return nil
	}
	parts := []part{note("Where the models differ most. The marked token is what the text has there. A dot is a space, and other invisible characters are spelled out.")}
	bound := map[bool]string{true: "≥ "}[lowerBound]
	probability := func(logarithm float64) string { return wording.Three(100*math.Exp(logarithm)) + " %" }
	for _, t := range tokens {
		where := fmt.Sprintf("sequence %d, position %d", t.Sequence, t.Position)
		if t.Domain != "" {
			where = t.Domain + ", " + where
		}
		parts = append(parts, part{Excerpt: &excerpt{
			Title:   "KLD " + bound + wording.Three(t.KLD),
			Detail:  fmt.Sprintf("%s; the ref gives the marked token %s, the coder %s", where, probability(t.RefLogProb), probability(t.CoderLogProb)),
			Context: t.Context, Token: t.Token,
			Choices: []fact{{"ref expects", t.RefTop1}, {"coder expects", t.CoderTop1}},
		}})
	}
	return parts
}
