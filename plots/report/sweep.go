package report

import (
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/prune"
	"github.com/moeval/moeval/results/wording"
)

// OfSweep reports on a pruning sweep. c is the comparison of that sweep alone.
func OfSweep(sweep prune.Result, run results.Run, c compare.Comparison, drawn []plots.Figure) (html, markdown []byte, err error) {
	whole := sweep.Rows[0]
	p := &sheet{Subtitle: "Each variant keeps K experts in every layer, and is compared with the unpruned model.", Footer: footer(run), names: namesOf(c)}
	p.Title = "Pruning " + p.names.add(whole.Ref)
	p.names.add(whole.DataSource)
	var verdict []part
	for _, text := range slices.Concat(c.Verdict, whole.Basis()) {
		verdict = append(verdict, sentence("%s", p.names.replacer()(text)))
	}
	p.names.addInputs(run)
	p.add("Verdict", append(verdict, remarks(c.Caveats, run.Warnings)...)...)
	p.add("Results", tables(true, c.Tables()...)...)
	p.add("Figures", pictures(drawn)...)
	p.add("Details", slices.Concat(sweepRouting(sweep.Rows), sweepDomains(sweep.Rows), failedTasks(sweep.Samples))...)
	p.add("Settings", settings(run, fact{"Ref", whole.Ref}, fact{"Rubric", whole.Rubric}, fact{"Hardware", run.CPU})...)
	return p.render()
}

func sweepRouting(rows []prune.Row) []part {
	type row = prune.Row
	estimate := func(heading string, of func(row) (*float64, *metrics.Interval)) page.Field[row] {
		return texts(heading, func(r row) string {
			value, interval := of(r)
			return wording.Three(*value) + " " + wording.Span(interval, wording.Three)
		})
	}
	return folded("Without and with cache-prior routing (MoCE), with 95 % intervals", tables(false, page.Of("routing", "", "", rows,
		texts("variant", func(r row) string { return r.Name }),
		estimate("hit rate", func(r row) (*float64, *metrics.Interval) { return r.HitRate, r.HitRateCI }),
		estimate("hit rate with MoCE", func(r row) (*float64, *metrics.Interval) { return r.HitRatePrior, r.HitRatePriorCI }),
		estimate("mean KLD", func(r row) (*float64, *metrics.Interval) { return r.MeanKLD, r.MeanKLDCI }),
		estimate("mean KLD with MoCE", func(r row) (*float64, *metrics.Interval) { return r.PriorKLD, r.PriorKLDCI })))...)
}

func sweepDomains(rows []prune.Row) []part {
	type cell struct {
		variant string
		prune.Domain
	}
	var cells []cell
	for _, row := range rows {
		for _, domain := range row.Domains {
			cells = append(cells, cell{row.Name, domain})
		}
	}
	return folded("Each domain, with 95 % intervals", tables(false, page.Of("domains", "", "", cells,
		texts("variant", func(c cell) string { return c.variant }),
		texts("domain", func(c cell) string { return c.Name }),
		texts("mean KLD", func(c cell) string { return wording.Three(c.KLD.Value) + " " + wording.Span(c.KLD.CI, wording.Three) }),
		texts("top-1 %", func(c cell) string {
			return wording.Percent(c.Top1.Value) + " " + wording.Span(c.Top1.CI, wording.Tenth)
		}),
		texts("perplexity", func(c cell) string {
			return wording.Five(c.Perplexity.Value) + " " + wording.Span(c.Perplexity.CI, wording.Three)
		})))...)
}

func failedTasks(samples []results.Sample) []part {
	type sample = results.Sample
	failed := slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return *s.Score == 1 })
	return folded("The rubric's failed tasks", tables(false, page.Of("tasks", "", firstOf(len(failed)), failed[:min(len(failed), mostRows)],
		texts("variant", func(s sample) string { return s.Group }),
		texts("task", func(s sample) string { return s.ID }),
		texts("reason", func(s sample) string { return shorten(s.Reason, mostOfCell) }),
		texts("response", func(s sample) string { return shorten(*s.Response, mostOfAnswer) })))...)
}
