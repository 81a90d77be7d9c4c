package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// Page lays out the grading of saved responses.
func (d Grades) Page(run Run) page.Page {
	counts, failed := map[string]int{}, 0
	var imperfect []Grade
	for _, grade := range d.Samples {
		if grade.Score == nil {
			failed++
			continue
		}
		reason, _, _ := strings.Cut(grade.Reason, ":") // details follow the colon
		counts[reason]++
		if *grade.Score < 1 {
			imperfect = append(imperfect, grade)
		}
	}

	p := run.NewPage("Grades on "+d.Task, "Saved responses, scored without running a model.")
	responses := page.Count(len(d.Samples)-failed, "response")
	verdict := p.AddVerdict(fmt.Sprintf("The score is %.2f out of 100, on %s.", d.Score, responses))
	failures := page.Count(failed, "request") + " FAILED. A failed request is in no score."
	verdict.Caution(page.Everywhere, page.If(failed > 0, failures))
	sample := slices.ContainsFunc(run.Fingerprints.Data, func(data DataFingerprint) bool {
		return data.Source == "sample"
	})
	verdict.Caution(page.Everywhere, page.If(sample, sampleProblems))
	g := page.NewGrid("", "")
	for _, name := range slices.Sorted(maps.Keys(d.Parts)) {
		g.Row().Label("part", name).Number("score", page.TwoDecimals, new(d.Parts[name]))
	}
	verdict.Table(page.Everywhere, g.Table())
	verdict.Remarks(d.Caveats, run.Warnings)

	commonestFirst := func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }
	reasons, note := page.FirstRows(slices.SortedFunc(maps.Keys(counts), commonestFirst))
	g = page.NewGrid("", note)
	for _, reason := range reasons {
		g.Row().Count("responses", counts[reason]).Naming().Text("reason", page.Shorten(reason, page.MostOfCell))
	}
	t := g.Table()
	t.Most = 8
	p.Add("Reasons").Table(page.Screens, t)

	slices.SortStableFunc(imperfect, func(a, b Grade) int { return cmp.Compare(*a.Score, *b.Score) })
	imperfect, note = page.FirstRows(imperfect)
	g = page.NewGrid("", note)
	for _, grade := range imperfect {
		g.Row().Label("id", grade.ID).Text("model", grade.Model).Number("score", outOf100, grade.Score)
		g.Text("answer", page.Shorten(orEmpty(grade.Extracted), page.MostOfCell))
		g.Text("reason", page.Shorten(grade.Reason, page.MostOfAnswer))
	}
	p.Add("Responses below full marks").Table(page.Report, g.Table())
	run.AddSettings(&p, nil)
	return p
}
