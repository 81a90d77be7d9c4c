package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// Tables lays the comparison out, section by section, each one's main table first. A table's name gets a
// number from its second use on.
func (c Comparison) Tables() []page.Table {
	var tables []page.Table
	for _, group := range c.Groups {
		tables = append(tables, group.Tables()...)
	}
	for _, grades := range c.Grades {
		tables = append(tables, grades.table(), pairTable(grades.Title, Score, grades.Pairs, len(grades.Entries)))
	}
	for _, sweep := range c.Pruning {
		tables = append(tables, sweep.tables()...)
	}
	tables = append(tables, c.kvRatioTable())
	for _, document := range c.KV {
		tables = append(tables, document.tables()...)
	}
	for _, campaign := range c.Campaigns {
		tables = append(tables, campaign.tables()...)
	}
	tables = slices.DeleteFunc(tables, func(t page.Table) bool {
		return !slices.ContainsFunc(t.Columns, func(column page.Column) bool { return !column.Names })
	})
	uses := map[string]int{}
	for i, t := range tables {
		if uses[t.Name]++; uses[t.Name] > 1 {
			tables[i].Name = fmt.Sprint(t.Name, "-", uses[t.Name])
		}
	}
	return tables
}

// Markdown is the verdict, the caveats and the given tables.
func (c Comparison) Markdown(tables []page.Table) string {
	var parts []string
	for _, sentence := range c.Verdict {
		parts = append(parts, page.EscapeMarkdown(sentence)+"\n")
	}
	for _, text := range c.Caveats {
		parts = append(parts, "**Caveat:** "+page.EscapeMarkdown(text)+"\n")
	}
	for _, t := range tables {
		parts = append(parts, t.Markdown(2))
	}
	return strings.Join(parts, "\n")
}

func (g Grades) table() page.Table {
	return page.Of("grades", g.Title, apartNote(g.Apart), g.Entries,
		naming(integer("rank", "rank", func(e Graded) *int { return e.Rank })),
		naming(textCell("run", "run", func(e Graded) string { return e.Name })),
		numberCell("score", "score", hundredths, func(e Graded) *float64 { return &e.Score }),
		interval("score", wording.Tenth, func(e Graded) *metrics.Interval { return e.ScoreCI }),
		integer("problems", "scored_problems", func(e Graded) *int { return &e.Problems }),
		integer("failed requests", "failed_requests", func(e Graded) *int { return &e.Failed }))
}

func apartNote(reasons []string) string {
	if len(reasons) == 0 {
		return ""
	}
	return "Not ranked with the others: " + strings.Join(reasons, "; ") + "."
}

// pairTable lists the pairs of one figure: of many runs, only neighbours and the first against each other one.
func pairTable(title, figure string, all []Pair, runs int) page.Table {
	const few = 5
	all = slices.DeleteFunc(slices.Clone(all), func(p Pair) bool { return p.Figure != figure })
	pairs := slices.DeleteFunc(slices.Clone(all), func(p Pair) bool { return runs > few && !p.Neighbours && p.First != all[0].First })
	name, what, units, show, showEnd := "paired-kld", "mean KLD", "sequences", wording.Signed, wording.Signed
	if figure == Score {
		name, what, units, show, showEnd = "paired-scores", "score", "problems", wording.Points, wording.SignedTenth
	}
	note := "The second run's " + what + " minus the first's, on the same " + units + ". A difference is real if p is below 0.05"
	if len(all) > 1 {
		note += fmt.Sprintf(" after Holm's correction for the %d pairs; an interval is for its pair alone", len(all))
	}
	if note += "."; len(pairs) < len(all) {
		note += " result.json has every pair."
	}
	return page.Of(name, title+": paired differences in "+what, note, pairs,
		naming(textCell("first", "first", func(p Pair) string { return p.First })),
		naming(textCell("second", "second", func(p Pair) string { return p.Second })),
		numberCell("difference", "difference", show, func(p Pair) *float64 { return &p.Difference }),
		interval("difference", showEnd, func(p Pair) *metrics.Interval { return p.CI }),
		textCell("verdict", "verdict", func(p Pair) string { return p.Verdict }),
		numberCell("p", "p_holm", showP, func(p Pair) *float64 { return p.AdjustedP }))
}

// showP never rounds a p-value up to the level, or down to 0.
func showP(p float64) string {
	if p < 0.001 {
		return "< 0.001"
	} else if p < 0.05 {
		p = min(p, 0.049)
	}
	return fmt.Sprintf("%.3f", p)
}
