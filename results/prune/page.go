package prune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// Pruning returns the sweep as a comparison holds it, under its model's name.
func (r Result) Pruning() Pruning {
	var variants []Variant
	var caveats []string
	for _, row := range r.Rows {
		variants, caveats = append(variants, row.Variant), append(caveats, row.Caveats...)
	}
	return newPruning(r.title(), variants, caveats)
}

func (r Result) title() string { return cmp.Or(r.Title, label.Title(r.Rows[0].Ref)) }

// Commands are command lines, word by word.
type Commands struct {
	Repeat []string   // the sweep; it holds no path
	Save   [][]string // each of the Choices, from the sweep's profile
}

// Page lays the sweep out.
func (r Result) Page(run results.Run, commands Commands) page.Page {
	whole, sweep := r.Rows[0], r.Pruning()
	subtitle := fmt.Sprintf("Each variant keeps some of the %d experts in every layer, "+
		"and is compared with the original model.", *whole.Experts)
	p := run.NewPage(r.title()+", pruned: size and quality", subtitle, whole.Ref, whole.DataSource)
	p.Saved = "result.json, " + page.If(r.Profile != nil, "profile.json, ") + "report.html, report.md, tables/, plots/"
	p.Tables = sweep.tables()
	for source := range strings.SplitSeq(whole.CalibrationSource, ", ") {
		p.Names.AddPath(source)
	}
	verdict := p.AddVerdict(sweep.sizeVerdicts()...)
	verdict.Say(page.Screens, sweep.speedVerdict())
	verdict.Note(page.Screens, whole.basis())
	verdict.Note(shownIf(sweep.missesCache()), whole.priorBasis())
	verdict.Note(shownIf(sweep.speedsDiffer()), whole.speedBasis())
	verdict.Remarks(sweep.Caveats, run.Warnings)
	for index, part := range verdict.Parts {
		if part.Caveats != nil { // which the card has further down, in its own words
			verdict.Parts[index].In = page.Screens
		}
	}
	sweep.addTables(p.Add("Results"))
	p.AddFigures()
	r.addCard(&p, sweep, run, commands.Repeat)
	if len(commands.Save) > 0 {
		var lines []string
		for _, command := range commands.Save {
			lines = append(lines, "  "+page.Command(command))
		}
		saving := p.Add("Saving a variant")
		saving.Say(page.Terminal, "To save a variant without a second calibration (change --keep, --criterion and "+
			"--write for another):")
		saving.Add(page.Part{In: page.Terminal, Lines: lines})
	}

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
	facts.Add("Scored on", run.GPU)
	run.AddSettings(&p, facts)
	return p
}

// shownIf keeps what does not matter to this sweep for the report.
func shownIf(matters bool) page.Forms {
	if matters {
		return page.Screens
	}
	return page.Report
}

func (p Pruning) missesCache() bool {
	return slices.ContainsFunc(p.Variants, func(v Variant) bool { return *v.HitRate < 1 })
}

func (p Pruning) addTables(section *page.Section) {
	section.Table(page.Screens, p.qualityTable())
	if p.missesCache() || p.speedsDiffer() {
		section.Table(page.Screens, p.speedTable())
		section.Table(page.Screens, p.routingTable())
		return
	}
	section.Note(page.Screens, p.speedNote())
	section.FoldTable(p.speedTable())
}

// basis says what the figures of the sweep that a row belongs to rest on.
func (r Row) basis() string {
	return fmt.Sprintf("Experts were ranked on %s tokens. Quality is measured on the %s scored tokens in %s of %s, "+
		"and hit rates on all their %s tokens.", page.Thousands(r.CalibrationTokens), page.Thousands(r.ScoredTokens),
		page.Count(r.Sequences, "sequence"), textName(r.DataSource), page.Thousands(r.Tokens))
}

func textName(source string) string {
	switch source {
	case "sample":
		return "the built-in sample"
	case "-":
		return "a piped text"
	}
	return source
}

func (r Row) priorBasis() string {
	protected := "best " + page.Count(*r.Protect, "expert")
	if *r.Protect == 1 {
		protected = "best expert"
	}
	return fmt.Sprintf("Cache-prior routing has lambda %v, and protects each token's %s.", *r.Lambda, protected)
}

func (r Row) speedBasis() string {
	d, source := r.DeviceConstants, "given"
	if r.DeviceMeasured {
		source = "timed on this machine in a brief trial"
	}
	return fmt.Sprintf("Speeds are modelled, from the constants of --device %s, which were %s: "+
		"prefill %s tok/s, decode %s ms a token, reads %s GB/s with one reader and %s with four.", d.Name, source,
		constant(d.PrefillTokensPerSecond), constant(d.ComputeMilliseconds), constant(d.OneReader),
		constant(d.FourReaders))
}

func constant(value *float64) string {
	if value == nil {
		return "unknown"
	}
	return page.ThreeDigits(*value)
}
