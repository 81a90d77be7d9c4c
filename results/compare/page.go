package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Selection lays out the verdict, the caveats and some of the tables for standard output.
func (c Comparison) Selection(tables []page.Table) page.Page {
	const mostDetailRows = 24 // a terminal only points to a longer table of details
	p := page.Page{Private: true, Saved: "result.json, report.html, report.md, tables/, plots/"}
	p.AddVerdict(c.Verdict...).Remarks(c.labelledCaveats(), nil)
	for _, t := range tables {
		s := p.Add("")
		if t.Detail && len(t.Rows) > mostDetailRows {
			s.Note(page.Terminal, t.Title+": --table "+t.Name+" prints its "+page.Count(len(t.Rows), "row")+".")
			s.Table(page.Card, withoutEqualSpeeds(t))
		} else {
			s.Table(page.Everywhere, t)
		}
	}
	return p
}

// mainTables are those of a model card besides the runs' own, by how their names start.
var mainTables = []string{"grades", "pruning", "kv-", "coverage"}

func isMain(t page.Table) bool {
	return slices.ContainsFunc(mainTables, func(start string) bool { return strings.HasPrefix(t.Name, start) })
}

// Page lays out the reports. Short names read better there, and the settings have the whole ones.
func (c Comparison) Page() page.Page {
	p := page.Page{Title: cmp.Or(c.Card.Title, c.title()), Subtitle: c.subtitle(), Footer: "Compared with moeval."}
	p.Names, p.Tables = c.names(), c.Tables()
	short := p.Names.Replacer()
	verdict := p.AddVerdict()
	for _, text := range c.Verdict {
		verdict.Say(page.Files, short(text))
	}
	c.cautions(verdict)
	isCaveat := func(warning string) bool { return slices.Contains(c.Caveats, warning) }
	verdict.Remarks(c.labelledCaveats(), slices.DeleteFunc(slices.Clone(c.Warnings), isCaveat))
	main := p.Add("Results")
	c.ShowResults(main, short)
	p.AddFigures()
	showTables(p.Tables, main, p.Add("Tables"))
	if len(c.Groups) > 0 {
		p.Card = c.card(p.Names, c.others(p.Tables)).Page()
	}

	each := p.Add("Each run's worst tokens and flips")
	groups, runs := page.NewGrid("", ""), page.NewGrid("Each run's model and source", "")
	for _, group := range c.Groups {
		groups.Row().Label("group", short(group.Title)).Text("ref", group.Ref).Text("data", group.DataSource)
		groups.Text("mode", group.Mode).Text("protocol", group.Protocol).Text("precision", group.Precision)
		for _, e := range group.Entries {
			runs.Row().Label("run", short(e.shown())).Text("model", e.Model).Text("source", e.Source)
			group.showWorst(each.Fold(short(e.shown()+page.If(len(c.Groups) > 1, ", in "+group.Title))), e)
		}
	}
	inputs := page.NewGrid("What was read", "")
	for _, path := range c.Inputs {
		inputs.Row().Text("file or folder", path)
	}
	settings := p.Add("Settings")
	settings.Table(page.Report, groups.Table())
	settings.FoldTable(runs.Table())
	settings.FoldTable(inputs.Table())
	return p
}

// ShowResults gives a report each group's table, and what to choose from it. short makes names fit to show.
func (c Comparison) ShowResults(s *page.Section, short func(string) string) {
	for _, group := range c.Groups {
		result := group.Result()
		t := result.Table(result.ForScreens(c.Card))
		t.Title = page.If(len(c.Groups) > 1, group.Title)
		s.Table(page.Report, t.Reworded(short))
		result.ShowChoice(s, page.Report)
	}
}

func showTables(tables []page.Table, main, others *page.Section) {
	const mostOpenRows = 12 // a longer table is folded, unless it is a main one
	for _, t := range tables {
		// The settings name each run's model, for which a ranking has no room.
		t = figureFirst(t.Keep(func(column int) bool { return t.Columns[column] != modelColumn }))
		switch {
		case isMain(t):
			main.Table(page.Files, withoutEqualSpeeds(t))
		case len(t.Rows) > mostOpenRows:
			t.Title += " (" + page.Count(len(t.Rows), "row") + ")"
			others.FoldTable(t)
		default:
			others.Table(page.Report, t)
		}
	}
}

// withoutEqualSpeeds keeps from the reports, as from a terminal, a sweep's modelled speeds that tell no variants apart.
func withoutEqualSpeeds(t page.Table) page.Table {
	if !strings.HasPrefix(t.Name, "pruning-speed") {
		return t
	}
	return t.Keep(func(column int) bool { return !t.Columns[column].Extra })
}

// others is a card's section on all that is no run.
func (c Comparison) others(tables []page.Table) *page.Section {
	s := &page.Section{Title: "Other results"}
	sentences, _ := c.judgeOthers()
	s.Say(page.Card, sentences...)
	for _, t := range tables {
		if isMain(t) {
			s.Table(page.Card, t)
		}
	}
	return s
}

// showWorst shows a few of a run's worst tokens and flips. Its own report has the rest.
func (g Group) showWorst(s *page.Section, e Entry) {
	const fewTokens, fewFlips = 3, 4
	var flips []results.Flip
	for _, f := range e.Flipped {
		flips = append(flips, results.Flip{Flipped: results.Flipped(f), Change: f.ScoreCoder - f.ScoreRef})
	}
	results.ShowTokens(s, e.WorstTokens[:min(len(e.WorstTokens), fewTokens)], e.LowerBound)
	results.ShowFlips(s, flips, fewFlips, g.Benchmark == results.LiveCodeBench && g.Mode == "probe")
}

// figureFirst moves a ranking's sizes behind the figure that it ranks by, which a phone then shows unscrolled.
func figureFirst(t page.Table) page.Table {
	from := slices.IndexFunc(t.Columns, func(c page.Column) bool { return strings.HasPrefix(c.Key, "model_") })
	to := slices.IndexFunc(t.Columns, func(c page.Column) bool { return c.Kind == page.IntervalColumn }) + 1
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

func (c Comparison) subtitle() string {
	measured, graded := 0, 0
	for _, group := range c.Groups {
		measured += len(group.Entries)
	}
	for _, grades := range c.Grades {
		graded += len(grades.Entries)
	}
	count := func(number int, noun string) string { return page.If(number > 0, page.Count(number, noun)) }
	kinds := []string{count(measured, "result"), count(graded, "grading")}
	for _, listing := range c.listings() {
		kinds = append(kinds, count(len(listing.Items()), listing.Noun()))
	}
	return page.Join(", ", append(kinds, count(len(c.Campaigns), "campaign"))...) + "." +
		page.If(measured > 0, " A coder is a model that was compared with its reference, the ref.")
}

// names collects all that may be a path or an address.
func (c Comparison) names() page.Names {
	names, sources := page.Names{}, slices.Clone(c.Inputs)
	var shown []string
	for _, item := range c.items() {
		shown, sources = append(shown, *item.Name), append(sources, item.Source)
		for _, model := range item.Models {
			names.Add(model)
		}
	}
	for _, campaign := range c.Campaigns {
		shown, sources = append(shown, campaign.Name), append(sources, campaign.Source)
	}
	for _, source := range sources {
		names.AddPath(source)
	}
	var refs, data []string
	for _, group := range c.Groups {
		refs, data = append(refs, group.Ref), append(data, group.DataSource)
	}
	names.AddDistinct(refs...)
	names.AddDistinct(data...)
	// A run's name is made of its model's and, where that is shared, its source's.
	public := names.Replacer()
	for _, name := range shown {
		names[name] = public(name)
	}
	names.AddDistinct(shown...)
	return names
}

// cautions says once what holds for any group.
func (c Comparison) cautions(s *page.Section) {
	var probe, sample, bounded bool
	for _, g := range c.Groups {
		probe = probe || g.probes()
		sample = sample || g.DataSource == "sample"
		bounded = bounded || g.bounded()
	}
	s.Caution(page.Files, page.If(probe,
		"A probe's score is not accuracy: it shows whether the coder still answers as the ref does."))
	s.Caution(page.Files, page.If(sample, `Results on "sample" use the small built-in data, not a real benchmark.`))
	s.Caution(page.Files, page.If(bounded, boundNote))
}
