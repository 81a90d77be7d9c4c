package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// verdict gives the sentences on the runs and the grades.
func verdict(c Comparison) (sentences []string) {
	for _, group := range c.Groups {
		sentences = append(sentences, ofSettings(group, len(c.Groups) > 1)...)
	}
	for _, group := range c.Groups {
		sentences = append(sentences, ofGroup(group)...)
	}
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
	return sentences
}

// ofSettings tells of the runs whose settings are not the ref's. titled puts the group's title first.
func ofSettings(group Group, titled bool) (sentences []string) {
	for _, entry := range group.Entries {
		if len(entry.DifferingSettings) == 0 {
			continue
		}
		text := results.DescribeSettings(entry.Name, entry.DifferingSettings, entry.SettingsEffect)
		sentences = append(sentences, page.If(titled, group.Title+": ")+text)
	}
	return sentences
}

func ofGroup(group Group) (sentences []string) {
	best, count := group.Entries[0], len(group.Entries)
	var text string
	switch {
	case group.RankedBy == MeanKLD:
		text = fmt.Sprintf("of %d runs, %s is closest to the ref, with a mean KLD of %s.",
			count, best.Name, showKLD(*best.MeanKLD))
	case group.RankedBy == Score:
		text = fmt.Sprintf("of %d runs, %s ranks first, with %s.", count, best.Name, scoreAgainstRef(best.Scores[0]))
	case count > 1:
		text = fmt.Sprintf("%d runs are listed but not ranked.", count)
	case group.Mode == "generate" && len(best.Scores) > 0:
		text = fmt.Sprintf("%s has %s.", best.Name, scoreAgainstRef(best.Scores[0]))
	case best.LowerBound:
		text = fmt.Sprintf("%s has a mean KLD of at least %s.", best.Name, page.OrDash(best.MeanKLD, showKLD))
	default:
		text = fmt.Sprintf("%s has a mean KLD of %s.", best.Name, page.OrDash(best.MeanKLD, showKLD))
	}
	if group.RankedBy != "" {
		text += " " + lead(best.Name, group.RankedBy, group.Pairs, count)
	}
	if len(group.Apart) > 0 && (count == 1 || group.RankedBy == "") {
		text += " Not ranked: " + strings.Join(group.Apart, "; ") + "."
	} else if len(group.Apart) > 0 {
		text += " These are ranked apart: " + strings.Join(group.Apart, "; ") + "."
	}
	sentences = []string{group.Title + ": " + text}

	var on, off, costliest []string
	for _, entry := range group.Entries {
		if entry.Pareto != nil && *entry.Pareto {
			on = append(on, entry.Name+" ("+page.Size(*entry.Bytes)+")")
		} else if entry.Pareto != nil {
			off = append(off, entry.Name)
		}
		if len(entry.CostliestLayers) > 0 {
			costliest = append(costliest, fmt.Sprintf("%d in %s", entry.CostliestLayers[0], entry.Name))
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
