package report

import (
	"slices"
	"strings"

	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// These bound what is shown of each run, whose own report has the rest.
const (
	mostTokensOfEntry = 3
	mostPairsOfEntry  = 4
)

// A table with more rows than this is folded, unless it is a main one.
const mostOpenRows = 12

// mainTables are those of a model card, by how their names start.
var mainTables = []string{"ranking", "costliest-layers", "grades", "pruning", "kv-", "coverage"}

// OfComparison reports on several runs or documents.
func OfComparison(c compare.Comparison, drawn []plots.Figure) (html, markdown []byte, err error) {
	p := &sheet{Title: "Comparison", Subtitle: subtitle(c), Footer: "Compared with moeval.", names: namesOf(c)}
	// Short names read better in the HTML too. Its settings have the whole ones.
	short := p.names.replacer()
	var verdict, main, others []part
	for _, text := range c.Verdict {
		verdict = append(verdict, sentence("%s", short(text)))
	}
	p.add("Verdict", slices.Concat(verdict, groupCautions(c.Groups), remarks(c.Caveats, c.Warnings))...)
	for _, t := range c.Tables() {
		switch t = renamed(t, short); {
		case isMain(t):
			main = append(main, tables(true, figureFirst(t))...)
		case len(t.Rows) > mostOpenRows:
			title := t.Title + " (" + wording.Count(len(t.Rows), "row") + ")"
			t.Title = ""
			others = append(others, folded(title, tables(false, t)...)...)
		default:
			others = append(others, tables(false, t)...)
		}
	}
	p.add("Results", main...)
	p.add("Figures", pictures(drawn)...)
	p.add("Tables", others...)

	var runs []part
	for _, group := range c.Groups {
		for _, entry := range group.Entries {
			title := entry.Name
			if len(c.Groups) > 1 {
				title += ", in " + group.Title
			}
			runs = append(runs, folded(short(title), entryParts(group, entry)...)...)
		}
	}
	p.add("Each run's worst tokens and flips", runs...)
	p.add("Settings", comparisonSettings(c, short)...)
	return p.render()
}

func isMain(t page.Table) bool {
	return slices.ContainsFunc(mainTables, func(start string) bool { return strings.HasPrefix(t.Name, start) })
}

// figureFirst moves a ranking's sizes behind the figure that it ranks by, which a phone then shows unscrolled.
func figureFirst(t page.Table) page.Table {
	from := slices.IndexFunc(t.Columns, func(c page.Column) bool { return strings.HasPrefix(c.Key, "model_") })
	to := slices.IndexFunc(t.Columns, func(c page.Column) bool { return c.Kind == page.Intervals }) + 1
	if from < 0 || to-2 <= from {
		return t
	}
	t.Columns = moveBack(t.Columns, from, to)
	for i, row := range t.Rows {
		t.Rows[i] = moveBack(row, from, to)
	}
	return t
}

// moveBack moves the two items before the place to, a figure and its interval, to the place from.
func moveBack[T any](items []T, from, to int) []T {
	return slices.Concat(items[:from], items[to-2:to], items[from:to-2], items[to:])
}

func subtitle(c compare.Comparison) string {
	var kinds []string
	add := func(number int, noun string) {
		if number > 0 {
			kinds = append(kinds, wording.Count(number, noun))
		}
	}
	measured, graded := 0, 0
	for _, group := range c.Groups {
		measured += len(group.Entries)
	}
	for _, grades := range c.Grades {
		graded += len(grades.Entries)
	}
	add(measured, "result")
	add(graded, "grading")
	add(len(c.Pruning), "pruning sweep")
	add(len(c.KV), "KV-cache document")
	add(len(c.Campaigns), "campaign")
	text := strings.Join(kinds, ", ") + "."
	if measured > 0 {
		text += " A coder is a model that was compared with its reference, the ref."
	}
	return text
}

// namesOf collects all that may be a path or an address.
func namesOf(c compare.Comparison) publicNames {
	names, sources := publicNames{}, slices.Clone(c.Inputs)
	var shown []string
	for _, group := range c.Groups {
		names.add(group.Ref)
		names.add(group.DataSource)
		for _, entry := range group.Entries {
			names.add(entry.Model)
			shown, sources = append(shown, entry.Name), append(sources, entry.Source)
		}
	}
	for _, grades := range c.Grades {
		for _, entry := range grades.Entries {
			shown, sources = append(shown, entry.Name), append(sources, entry.Source)
		}
	}
	for _, sweep := range c.Pruning {
		shown, sources = append(shown, sweep.Name), append(sources, sweep.Source)
	}
	for _, profiles := range c.KV {
		shown, sources = append(shown, profiles.Name), append(sources, profiles.Source)
		for _, model := range profiles.Models() {
			names.add(model)
		}
	}
	for _, campaign := range c.Campaigns {
		shown, sources = append(shown, campaign.Name), append(sources, campaign.Source)
	}
	for _, source := range sources {
		names[source] = lastElement(source)
	}
	// A run's name is made of its model's and, where that is shared, its source's.
	public := names.replacer()
	for _, name := range shown {
		names[name] = public(name)
	}
	names.addDistinct(shown...)
	return names
}

// groupCautions says once what holds for any group.
func groupCautions(groups []compare.Group) (parts []part) {
	add := func(text string, applies func(compare.Group, compare.Entry) bool) {
		if slices.ContainsFunc(groups, func(g compare.Group) bool {
			return slices.ContainsFunc(g.Entries, func(e compare.Entry) bool { return applies(g, e) })
		}) {
			parts = append(parts, caution("%s", text))
		}
	}
	add("A probe's score is not accuracy: it shows whether the coder still answers as the ref does.",
		func(g compare.Group, e compare.Entry) bool { return g.Mode == "probe" && len(e.Scores) > 0 })
	add("Results on \"sample\" use the small built-in data, not a real benchmark.",
		func(g compare.Group, _ compare.Entry) bool { return g.DataSource == "sample" })
	add("≥ marks a lower bound from a server's top tokens, not comparable with a full KLD.",
		func(_ compare.Group, e compare.Entry) bool { return e.LowerBound })
	return parts
}

func entryParts(group compare.Group, entry compare.Entry) []part {
	var flips []flip
	for _, f := range entry.Flipped {
		flips = append(flips, flip{f, f.ScoreCoder - f.ScoreRef})
	}
	return slices.Concat(
		worstTokens(entry.WorstTokens[:min(len(entry.WorstTokens), mostTokensOfEntry)], entry.LowerBound),
		flipParts(flips, mostPairsOfEntry, group.Benchmark == results.LiveCodeBench && group.Mode == "probe", nil))
}

func comparisonSettings(c compare.Comparison, short func(string) string) []part {
	type group = compare.Group
	parts := tables(false, page.Of("groups", "", "", c.Groups,
		texts("group", func(g group) string { return g.Title }),
		texts("ref", func(g group) string { return g.Ref }),
		texts("data", func(g group) string { return g.DataSource }),
		texts("mode", func(g group) string { return g.Mode }),
		texts("protocol", func(g group) string { return g.Protocol }),
		texts("precision", func(g group) string { return g.Precision })))
	type entry = compare.Entry
	var entries []entry
	for _, g := range c.Groups {
		entries = append(entries, g.Entries...)
	}
	parts = append(parts, folded("Each run's model and source", tables(false, page.Of("runs", "", "", entries,
		texts("run", func(e entry) string { return short(e.Name) }),
		texts("model", func(e entry) string { return e.Model }),
		texts("source", func(e entry) string { return e.Source })))...)...)
	return append(parts, folded("What was read", tables(false, page.Of("inputs", "", "", c.Inputs,
		texts("file or folder", func(path string) string { return path })))...)...)
}
