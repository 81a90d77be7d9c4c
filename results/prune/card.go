package prune

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// This file is what follows the verdict in report.md, in the words of a model card.

func (r Result) addCard(p *page.Page, sweep Pruning, run results.Run, command []string) {
	figures := p.Add("Size and quality")
	figures.Table(page.Card, r.cardTable())
	figures.Table(page.Card, r.cardDomains())
	figures.Add(page.Part{In: page.Card, Figure: "pruning-size"})
	if sweep.speedsDiffer() {
		speeds := p.Add("Modelled speed")
		speeds.Table(page.Card, r.cardSpeeds(sweep))
		speeds.Say(page.Card, sweep.speedVerdict())
	}
	method := p.Add("How this was measured")
	method.Say(page.Card, r.cardBasis(run))
	if len(sweep.Caveats) > 0 {
		method.Add(page.Part{In: page.Card, Caveats: r.cardCaveats(sweep.Caveats)})
	}
	if len(command) > 0 {
		method.Say(page.Card, "To repeat it:")
		method.Add(page.Part{In: page.Card, Commands: []string{page.Command(command)}})
	}
}

// cardName is the variant's, by which the plots and the sentences know it too.
func (r Row) cardName() string { return r.Name + page.If(r.Coder == nil, " (original)") }

func (r Result) cardTable() page.Table {
	whole := r.Rows[0]
	g := page.NewGrid("", page.Join(" ",
		"Size is that of the whole model's weight files.",
		"Same top token is how often a variant's likeliest next token is the original's.",
		"KLD (KL divergence) is how far its probabilities are from the original's: 0 is no change, lower is better.",
		page.If(whole.Rubric != "", "The tasks are short ones, which show only gross damage."),
	))
	for _, row := range r.Rows {
		g.Row().Label("Variant", row.cardName()).Count("Experts per layer", *row.Experts)
		g.Number("Size", page.Bytes, row.fileBytes())
		g.Numeral("Same top token", page.Percent(*row.Top1)+" %")
		g.Number("Mean KLD", page.ThreeDigits, row.MeanKLD)
		if row.Coder != nil {
			g.Interval(page.ThreeDigits, row.MeanKLDCI)
		}
		g.Number("Perplexity", page.FiveDigits, &row.Domains[len(row.Domains)-1].Perplexity.Value)
		passed, _, _ := strings.Cut(row.Passed, " ")
		g.Numeral("Tasks passed", passed)
	}
	return g.Table()
}

// cardDomains is empty unless there are several. Pruning can spare one kind of text and ruin another.
func (r Result) cardDomains() page.Table {
	g := page.NewGrid("Mean KLD by kind of text", "")
	for _, row := range r.Rows[1:] {
		if named := row.Domains[:len(row.Domains)-1]; len(named) > 1 {
			g.Row().Label("Variant", row.Name)
			for _, domain := range named {
				g.Number(domain.Name, page.ThreeDigits, &domain.KLD.Value)
			}
		}
	}
	return g.Table()
}

func (r Result) cardSpeeds(sweep Pruning) page.Table {
	whole, device := r.Rows[0], r.Rows[0].DeviceConstants
	steered := slices.ContainsFunc(r.Rows, func(row Row) bool { return row.PriorKLDSums != nil })
	g := page.NewGrid("", page.Join(" ",
		"These speeds are modelled, not measured.",
		fmt.Sprintf("They assume experts in the format %s, and a disk that reads those that are not in memory at "+
			"%s GB/s.", strings.ToUpper(whole.ExpertFormat), constant(device.FourReaders)),
		page.If(sweep.DecodeSpeedsDiffer(),
			fmt.Sprintf("Computing a token is taken to need %s ms.", constant(device.ComputeMilliseconds))),
		page.If(steered && sweep.DecodeSpeedsDiffer(), "Generation also assumes a runtime that prefers the experts in "+
			"memory (cache-prior routing), which changes the KLD as shown."),
	))
	for _, row := range r.Rows {
		g.Row().Label("Variant", row.cardName())
		g.Numeral("Experts in memory", fmt.Sprintf("%d of %d", *row.CacheExperts, *row.Experts))
		if sweep.prefillSpeedsDiffer() {
			g.Number("Prompt tokens/s (modelled)", page.ThreeDigits, row.PrefillTokensPerSecond)
		}
		if sweep.DecodeSpeedsDiffer() {
			g.Number("Generated tokens/s (modelled)", page.ThreeDigits, row.DecodeTokensPerSecond)
			if steered {
				g.Number("Mean KLD at that speed", page.ThreeDigits, row.PriorKLD)
			}
		}
	}
	return g.Table()
}

// criterionWords say which experts a criterion keeps.
var criterionWords = map[string]string{
	moe.ByMean:      "those that contribute most when they are chosen (REAP)",
	moe.BySum:       "those that contribute most in total",
	moe.ByHybrid:    "those that contribute most, by a blend of their mean and their total",
	moe.ByFrequency: "those that are chosen most often",
	moe.ByRandom:    "random ones, as a control",
}

func (r Result) cardBasis(run results.Run) string {
	whole, ranked := r.Rows[0], false
	var ways []string
	for _, row := range r.Rows[1:] {
		way := fmt.Sprintf("%q keeps %s", *row.Criterion, criterionWords[*row.Criterion])
		if !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
		ranked = ranked || *row.Criterion != moe.ByRandom
	}
	calibration := page.If(whole.CalibrationSource != "", " of "+textName(whole.CalibrationSource))
	context := page.If(run.Settings["ctx"] != nil, fmt.Sprintf(" with a context of %v tokens", run.Settings["ctx"]))
	return page.Join(" ",
		fmt.Sprintf("The original is %s. Experts were removed from it, and nothing was retrained.", whole.Ref),
		"Of each layer's experts, "+strings.Join(ways, "; ")+".",
		page.If(ranked, fmt.Sprintf("They were ranked on %s tokens%s.",
			page.Thousands(whole.CalibrationTokens), calibration)),
		fmt.Sprintf("Quality was measured on %s tokens of %s, in %s%s.", page.Thousands(whole.ScoredTokens),
			textName(whole.DataSource), page.Count(whole.Sequences, "sequence"), context),
	)
}

// ownTerms finds moeval's words for the two models where they stand alone, and not within a flag or a file's name.
var ownTerms = regexp.MustCompile(`(?:^| )(?:ref|coder)(?:$|[ ,:;'])`)

// cardCaveats calls the models what the rest of the card does.
func (r Result) cardCaveats(caveats []string) (reworded []string) {
	plain := strings.NewReplacer("ref", "original", "coder", "variant")
	for _, text := range caveats {
		for _, row := range r.Rows[1:] {
			if rest, about := strings.CutPrefix(text, *row.Coder+": "); about {
				text = row.Name + ": " + rest
			}
		}
		reworded = append(reworded, ownTerms.ReplaceAllStringFunc(text, plain.Replace))
	}
	return reworded
}
