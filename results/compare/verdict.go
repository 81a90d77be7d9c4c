package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

func (c Comparison) judgeRuns() (sentences []string) {
	for _, group := range c.Groups {
		sentences = append(sentences, ofSettings(group, len(c.Groups) > 1)...)
	}
	for _, group := range c.Groups {
		sentences = append(sentences, ofGroup(group)...)
	}
	return sentences
}

// judgeOthers gives the verdict's sentences on all that is no run, and the warnings that go with them.
func (c Comparison) judgeOthers() (sentences, warnings []string) {
	for _, grades := range c.Grades {
		best := grades.Entries[0]
		score := page.OneDecimal(best.Score)
		if best.Rank == nil {
			sentences = append(sentences, fmt.Sprintf("%s: %s scores %s.", grades.Title, best.Name, score))
		} else {
			sentences = append(sentences, fmt.Sprintf("%s: the highest score of %d is %s, by %s. %s", grades.Title,
				len(grades.Entries), score, best.Name, lead(best.Name, Score, grades.Pairs, len(grades.Entries))))
		}
	}
	for _, listing := range c.listings() {
		own, doubts := listing.Judge()
		sentences, warnings = append(sentences, own...), append(warnings, doubts...)
	}
	for _, campaign := range c.Campaigns {
		sentences = append(sentences, ofCampaign(campaign))
	}
	return sentences, warnings
}

// ofSettings tells of the runs whose settings are not the ref's, and once of those that differ alike. titled puts the
// group's title first.
func ofSettings(group Group, titled bool) (sentences []string) {
	differing := slices.DeleteFunc(slices.Clone(group.Entries), func(e Entry) bool {
		return len(e.DifferingSettings) == 0
	})
	describe := func(coders string, e Entry) string {
		return results.DescribeSharedSettings(coders, e.DifferingSettings, e.SettingsEffect)
	}
	for _, alike := range partition(differing, func(a, b Entry) bool { return describe("", a) == describe("", b) }) {
		var labels []string
		for _, e := range alike {
			labels = append(labels, e.shown())
		}
		first := alike[0]
		text := describe(page.And(labels), first)
		if len(alike) == 1 {
			text = results.DescribeSettings(first.shown(), first.DifferingSettings, first.SettingsEffect)
		} else if len(alike) == len(group.Entries) {
			text = describe("all "+page.Count(len(alike), "coder"), first)
		}
		sentences = append(sentences, page.If(titled, group.Title+": ")+text)
	}
	return sentences
}

// standing says which run is first, and whether its lead is real. It begins in lower case.
func (g Group) standing() (text string) {
	best, count := g.Entries[0], len(g.Entries)
	switch {
	case g.RankedBy == MeanKLD:
		text = fmt.Sprintf("of %d runs, %s is closest to the ref, with a mean KLD of %s.",
			count, best.shown(), showKLD(*best.MeanKLD))
	case g.RankedBy == Score:
		text = fmt.Sprintf("of %d runs, %s ranks first, with %s.",
			count, best.shown(), scoreAgainstRef(best.Scores[0]))
	case count > 1:
		text = fmt.Sprintf("%d runs are listed but not ranked.", count)
	case g.Mode == "generate" && len(best.Scores) > 0:
		text = fmt.Sprintf("%s has %s.", best.shown(), scoreAgainstRef(best.Scores[0]))
	case best.LowerBound:
		text = fmt.Sprintf("%s has a mean KLD of at least %s.", best.shown(), page.OrDash(best.MeanKLD, showKLD))
	default:
		text = fmt.Sprintf("%s has a mean KLD of %s.", best.shown(), page.OrDash(best.MeanKLD, showKLD))
	}
	if g.RankedBy != "" {
		text += " " + lead(best.shown(), g.RankedBy, g.labelledPairs(), count)
	}
	return text
}

func ofGroup(group Group) (sentences []string) {
	text, count := group.standing(), len(group.Entries)
	if len(group.Apart) > 0 && (count == 1 || group.RankedBy == "") {
		text += " Not ranked: " + strings.Join(group.Apart, "; ") + "."
	} else if len(group.Apart) > 0 {
		text += " These are ranked apart: " + strings.Join(group.Apart, "; ") + "."
	}
	sentences = []string{group.Title + ": " + text}

	var on, off, costliest []string
	for _, entry := range group.Entries {
		if entry.Pareto != nil && *entry.Pareto {
			on = append(on, entry.shown()+" ("+group.Size(entry).String()+")")
		} else if entry.Pareto != nil {
			off = append(off, entry.shown())
		}
		if len(entry.CostliestLayers) > 0 {
			costliest = append(costliest, fmt.Sprintf("%d in %s", entry.CostliestLayers[0], entry.shown()))
		}
	}
	if len(off) > 0 {
		sentences = append(sentences, "The closest to the ref for their size: "+page.Enumerate(on)+
			". Off that Pareto front: "+page.Enumerate(off)+".")
	} else if len(on) > 1 {
		sentences = append(sentences, "Each is the closest to the ref for its size: "+page.Enumerate(on)+".")
	}
	if len(costliest) > 0 {
		sentences = append(sentences,
			"Of the layers studied, the one that costs most is "+page.Enumerate(costliest)+".")
	}
	return sentences
}

func scoreAgainstRef(score results.Score) string {
	return fmt.Sprintf("a score of %s against the ref's %s",
		page.OrDash(score.Coder, page.OneDecimal), page.OrDash(score.Ref, page.OneDecimal))
}

// lead says how the first of some runs stands to the others.
func lead(best, figure string, pairs []Pair, runs int) string {
	rivals := map[string][]string{}
	const reversed = "reversed" // failed requests can put a run first that is worse on the problems that both answered
	tested := 0
	for _, pair := range pairs {
		if pair.First != best || pair.Figure != figure || pair.Verdict == Untested {
			continue
		}
		tested++
		if pair.Verdict == Real && pair.Better() != best {
			pair.Verdict = reversed
		}
		rivals[pair.Verdict] = append(rivals[pair.Verdict], pair.Second)
	}
	if len(rivals[Real]) == runs-1 && runs > 2 {
		return "Its lead over each of the others is real."
	}
	var parts []string
	for _, phrase := range [][2]string{
		{Identical, "It ties with %s throughout."}, {WithinNoise, "Its difference from %s is within noise."},
		{Real, "Its lead over %s is real."}, {reversed, "On the problems that both answered, it is really behind %s."},
	} {
		if names := rivals[phrase[0]]; names != nil {
			parts = append(parts, fmt.Sprintf(phrase[1], page.Enumerate(names)))
		}
	}
	if untested := runs - 1 - tested; untested > 0 {
		parts = append(parts, "Its difference from "+page.Count(untested, "run")+" could not be tested.")
	}
	return strings.Join(parts, " ")
}

func ofCampaign(campaign Campaign) string {
	covered, uncontrolled := 0, 0
	for _, count := range slices.Concat(campaign.Coverage...) {
		covered += min(count, 1)
	}
	for _, cell := range campaign.Cells {
		if cell.HasControl != nil && !*cell.HasControl {
			uncontrolled++
		}
	}
	text := fmt.Sprintf("%s: a campaign's plan, with no results. With %s it covers %d of the %d pairings of %s and %s.",
		campaign.Name, page.Count(len(campaign.Cells), "cell"), covered, len(campaign.Models)*len(campaign.Backends),
		page.Count(len(campaign.Models), "model"), page.Count(len(campaign.Backends), "back-end set"))
	if uncontrolled > 0 {
		text += " It lacks the serial control of " + page.Count(uncontrolled, "cell") + "."
	}
	return text
}
