package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// OfGrades reports on the grading of saved responses.
func OfGrades(grades results.Grades, run results.Run) (html, markdown []byte, err error) {
	type grade = results.Grade
	p := &sheet{Title: "Grades on " + grades.Task, Subtitle: "Saved responses, scored without running a model.", Footer: footer(run)}
	p.names = publicNames{}
	reasons, failed := map[string]int{}, 0
	var imperfect []grade
	for _, g := range grades.Samples {
		if g.Score == nil {
			failed++
			continue
		}
		reason, _, _ := strings.Cut(g.Reason, ":") // details follow the colon
		if reasons[reason]++; *g.Score < 1 {
			imperfect = append(imperfect, g)
		}
	}

	verdict := []part{sentence("The score is %.2f out of 100, on %s.", grades.Score, wording.Count(len(grades.Samples)-failed, "response"))}
	verdict = append(verdict, tables(true, page.Of("scores", "", "", slices.Sorted(maps.Keys(grades.Parts)),
		texts("part", func(name string) string { return name }),
		numbers("score", hundredth, func(name string) *float64 { return new(grades.Parts[name]) })))...)
	if failed > 0 {
		verdict = append(verdict, caution("%s FAILED. A failed request is in no score.", wording.Count(failed, "request")))
	}
	if slices.ContainsFunc(run.Fingerprints.Data, func(d results.DataFingerprint) bool { return d.Source == "sample" }) {
		verdict = append(verdict, caution("These are built-in sample problems, not the real benchmark."))
	}
	p.names.addInputs(run)
	p.add("Verdict", append(verdict, remarks(grades.Caveats, run.Warnings)...)...)

	commonest := slices.SortedFunc(maps.Keys(reasons), func(a, b string) int { return cmp.Or(reasons[b]-reasons[a], strings.Compare(a, b)) })
	p.add("Reasons", tables(false, page.Of("reasons", "", firstOf(len(commonest)), commonest[:min(len(commonest), mostRows)],
		counts("responses", func(reason string) int { return reasons[reason] }),
		texts("reason", func(reason string) string { return shorten(reason, mostOfCell) })))...)

	slices.SortStableFunc(imperfect, func(a, b grade) int { return cmp.Compare(*a.Score, *b.Score) })
	p.add("Responses below full marks", tables(false, page.Of("responses", "", firstOf(len(imperfect)), imperfect[:min(len(imperfect), mostRows)],
		texts("id", func(g grade) string { return g.ID }),
		texts("model", func(g grade) string { return g.Model }),
		numbers("score", wording.Tenth, func(g grade) *float64 { return new(100 * *g.Score) }),
		texts("answer", func(g grade) string { return shorten(orEmpty(g.Extracted), mostOfCell) }),
		texts("reason", func(g grade) string { return shorten(g.Reason, mostOfAnswer) })))...)
	p.add("Settings", settings(run)...)
	return p.render()
}
