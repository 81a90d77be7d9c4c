package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// These bound a page's size. Lengths are in characters.
const (
	mostPairs      = 12
	mostRows       = 200
	mostOfAnswer   = 600
	mostOfResponse = 2400
	mostOfCell     = 80
)

// flip is a problem that the models score differently on. Change is paired, which the scores are not where
// requests failed.
type flip struct {
	compare.Flipped
	change float64
}

// shorten drops a text's middle. It keeps more of the end, where an answer stands.
func shorten(text string, most int) string {
	characters := []rune(text)
	if len(characters) <= most {
		return text
	}
	start, end := most/3, len(characters)-(most-most/3)
	return fmt.Sprintf("%s […%s left out…] %s", string(characters[:start]), wording.Count(end-start, "character"), string(characters[end:]))
}

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }

func (b benchmark) flips() (flips []flip) {
	add := func(id, gold, ref, coder string, o *results.Outcome) {
		if o != nil && o.Delta != nil && *o.Delta != 0 && o.ScoreRef != nil && o.ScoreCoder != nil {
			flips = append(flips, flip{compare.Flipped{
				ID: id, Gold: gold, PredRef: ref, PredCoder: coder, ScoreRef: *o.ScoreRef, ScoreCoder: *o.ScoreCoder,
			}, *o.Delta})
		}
	}
	switch document := b.folder.Document; b.name {
	case results.AIME2025:
		answer := func(value *int) string {
			if value == nil {
				return ""
			}
			return strconv.Itoa(*value)
		}
		score := map[bool]float64{true: 1}
		for _, p := range document.AIMEProblems {
			ref, coder := score[p.CorrectRef], score[p.Correct] // all that early files have
			add(p.ID, strconv.Itoa(p.Gold), answer(p.PredRef), answer(p.PredCoder),
				cmp.Or(p.Outcome, &results.Outcome{ScoreRef: &ref, ScoreCoder: &coder, Delta: new(coder - ref)}))
		}
	case results.LiveCodeBench:
		for _, p := range document.LCBProblems {
			add(p.ID, p.Gold, orEmpty(p.PredRef), orEmpty(p.PredCoder), p.Outcome)
		}
	case results.LongBench:
		for _, p := range document.LongBenchProblems {
			add(p.ID, p.Gold, orEmpty(p.PredRef), orEmpty(p.PredCoder), p.Outcome)
		}
	}
	return flips
}

func (b benchmark) flipped() []part {
	return flipParts(b.flips(), mostPairs, b.name == results.LiveCodeBench && b.Generation == nil, b.addResponses)
}

// flipParts sets the largest losses side by side, and lists the other flips. tokens says that an answer is one.
func flipParts(flips []flip, most int, tokens bool, complete func(flip, *pair)) []part {
	if len(flips) == 0 {
		return nil
	}
	slices.SortStableFunc(flips, func(a, b flip) int { return cmp.Compare(a.change, b.change) })
	parts := []part{note("The models score differently on %s. The coder's largest losses come first.", wording.Count(len(flips), "problem"))}
	shown := min(len(flips), most)
	for _, f := range flips[:shown] {
		p := &pair{Title: f.ID, Detail: map[bool]string{true: "lost", false: "gained"}[f.change < 0], Sides: []side{
			{Model: "ref", Verdict: scored(f.ScoreRef), Worse: f.change > 0, Answer: shorten(f.PredRef, mostOfAnswer), Token: tokens},
			{Model: "coder", Verdict: scored(f.ScoreCoder), Worse: f.change < 0, Answer: shorten(f.PredCoder, mostOfAnswer), Token: tokens},
		}}
		if f.Gold != "" {
			p.Detail += "; the right answer is " + shorten(f.Gold, mostOfAnswer)
		}
		if complete != nil {
			complete(f, p)
		}
		parts = append(parts, part{Pair: p})
	}
	rest := flips[shown:]
	return append(parts, folded(wording.Thousands(len(rest))+" more", tables(false, page.Of("flips", "", firstOf(len(rest)), rest[:min(len(rest), mostRows)],
		texts("problem", func(f flip) string { return f.ID }),
		numbers("ref's score", wording.Tenth, func(f flip) *float64 { return new(100 * f.ScoreRef) }),
		numbers("coder's score", wording.Tenth, func(f flip) *float64 { return new(100 * f.ScoreCoder) }),
		texts("ref's answer", func(f flip) string { return shorten(f.PredRef, mostOfCell) }),
		texts("coder's answer", func(f flip) string { return shorten(f.PredCoder, mostOfCell) })))...)...)
}

// firstOf is the note under a table that stops at mostRows.
func firstOf(rows int) string {
	if rows <= mostRows {
		return ""
	}
	return fmt.Sprintf("The first %d of %s. result.json has them all.", mostRows, wording.Thousands(rows))
}

func scored(score float64) string {
	return cmp.Or(map[float64]string{0: "wrong", 1: "right"}[score], "scores "+wording.Tenth(100*score)+" of 100")
}

// addResponses shows the sample on which the models differ most in the flip's direction.
func (b benchmark) addResponses(f flip, p *pair) {
	answered := map[string]map[int]results.Sample{"ref": {}, "coder": {}}
	for _, s := range b.folder.Samples {
		if s.Benchmark == b.name && s.ID == f.ID && s.Score != nil && answered[s.Model] != nil {
			answered[s.Model][s.Sample] = s
		}
	}
	if b.Generation == nil {
		return
	}
	chosen, widest := -1, 0.0
	for number := range b.Generation.Samples {
		ref, coder := answered["ref"][number], answered["coder"][number]
		if ref.Score != nil && coder.Score != nil && (*coder.Score-*ref.Score)*f.change > widest {
			chosen, widest = number, (*coder.Score-*ref.Score)*f.change
		}
	}
	if chosen < 0 {
		return
	}
	if b.Generation.Samples > 1 {
		p.Detail += fmt.Sprintf("; over all samples the ref scores %s and the coder %s; this is sample %d",
			wording.Tenth(100*f.ScoreRef), wording.Tenth(100*f.ScoreCoder), chosen)
	}
	for i := range p.Sides {
		side := &p.Sides[i]
		s := answered[side.Model][chosen]
		side.Answer, side.Verdict = shorten(orEmpty(s.Extracted), mostOfAnswer), cmp.Or(shorten(s.Reason, mostOfAnswer), scored(*s.Score))
		if *s.Score > 0 && *s.Score < 1 {
			side.Verdict = scored(*s.Score)
		}
		if s.Truncated {
			side.Verdict += "; cut off at the token limit"
		}
		if b.name == results.LiveCodeBench { // the response holds the code
			side.Answer = ""
		}
		if s.Reasoning != "" {
			side.Texts = append(side.Texts, fact{"thinking", shorten(s.Reasoning, mostOfResponse)})
		}
		side.Texts = append(side.Texts, fact{"response", shorten(orEmpty(s.Response), mostOfResponse)})
	}
}
