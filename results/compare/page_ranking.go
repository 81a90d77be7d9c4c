package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// RankingPage is the summary of a run of several coders. c is the comparison of their folders, added in their order.
func (c Comparison) RankingPage(folders []results.Folder) page.Page {
	p := page.Page{Lead: folders[0].Lead()[1:], Saved: "report.md, report.html, and a folder for each coder"}
	for _, group := range c.Groups {
		var coders []coder
		for _, entry := range group.Entries {
			document := folders[slices.Index(c.Inputs, entry.Source)].Document
			for _, block := range document.Blocks() {
				if document.Benchmark(block) == group.Benchmark {
					coders = append(coders, coder{entry, block, document.ScoreName(block)})
				}
			}
		}
		s := p.Add("")
		if len(folders[0].Document.Blocks()) > 1 {
			s.Subject = group.Benchmark
			s.Facts(page.Terminal, page.Facts{coders[0].block.DataFact()})
		}
		s.Caution(page.Terminal, ofSettings(group, false)...)
		if coders[0].block.Generation != nil {
			group.rankByScore(s, coders)
		} else {
			group.rankByKLD(s, coders)
		}
		s.Caution(page.Terminal, page.If(group.bounded(), boundNote))
		s.Caution(page.Terminal, apartNote(group.Apart))
		group.neighbours(s)
		if beaten := group.Result().BeatenNames(); beaten != nil {
			s.Say(page.Terminal, "Beaten by one that is no larger: "+page.Enumerate(beaten)+".")
		}
		s.Table(page.Terminal, group.costliest())
	}
	p.Add("").Remarks(c.labelledCaveats(), nil)
	return p
}

// coder is an entry with the block that it was made from.
type coder struct {
	Entry
	block     *results.Block
	scoreName string
}

func (g Group) rankByKLD(s *page.Section, coders []coder) {
	first := coders[0]
	note := "95 % intervals in brackets"
	if first.MeanKLDCI == nil {
		note = "no intervals: they need two independent sequences or more"
	}
	right := func(score *float64, problems int) string {
		return fmt.Sprintf("%.0f/%d", *cmp.Or(score, new(0.0))*float64(problems)/100, problems)
	}
	grid := page.NewGrid("Coders", page.If(g.RankedBy != "", "the closest to the ref first; ")+note)
	for _, c := range coders {
		c.fillName(grid.Row())
		grid.Numeral("size", g.Size(c.Entry).String())
		grid.Number("bits", page.TwoDecimals, c.BitsPerWeight).Spare(spareFirst)
		c.fillKLD(grid)
		grid.Number("top-1 %", page.Percent, c.Top1)
		grid.Number("Δ ppl", page.Signed, new(c.block.Measured().Delta)).Spare(spareEarly)
		if g.probes() {
			grid.Numeral("probe", right(c.Scores[0].Coder, c.Scores[0].Problems))
		}
	}
	s.Table(page.Terminal, grid.Table())
	if h := first.Headline; h != nil {
		s.Say(page.Terminal, "These are of the "+page.Count(h.ScoredTokens, "token")+" of "+
			page.Count(h.Sequences, "problem")+", without the built-in code passages.")
	}
	s.Say(page.Terminal, "The ref's perplexity is "+page.FiveDigits(first.block.Measured().Ref)+".")
	if g.probes() {
		s.Say(page.Terminal, "Its probe is "+right(first.Scores[0].Ref, first.Scores[0].Problems)+
			": one teacher-forced answer per problem; a probe is not accuracy.")
	}
}

// rankByScore shows the comparison's scores, which cover the problems on which all were scored.
func (g Group) rankByScore(s *page.Section, coders []coder) {
	order := page.If(g.RankedBy != "", "the best change from the ref first; ")
	grid := page.NewGrid("Coders", order+"95 % intervals over problems in brackets")
	failures := 0
	for _, c := range coders {
		score := c.Scores[0]
		c.fillName(grid.Row())
		grid.Numeral("size", g.Size(c.Entry).String()).Spare(spareLate)
		grid.Number(c.scoreName, page.OneDecimal, score.Coder).In(page.Strong)
		grid.Interval(page.OneDecimal, score.CoderCI).Spare(spareFirst)
		grid.Number("change", page.Points, score.Delta).Interval(page.SignedDecimal, score.DeltaCI)
		results.FillFailed(grid, c.block.Generation.FailedCoder)
		c.fillKLD(grid)
		grid.Extra() // its interval
		failures += c.block.Generation.FailedCoder + c.block.Generation.FailedRef
	}
	s.Table(page.Terminal, grid.Table())
	score, generation := coders[0].Scores[0], coders[0].block.Generation
	s.Say(page.Terminal, page.Join(" ", "The ref's", coders[0].scoreName, "is",
		page.OrDash(score.Ref, page.OneDecimal), page.Span(score.RefCI, page.OneDecimal)))
	s.Say(page.Terminal, "Sampling: "+generation.Sampling.Words())
	s.Say(page.Terminal, generation.SandboxWords())
	generation.ShowUnconfined(s)
	s.Caution(page.Terminal, page.If(generation.FailedRef > 0,
		page.Thousands(generation.FailedRef)+" of the ref's requests FAILED."))
	coverage := fmt.Sprintf("The scores cover the %s, of %s, on which every model was scored.",
		page.Count(score.AnsweredCoder, "problem"), page.Thousands(score.Problems))
	if g.RankedBy == "" {
		coverage = "These scores may be on different problems, and then cannot be compared."
	} else if score.AnsweredCoder == score.Problems {
		coverage = "A coder's score covers the samples that both it and the ref answered."
	}
	s.Caution(page.Terminal, page.If(failures > 0, coverage))
}

// neighbours says which of a ranking's steps are not real: a few by the runs' names, and more by their ranks.
func (g Group) neighbours(s *page.Section) {
	const mostNamed = 3
	// Each is for a pair of names, and for a list of ranks.
	phrases := map[string][2]string{
		WithinNoise: {"are within noise of each other", "Within noise of the row below"},
		Identical:   {"tie throughout", "Tied throughout with the row below"},
		Untested: {
			"cannot be tested: that takes two sequences or problems",
			"Not tested against the row below, for that takes two sequences or problems",
		},
		Real: {
			"change places on the problems that both answered",
			"Behind the row below on the problems that both answered",
		},
	}
	ranks := map[string]string{}
	for _, e := range g.Entries {
		ranks[e.shown()] = page.OrDash(page.Float(e.Rank), page.Grouped)
	}
	var named []string
	var numbered page.Grouping
	steps := 0
	for _, pair := range g.labelledPairs() {
		if !pair.Neighbours || pair.Figure != g.RankedBy {
			continue
		}
		steps++
		if pair.Verdict != Real || pair.Better() != pair.First {
			named = append(named, fmt.Sprintf("%s and %s %s.", pair.First, pair.Second, phrases[pair.Verdict][0]))
			numbered.Add(phrases[pair.Verdict][1], ranks[pair.First])
		}
	}
	certain := steps - len(named)
	if len(named) <= mostNamed {
		s.Caution(page.Terminal, named...)
	} else {
		for phrase, own := range numbered.All() {
			s.Caution(page.Terminal, phrase+": rank"+page.If(len(own) > 1, "s")+" "+page.And(own)+".")
		}
	}
	// A probe's counts stand beside the KLDs, and are not what was tested.
	paired := "Paired" + page.If(g.RankedBy == MeanKLD && g.probes(), " by KLD")
	switch {
	case steps > 0 && certain == len(g.Entries)-1:
		s.Say(page.Terminal, paired+", every difference between neighbours is real.")
	case certain > 0 && steps == len(g.Entries)-1:
		s.Say(page.Terminal, paired+", the other differences between neighbours are real.")
	}
}
