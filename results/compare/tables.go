package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// Tables lays the comparison out, section by section, each one's main table first. A table's name has a number from
// its second use on. No table holds a local path.
func (c Comparison) Tables() []page.Table {
	var tables []page.Table
	for _, group := range c.Groups {
		tables = append(tables, group.tables()...)
	}
	for _, grades := range c.Grades {
		tables = append(tables, grades.table(), pairTable(grades.Title, Score, grades.Pairs, len(grades.Entries)))
	}
	for _, listing := range c.listings() {
		tables = append(tables, listing.Tables()...)
	}
	for _, campaign := range c.Campaigns {
		tables = append(tables, campaign.tables()...)
	}
	tables = slices.DeleteFunc(tables, func(t page.Table) bool {
		return !slices.ContainsFunc(t.Columns, func(column page.Column) bool { return !column.Names })
	})
	uses, public := map[string]int{}, c.names().Replacer()
	for i, t := range tables {
		uses[t.Name]++
		tables[i] = t.Reworded(public)
		tables[i].Name += page.If(uses[t.Name] > 1, fmt.Sprint("-", uses[t.Name]))
	}
	return tables
}

func (g Grades) table() page.Table {
	t := page.NewGrid(g.Title, apartNote(g.Apart))
	for _, e := range g.Entries {
		t.Row().Number("rank", page.Grouped, page.Float(e.Rank)).Naming().Label("run", e.Name)
		t.Number("score", page.TwoDecimals, &e.Score).Interval(page.OneDecimal, e.ScoreCI)
		t.Count("problems", e.Problems).Key("scored_problems").Count("failed requests", e.Failed).Key("failed_requests")
	}
	return t.Table().Named("grades")
}

func apartNote(reasons []string) string {
	return page.If(len(reasons) > 0, "Not ranked with the others: "+strings.Join(reasons, "; ")+".")
}

// pairTable lists the pairs of one figure: of many runs, only neighbours and the first against each other one.
func pairTable(title, figure string, all []Pair, runs int) page.Table {
	const few = 5
	all = slices.DeleteFunc(slices.Clone(all), func(p Pair) bool { return p.Figure != figure })
	distant := func(p Pair) bool { return runs > few && !p.Neighbours && p.First != all[0].First }
	pairs := slices.DeleteFunc(slices.Clone(all), distant)
	name, what, units, show, showEnd := "paired-kld", "mean KLD", "sequences", page.Signed, page.Signed
	if figure == Score {
		name, what, units, show, showEnd = "paired-scores", "score", "problems", page.Points, page.SignedDecimal
	}
	holm := fmt.Sprintf(" after Holm's correction for the %d pairs; an interval is for its pair alone", len(all))
	note := "The second run's " + what + " minus the first's, on the same " + units + ". " +
		"A difference is real if p is below 0.05" + page.If(len(all) > 1, holm) + "." +
		page.If(len(pairs) < len(all), " result.json has every pair.")
	t := page.NewGrid(title+": paired differences in "+what, note)
	for _, p := range pairs {
		t.Row().Label("first", p.First).Label("second", p.Second)
		t.Number("difference", show, &p.Difference).Interval(showEnd, p.CI)
		t.Text("verdict", p.Verdict).Number("p", showP, p.AdjustedP).Key("p_holm")
	}
	return t.Table().Named(name).AsDetail()
}

// showP never rounds a p-value up to the level, or down to 0.
func showP(p float64) string {
	if p < 0.001 {
		return "< 0.001"
	} else if p < 0.05 {
		p = min(p, 0.049)
	}
	return page.ThreeDecimals(p)
}

func (c Campaign) tables() []page.Table {
	plan := "A plan with no results, of revision " + cmp.Or(c.Revision, "unknown") + "."
	coverage := page.NewGrid(c.Name+": cells by model and back ends", plan)
	for row, model := range c.Models {
		coverage.Row().Label("model", model)
		for column, backends := range c.Backends {
			coverage.Count(backends, c.Coverage[row][column])
		}
	}
	cells := page.NewGrid(c.Name+": cells", "")
	for i, cell := range c.Cells {
		cells.Row().Count("cell", i+1).Naming().Text("model", cell.Model)
		cells.Text("back ends", cell.Backends).Key("backends")
		cells.Text("strategy", cell.Strategy).Text("devices", cell.Devices)
		cells.Number("ranks", page.Grouped, page.Float(cell.Ranks)).Key("mpi_ranks")
		cells.Number("context", page.NoDecimals, page.Float(cell.Context)).Key("context_length")
		cells.Text("checks", strings.Join(cell.Checks, " ")).Text("id", cell.ID)
	}
	checks := page.NewGrid(c.Name+": planned checks", "")
	for _, check := range Checks {
		lacks := func(cell Cell) bool { return !slices.Contains(cell.Checks, check) }
		checks.Row().Label("check", check).Count("cells", len(slices.DeleteFunc(slices.Clone(c.Cells), lacks)))
	}
	return []page.Table{
		coverage.Table().Named("coverage"), checks.Table().Named("checks"), cells.Table().Named("cells").AsDetail(),
	}
}
