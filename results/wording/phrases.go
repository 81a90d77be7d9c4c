package wording

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/moeval/moeval/results"
)

// ProbeContexts words the values of probe_context.
var ProbeContexts = map[string]string{
	"solution": "asked after the worked solution",
	"problem":  "asked with no room to reason",
	"mixed":    "asked after the worked solution, where there is one",
}

// Escape spells out all that a terminal would obey or hide.
func Escape(text string) string {
	var out strings.Builder
	for _, character := range text {
		if unicode.IsGraphic(character) {
			out.WriteRune(character)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return out.String()
}

// ScoreName says what a block's own score is.
func ScoreName(document results.Document, block *results.Block) string {
	switch {
	case block.Generation == nil:
		return "probe"
	case block == document.LongBench && block.Task != nil && strings.Contains(block.Task.Edition, "+"):
		return results.MeanOfEditions
	case block == document.LongBench:
		return "score"
	case block.Generation.Samples > 1:
		return fmt.Sprint("avg@", block.Generation.Samples)
	case block.LCB != nil:
		return "pass@1"
	}
	return "accuracy"
}

// Sampling says how responses were drawn.
func Sampling(s results.Sampling) string {
	parts := []string{"greedy"}
	if s.Temperature > 0 {
		parts[0] = fmt.Sprintf("temperature %.3g", s.Temperature)
		if s.PartlyGreedy {
			parts[0] = "by task, greedy or " + parts[0]
		}
		if s.TopP > 0 && s.TopP < 1 {
			parts = append(parts, fmt.Sprintf("top-p %.3g", s.TopP))
		}
		if s.TopK > 0 {
			parts = append(parts, fmt.Sprint("top-k ", s.TopK))
		}
		if s.MinP > 0 {
			parts = append(parts, fmt.Sprintf("min-p %.3g", s.MinP))
		}
		parts = append(parts, fmt.Sprint("seed ", s.Seed))
	}
	if s.RepetitionPenalty > 0 {
		parts = append(parts, fmt.Sprintf("repetition penalty %.3g", s.RepetitionPenalty))
	}
	if s.MaxTokens > 0 {
		parts = append(parts, "up to "+Count(s.MaxTokens, "token"))
	}
	if s.Thinking != nil {
		parts = append(parts, map[bool]string{true: "thinking on", false: "thinking off"}[*s.Thinking])
	}
	if s.ReasoningEffort != "" {
		parts = append(parts, "reasoning effort "+Escape(s.ReasoningEffort))
	}
	return strings.Join(parts, ", ")
}

// Headline says which tokens the figures of AIME's probe are of.
func Headline(headline results.Headline) string {
	return "the " + Count(headline.ScoredTokens, "token") + " of " + Count(headline.Sequences, "problem")
}

// AtLeast marks a KLD that is a lower bound.
func AtLeast(block *results.Block) string {
	if block.LowerBound {
		return "≥ "
	}
	return ""
}
