package prune

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Pruning returns the sweep as a comparison holds it, under its model's name.
func (r Result) Pruning() Pruning {
	var variants []Variant
	var caveats []string
	for _, row := range r.Rows {
		variants, caveats = append(variants, row.Variant), append(caveats, row.Caveats...)
	}
	return newPruning(filepath.Base(r.Rows[0].Ref), variants, caveats)
}

// Page lays the sweep out.
func (r Result) Page(run results.Run) page.Page {
	whole, sweep := r.Rows[0], r.Pruning()
	const subtitle = "Each variant keeps K experts in every layer, and is compared with the unpruned model."
	p := run.NewPage("Pruning "+whole.Ref, subtitle, whole.Ref, whole.DataSource)
	p.Saved, p.Tables = "result.json, report.html, report.md, tables/, plots/", sweep.tables()
	verdict := p.AddVerdict(sweep.verdict())
	verdict.Note(page.Everywhere, whole.basis()...)
	verdict.Remarks(sweep.Caveats, run.Warnings)
	p.Add("Results").Tables(p.Tables, nil)
	p.AddFigures()

	routing := page.NewGrid("Without and with cache-prior routing (MoCE), with 95 % intervals", "")
	domains := page.NewGrid("Each domain, with 95 % intervals", "")
	for _, row := range r.Rows {
		routing.Row().Label("variant", row.Name)
		routing.Number("hit rate", page.ThreeDigits, row.HitRate).Interval(page.ThreeDigits, row.HitRateCI)
		routing.Number("with MoCE", page.ThreeDigits, row.HitRatePrior).Interval(page.ThreeDigits, row.HitRatePriorCI)
		routing.Number("mean KLD", page.ThreeDigits, row.MeanKLD).Interval(page.ThreeDigits, row.MeanKLDCI)
		routing.Number("with MoCE", page.ThreeDigits, row.PriorKLD).Interval(page.ThreeDigits, row.PriorKLDCI)
		for _, d := range row.Domains {
			domains.Row().Label("variant", row.Name).Label("domain", d.Name)
			domains.Number("mean KLD", page.ThreeDigits, &d.KLD.Value).Interval(page.ThreeDigits, d.KLD.CI)
			domains.Number("top-1 %", page.Percent, &d.Top1.Value).Interval(page.OneDecimal, d.Top1.CI)
			domains.Number("perplexity", page.FiveDigits, &d.Perplexity.Value)
			domains.Interval(page.ThreeDigits, d.Perplexity.CI)
		}
	}
	passed := func(s results.Sample) bool { return *s.Score == 1 }
	failed, note := page.FirstRows(slices.DeleteFunc(slices.Clone(r.Samples), passed))
	tasks := page.NewGrid("The rubric's failed tasks", note)
	for _, s := range failed {
		tasks.Row().Label("variant", s.Group).Label("task", s.ID)
		tasks.Text("reason", page.Shorten(s.Reason, page.MostOfCell))
		tasks.Text("response", page.Shorten(*s.Response, page.MostOfAnswer))
	}
	details := p.Add("Details")
	details.FoldTable(routing.Table())
	details.FoldTable(domains.Table())
	details.FoldTable(tasks.Table())

	var facts page.Facts
	facts.Add("Ref", whole.Ref)
	facts.Add("Rubric", whole.Rubric)
	facts.Add("Hardware", run.CPU)
	run.AddSettings(&p, facts)
	return p
}

// basis says, in sentences, what the figures of the sweep that a row belongs to rest on.
func (r Row) basis() []string {
	d, source := r.DeviceConstants, "given"
	if r.DeviceMeasured {
		source = "timed on this machine in a brief trial"
	}
	show := func(value *float64) string {
		if value == nil {
			return "unknown"
		}
		return page.ThreeDigits(*value)
	}
	data := r.DataSource
	if data == "sample" {
		data = "the built-in sample"
	}
	protected := "best " + page.Count(*r.Protect, "expert")
	if *r.Protect == 1 {
		protected = "best expert"
	}
	return []string{
		fmt.Sprintf("Experts were ranked on %s tokens. Quality is measured on the %s scored tokens in %s of %s, "+
			"and hit rates on all their %s tokens.", page.Thousands(r.CalibrationTokens),
			page.Thousands(r.ScoredTokens), page.Count(r.Sequences, "sequence"), data, page.Thousands(r.Tokens)),
		fmt.Sprintf("Cache-prior routing has lambda %v, and protects each token's %s.", *r.Lambda, protected),
		fmt.Sprintf("Speeds are modelled, from the constants of --device %s, which were %s: "+
			"prefill %s tok/s, decode %s ms a token, reads %s GB/s with one reader and %s with four.", d.Name, source,
			show(d.PrefillTokensPerSecond), show(d.ComputeMilliseconds), show(d.OneReader), show(d.FourReaders)),
	}
}
