package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// kld shows a KLD, marked if it is a lower bound.
func (b benchmark) kld(value float64) string { return wording.AtLeast(b.Block) + wording.Three(value) }

// divergenceFigures starts with the three headline figures.
func (b benchmark) divergenceFigures() []tile {
	kld := func(label string, value float64, interval *metrics.Interval) tile {
		return tile{label + ", nats", b.kld(value), between(interval, wording.Three)}
	}
	overall := b.Measured()
	return []tile{
		kld("Mean KLD", b.MeanKLD, b.MeanKLDCI),
		{"Top-1 agreement", wording.Percent(b.Top1) + " %", between(b.Top1CI, wording.Percent)},
		{"Perplexity change", wording.Signed(overall.Delta), between(overall.DeltaCI, wording.Signed)},
		{"Coder's perplexity", wording.Five(overall.Coder), between(overall.CoderCI, wording.Three)},
		{"Ref's perplexity", wording.Five(overall.Ref), between(overall.RefCI, wording.Three)},
		{"Top-5 agreement", wording.Percent(b.Top5) + " %", between(b.Top5CI, wording.Percent)},
		{"RMS change Δp", wording.Three(b.RMSDeltaP) + " %", between(b.RMSDeltaPCI, wording.Three)},
		kld("Median KLD", b.MedianKLD, b.MedianKLDCI),
		kld("p90 KLD", b.P90KLD, b.P90KLDCI),
		kld("p99 KLD", b.P99KLD, b.P99KLDCI),
		kld("p99.9 KLD", b.P999KLD, b.P999KLDCI),
		kld("Largest KLD", b.MaxKLD, nil),
	}
}

func (b benchmark) divergence() []part {
	if b.Divergence == nil {
		return nil
	}
	parts := tables(false, tileTable("Divergence",
		"Top-5: the ref's choice is among the coder's five. Δp: the change in the true token's probability.", b.divergenceFigures()))
	if len(b.Domains) < 2 {
		return parts
	}
	type domain = results.Domain
	aside := ""
	if b.Headline != nil {
		aside = "The built-in code passages count only in their own row."
	}
	return append(parts, tables(b.name == results.KLD, page.Of("domains", "Domains", aside, b.Domains,
		texts("domain", func(d domain) string { return d.Name }),
		counts("tokens", func(d domain) int { return d.ScoredTokens }),
		numbers("mean KLD, nats", b.kld, func(d domain) *float64 { return &d.MeanKLD }),
		intervals(wording.Three, func(d domain) *metrics.Interval { return d.MeanKLDCI }),
		numbers("top-1 %", wording.Percent, func(d domain) *float64 { return &d.Top1 }),
		numbers("ref's perplexity", wording.Five, func(d domain) *float64 { return &d.Ref }),
		numbers("coder's", wording.Five, func(d domain) *float64 { return &d.Coder }),
		numbers("change", wording.Signed, func(d domain) *float64 { return &d.Delta }),
		intervals(wording.Signed, func(d domain) *metrics.Interval { return d.DeltaCI })))...)
}

func scoreTable(title, note string, scores []results.Score) page.Table {
	type score = results.Score
	return page.Of("scores", title, note, scores,
		texts("score", func(s score) string { return s.Name }),
		counts("problems", func(s score) int { return s.Problems }),
		numbers("ref", wording.Tenth, func(s score) *float64 { return s.Ref }),
		intervals(wording.Whole, func(s score) *metrics.Interval { return s.RefCI }),
		numbers("coder", wording.Tenth, func(s score) *float64 { return s.Coder }),
		intervals(wording.Whole, func(s score) *metrics.Interval { return s.CoderCI }),
		numbers("paired change", wording.Points, func(s score) *float64 { return s.Delta }),
		intervals(wording.SignedTenth, func(s score) *metrics.Interval { return s.DeltaCI }),
		texts("answered by both", func(s score) string {
			if s.AnsweredCoder == s.Problems && s.AnsweredRef == s.Problems {
				return ""
			}
			return wording.Thousands(min(s.AnsweredRef, s.AnsweredCoder))
		}))
}

func (b benchmark) scores() []part {
	task, g := b.Task, b.Generation
	if task == nil {
		return nil
	}
	title, rows := "Probe scores, which are not accuracy", slices.Clone(task.Headlines)
	if len(rows) == 0 {
		rows = []results.Score{task.Score}
		rows[0].Name = b.scoreName()
	}
	rows = append(rows, task.Categories...)
	if b.name != results.LongBench && len(task.Groups) > 1 {
		rows = append(rows, task.Groups...)
	}
	if g != nil {
		if title = "Scores"; len(g.PassAtK) > 1 {
			rows = append(rows, g.PassAtK...)
		}
	}
	parts := tables(g != nil && len(rows) > 1, scoreTable(title, "Scores run from 0 to 100. The intervals are over problems.", rows))
	if b.name == results.LongBench {
		parts = append(parts, tables(len(task.Categories) == 0, scoreTable("Tasks", "", task.Groups))...)
	}
	return slices.Concat(parts, []part{b.changes()}, b.responses())
}

func (b benchmark) changes() part {
	all := []fact{{"Same answer", wording.Percent(b.Task.Agreement) + " %" + within(b.Task.AgreementCI, wording.Tenth)}, {"Edition", b.Task.Edition}}
	if f := b.Flips; f != nil {
		all = append(all, fact{"Flips", fmt.Sprintf("the coder scores lower on %s and higher on %d (exact p = %.2g)",
			wording.Count(f.RightToWrong, "problem"), f.WrongToRight, f.McNemarP)})
	}
	if g := b.Generation; g != nil && g.Parting != nil {
		text := fmt.Sprintf("%d of %d identical", g.Parting.Identical, g.Parting.Compared)
		if g.Parting.Median != nil && g.Parting.Earliest != nil {
			text += fmt.Sprintf("; the rest part at token %g (median), %d (earliest)", *g.Parting.Median, *g.Parting.Earliest)
		}
		all = append(all, fact{"Greedy text", text})
	}
	if b.AIME != nil {
		all = append(all, fact{"Probe", wording.ProbeContexts[b.AIME.ProbeContext]})
	}
	if b.LCB != nil {
		all = append(all, fact{"Window", b.LCB.Window}, fact{"Difficulties", b.LCB.DifficultySplit})
	}
	return facts(all...)
}

func (b benchmark) responses() []part {
	g := b.Generation
	if g == nil {
		return nil
	}
	type effort struct {
		model                         string
		failed, truncated, unanswered int
		tokens                        *int
	}
	parts := tables(false, page.Of("responses", "Responses", "", []effort{
		{"ref", g.FailedRef, g.TruncatedRef, g.NoAnswerRef, g.CompletionTokensRef},
		{"coder", g.FailedCoder, g.TruncatedCoder, g.NoAnswerCoder, g.CompletionTokensCoder},
	},
		texts("model", func(e effort) string { return e.model }),
		counts("requests", func(effort) int { return g.Requests }),
		counts("failed", func(e effort) int { return e.failed }),
		counts("truncated", func(e effort) int { return e.truncated }),
		counts("no answer", func(e effort) int { return e.unanswered }),
		numerals("tokens written", func(e effort) string {
			if e.tokens == nil {
				return ""
			}
			return wording.Thousands(*e.tokens)
		})))
	samples := b.folder.Samples
	if i := slices.IndexFunc(samples, func(s results.Sample) bool { return s.Error != nil && s.Benchmark == b.name }); i >= 0 {
		parts = append(parts, note("First failure: %s", shorten(*samples[i].Error, mostOfAnswer)))
	}
	return parts
}

func (b benchmark) tiers() []part {
	t := b.Tiers
	if t == nil {
		return nil
	}
	type share struct {
		tier             string
		measured, chance *float64
	}
	shares := []share{
		{"hot", &t.Hot, &t.ChanceHot},
		{"warm", &t.Warm, new(t.ChanceHotWarm - t.ChanceHot)},
		{"cold", &t.Cold, new(100 - t.ChanceHotWarm)},
		{"hot + warm", &t.HotWarm, &t.ChanceHotWarm},
		{fmt.Sprintf("in layers %d to %d", t.DeepFirst, t.DeepLast), &t.Deep, nil},
	}
	if t.LookAhead != nil {
		shares = append(shares, share{"with look-ahead", t.LookAhead, nil})
	}
	return tables(false, page.Of("tiers", "Expert tiers", "Shares of the coder's routing. Tiers: "+t.Source+".", shares,
		texts("tier", func(s share) string { return s.tier }),
		numbers("measured", wording.Tenths, func(s share) *float64 { return s.measured }),
		numbers("by chance", wording.Tenths, func(s share) *float64 { return s.chance })))
}

// llamaCpp keeps that tool's labels and decimals.
func (b benchmark) llamaCpp() []part {
	s := b.LlamaCpp
	if s == nil {
		return nil
	}
	type line struct {
		label string
		results.StandardError
		decimals int
	}
	lines := []line{{"Mean PPL(Q)", s.PPLCoder, 6}, {"Mean PPL(base)", s.PPLRef, 6}}
	if s.Correlation != nil {
		lines = append(lines, line{"Cor(ln(PPL(Q)), ln(PPL(base))), %", results.StandardError{Value: *s.Correlation}, 2})
	}
	lines = append(lines, line{"Mean ln(PPL(Q)/PPL(base))", s.LogPPLRatio, 6}, line{"Mean PPL(Q)/PPL(base)", s.PPLRatio, 6},
		line{"Mean PPL(Q)-PPL(base)", s.PPLDifference, 6}, line{"Mean KLD", s.MeanKLD, 6},
		line{"Mean Δp, %", s.MeanDeltaP, 3}, line{"RMS Δp, %", s.RMSDeltaP, 3}, line{"Same top p, %", s.SameTop, 3})
	fixed := func(value *float64, decimals int) string {
		return page.Number(value, func(v float64) string { return strconv.FormatFloat(v, 'f', decimals, 64) }).Text
	}
	main := page.Of("llama-cpp", "As llama-perplexity prints it", "As in that tool, the error takes tokens as independent, so it is too small.", lines,
		texts("figure", func(l line) string { return l.label }),
		numerals("value", func(l line) string { return fixed(&l.Value, l.decimals) }),
		numerals("standard error", func(l line) string { return fixed(l.Error, l.decimals) }))
	points := page.Of("llama-cpp-points", "", "", s.DeltaPPoints,
		texts("point", func(p results.Point) string {
			return cmp.Or(map[float64]string{100: "Maximum", 50: "Median", 0: "Minimum"}[p.Percent], wording.Tenths(p.Percent))
		}),
		numerals("KLD", func(p results.Point) string {
			if i := slices.IndexFunc(s.KLDPoints, func(k results.Point) bool { return k.Percent == p.Percent }); i >= 0 {
				return fixed(&s.KLDPoints[i].Value, 6)
			}
			return ""
		}),
		numerals("Δp, %", func(p results.Point) string { return fixed(&p.Value, 3) }))
	return append(tables(true, main), folded("Its percentiles", tables(false, points)...)...)
}
