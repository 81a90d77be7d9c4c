package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
)

func (b benchmark) showKLD() page.Format { return page.AtLeast(b.LowerBound, page.ThreeDigits) }

func (b benchmark) divergenceFigures() []page.Headline {
	overall := b.Measured()
	change := "ref " + page.FiveDigits(overall.Ref) + ", coder " + page.FiveDigits(overall.Coder)
	if relative := 100 * overall.Delta / overall.Ref; math.Abs(relative) >= 0.005 && relative < 1000 {
		change += fmt.Sprintf(" (%+.2f %%)", relative)
	}
	figure := func(label, value string, interval *metrics.Interval, show page.Format, remark string) page.Headline {
		return page.Headline{Label: label, Value: value, Interval: interval, Show: show, Remark: remark}
	}
	return []page.Headline{
		figure("Mean KLD", b.showKLD()(b.MeanKLD)+" nats", b.MeanKLDCI, page.ThreeDigits, ""),
		figure("Top-1 agreement", page.Percent(b.Top1)+" %", b.Top1CI, page.Percent, ""),
		figure("Top-5 agreement", page.Percent(b.Top5)+" %", b.Top5CI, page.Percent,
			"ref's choice among the coder's five"),
		figure("Perplexity change", page.Signed(overall.Delta), overall.DeltaCI, page.Signed, change),
		figure("RMS change Δp", page.ThreeDigits(b.RMSDeltaP)+" %", b.RMSDeltaPCI, page.ThreeDigits,
			"in the true token's probability"),
	}
}

func (b benchmark) divergence(s *page.Section) {
	if b.Divergence == nil {
		return
	}
	overall := b.Measured()
	tokens, scope := page.Count(overall.ScoredTokens, "token"), ""
	if b.Generation != nil {
		scope = "on " + tokens + " of the ref's responses; "
	} else if b.Headline != nil {
		scope = "on the " + tokens + " of " + page.Count(overall.Sequences, "problem") + "; "
	}
	intervals := "95 % intervals in brackets"
	if b.MeanKLDCI == nil {
		intervals = "no intervals: they need two independent sequences or more"
	}
	s.Table(page.Screens, page.OfHeadlines("Divergence", scope+intervals, b.divergenceFigures()))

	g := page.NewGrid("KLD per token, and both perplexities, with their intervals", "")
	var tail []string
	point := func(name string, value float64, interval *metrics.Interval) {
		g.Row().Label("figure", name+" KLD, nats").Number("value", b.showKLD(), &value)
		g.Interval(page.ThreeDigits, interval)
		tail = append(tail, name+" "+b.showKLD()(value))
	}
	point("median", b.MedianKLD, b.MedianKLDCI)
	point("p90", b.P90KLD, b.P90KLDCI)
	point("p99", b.P99KLD, b.P99KLDCI)
	point("p99.9", b.P999KLD, b.P999KLDCI)
	point("max", b.MaxKLD, nil)
	g.Row().Label("figure", "coder's perplexity").Number("value", page.FiveDigits, &overall.Coder)
	g.Interval(page.ThreeDigits, overall.CoderCI)
	g.Row().Label("figure", "ref's perplexity").Number("value", page.FiveDigits, &overall.Ref)
	g.Interval(page.ThreeDigits, overall.RefCI)
	s.Say(page.Screens, page.If(b.MaxKLD > 0, "KLD per token: "+page.Join(", ", tail...)))
	s.FoldTable(g.Table())
	b.domains(s)
}

// DomainFigures is the divergence and the perplexities on a named part of the data, as far as they are known.
type DomainFigures struct {
	Name            string            `json:"name"`
	MeanKLD         *float64          `json:"mean_kld"`
	MeanKLDCI       *metrics.Interval `json:"mean_kld_ci95"`
	PerplexityCoder *float64          `json:"ppl_coder"`
	PerplexityRef   *float64          `json:"ppl_ref"`
	PerplexityDelta *float64          `json:"delta_ppl"`
}

// Fill adds the figures to a row. bounded says that the KLD is a lower bound.
func (d DomainFigures) Fill(g *page.Grid, bounded bool) {
	perplexity := page.AsGiven(page.FiveDigits)
	g.Label("domain", d.Name)
	g.Number("mean KLD", page.AtLeast(bounded, page.AsGiven(page.ThreeDigits)), d.MeanKLD).Key("mean_kld")
	g.Interval(page.ThreeDigits, d.MeanKLDCI)
	g.Number("ppl coder", perplexity, d.PerplexityCoder).Key("ppl_coder")
	g.Number("ppl ref", perplexity, d.PerplexityRef).Key("ppl_ref")
	g.Number("Δ ppl", page.AsGiven(page.Signed), d.PerplexityDelta).Key("delta_ppl")
}

func (b benchmark) domains(s *page.Section) {
	if len(b.Domains) == 0 || b.Domains[0].ScoredTokens == b.ScoredTokens {
		return
	}
	domains, most := slices.Clone(b.Domains), 0
	note := page.If(b.Headline != nil, "the built-in code passages count only in their own row")
	if b.Generation != nil { // the table of scores has listed them all
		slices.SortStableFunc(domains, func(a, b Domain) int { return cmp.Compare(b.MeanKLD, a.MeanKLD) })
		most, note = 5, "the furthest from the ref first"
	}
	g := page.NewGrid("Domains", note)
	for _, d := range domains {
		DomainFigures{d.Name, &d.MeanKLD, d.MeanKLDCI, &d.Coder, &d.Ref, &d.Delta}.Fill(g.Row(), b.LowerBound)
		g.Interval(page.Signed, d.DeltaCI).Extra()
		g.Number("top-1 %", page.Percent, &d.Top1).Count("tokens", d.ScoredTokens)
	}
	t := g.Table()
	t.Most = most
	s.Table(page.Screens, t)
}

// TierFigures are percentages of the coder's routing selections, as in Tiers, as far as they are known.
type TierFigures struct {
	Hot           *float64 `json:"strata_tier1_hot_vram_pct"`
	Warm          *float64 `json:"strata_tier2_warm_ram_pct"`
	Cold          *float64 `json:"strata_tier3_cold_disk_pct"`
	HotWarm       *float64 `json:"strata_hot_warm_static_pct"`
	ChanceHot     *float64 `json:"strata_chance_hot_pct"`
	ChanceHotWarm *float64 `json:"strata_chance_hot_warm_pct"`
	LookAhead     *float64 `json:"strata_router_lookahead_effective_hit_pct"`
	Deep          *float64 `json:"strata_deep_layers_hot_warm_pct"`
}

// Fill adds the figures to a row. deep and lookAhead are the titles of those two.
func (t TierFigures) Fill(g *page.Grid, show page.Format, deep, lookAhead string) {
	g.Number("hot", show, t.Hot).Key("strata_tier1_hot_vram_pct")
	g.Number("warm", show, t.Warm).Key("strata_tier2_warm_ram_pct")
	g.Number("cold", show, t.Cold).Key("strata_tier3_cold_disk_pct")
	g.Number("hot + warm", show, t.HotWarm).Key("strata_hot_warm_static_pct")
	g.Number("by chance", show, t.ChanceHotWarm).Key("strata_chance_hot_warm_pct")
	g.Number(deep, show, t.Deep).Key("strata_deep_layers_hot_warm_pct")
	g.Number(lookAhead, show, t.LookAhead).Key("strata_router_lookahead_effective_hit_pct")
}

func (b benchmark) tiers(s *page.Section) {
	t := b.Tiers
	if t == nil {
		return
	}
	measured := TierFigures{
		Hot: &t.Hot, Warm: &t.Warm, Cold: &t.Cold, HotWarm: &t.HotWarm, Deep: &t.Deep, LookAhead: t.LookAhead,
	}
	chance := TierFigures{
		Hot: &t.ChanceHot, Warm: new(t.ChanceHotWarm - t.ChanceHot), Cold: new(100 - t.ChanceHotWarm),
		HotWarm: &t.ChanceHotWarm,
	}
	deep := fmt.Sprintf("in layers %d-%d", t.DeepFirst, t.DeepLast)
	g := page.NewGrid("Expert tiers", "share of the coder's routing; tiers: "+t.Source)
	measured.Fill(g.Row().Label("", "Measured"), page.RoundPercent, deep, "with look-ahead")
	chance.Fill(g.Row().Label("", "Chance"), page.RoundPercent, deep, "with look-ahead")
	s.Table(page.Screens, g.Table())
}

// ShowTokens adds the positions at which the models differ most. bounded says that their KLDs are lower bounds.
func ShowTokens(s *page.Section, worst []WorstToken, bounded bool) {
	if len(worst) == 0 {
		return
	}
	probability := func(logarithm float64) string { return page.ThreeDigits(100*math.Exp(logarithm)) + " %" }
	var tokens []page.Token
	for _, t := range worst {
		detail := fmt.Sprintf("sequence %d, position %d; the ref gives the marked token %s, the coder %s",
			t.Sequence, t.Position, probability(t.RefLogProb), probability(t.CoderLogProb))
		tokens = append(tokens, page.Token{
			KLD: page.AtLeast(bounded, page.ThreeDigits)(t.KLD), Detail: page.Join(", ", t.Domain, detail),
			Context: t.Context, Text: t.Token, RefTop: t.RefTop1, CoderTop: t.CoderTop1,
		})
	}
	s.Note(page.Report, "Where the models differ most. The marked token is what the text has there. "+
		"A dot is a space, and other invisible characters are spelled out.")
	s.Add(page.Part{In: page.Screens, Tokens: tokens})
}

// llamaCpp keeps that tool's labels and decimals, so that the two outputs can be laid side by side.
func (b benchmark) llamaCpp(s *page.Section) {
	stats := b.LlamaCpp
	if stats == nil {
		return
	}
	fixed := func(value float64, decimals int) string {
		if math.Abs(value) >= 1e6 {
			return page.ThreeDigits(value)
		}
		return strconv.FormatFloat(value, 'f', decimals, 64)
	}
	g := page.NewGrid("As llama-perplexity prints it", "± one standard error, tokens taken as independent")
	row := func(label, value, rest string) {
		g.Row().Label("figure", label).Numeral("value", value).Text("error and unit", rest)
	}
	figure := func(label string, f StandardError, decimals int, unit string) {
		if f.Error != nil {
			unit = page.Join(" ", "±", fixed(*f.Error, decimals), unit)
		}
		row(label, fixed(f.Value, decimals), unit)
	}
	figure("Mean PPL(Q)", stats.PPLCoder, 6, "")
	figure("Mean PPL(base)", stats.PPLRef, 6, "")
	if stats.Correlation != nil {
		row("Cor(ln(PPL(Q)), ln(PPL(base)))", fixed(*stats.Correlation, 2), "%")
	} else {
		row("Cor(ln(PPL(Q)), ln(PPL(base)))", "undefined", "")
	}
	figure("Mean ln(PPL(Q)/PPL(base))", stats.LogPPLRatio, 6, "")
	figure("Mean PPL(Q)/PPL(base)", stats.PPLRatio, 6, "")
	figure("Mean PPL(Q)-PPL(base)", stats.PPLDifference, 6, "")
	figure("Mean KLD", stats.MeanKLD, 6, "")
	figure("Mean Δp", stats.MeanDeltaP, 3, "%")
	figure("RMS Δp", stats.RMSDeltaP, 3, "%")
	figure("Same top p", stats.SameTop, 3, "%")
	s.Table(page.Screens, g.Table().AsBare())
	s.Note(page.Report, "As in that tool, the error takes tokens as independent, so it is too small.")

	names := map[float64]string{100: "Maximum", 50: "Median", 0: "Minimum"}
	title := func(p Point) string {
		return fmt.Sprintf("%8s", cmp.Or(names[p.Percent], page.OneDecimal(p.Percent)+"%"))
	}
	for points := range slices.Chunk(stats.DeltaPPoints, 7) {
		g = page.NewGrid("", "").Row().Label("", "KLD")
		for _, point := range points {
			kld := " " // that tool has none at some points, and an empty cell would show a dash
			same := func(k Point) bool { return k.Percent == point.Percent }
			if i := slices.IndexFunc(stats.KLDPoints, same); i >= 0 {
				kld = fixed(stats.KLDPoints[i].Value, 6)
			}
			g.Numeral(title(point), kld)
		}
		g.Row().Label("", "Δp %")
		for _, point := range points {
			g.Numeral(title(point), fixed(point.Value, 3))
		}
		s.Table(page.Screens, g.Table())
	}
}
