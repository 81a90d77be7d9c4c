package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Words is an outcome as it is shown. Those that need attention stand out without colour.
func (o Outcome) Words() string {
	if o == Fail || o == Timeout {
		return strings.ToUpper(string(o))
	}
	return strings.ReplaceAll(string(o), "_", " ")
}

// Verdict says in a sentence what came of the campaign.
func (d Document) Verdict() string {
	cells := page.Count(len(d.Cells), "cell")
	switch {
	case d.DryRun:
		return "A plan of " + cells + ". Nothing was run."
	case d.CheckCounts.Pass+d.CheckCounts.Fail+d.CheckCounts.Timeout == 0:
		return "Nothing ran, so nothing passed."
	}
	return fmt.Sprintf("%d of %s passed%s. Of the checks, %d passed%s.",
		d.CellCounts.Pass, cells, d.CellCounts.others(), d.CheckCounts.Pass, d.CheckCounts.others())
}

func (c Counts) others() (text string) {
	for i, count := range []int{c.Fail, c.Timeout, c.Unsupported, c.NotRun} {
		if count > 0 {
			text += fmt.Sprintf(", %d %s", count, []string{"failed", "timed out", "unsupported", "not run"}[i])
		}
	}
	return text
}

// Finding is a reason, and the checks of one block that did not pass for it.
type Finding struct {
	Block   string
	Checks  []string
	Outcome Outcome
	Detail  string
}

// Findings lists what kept a cell from passing.
func (c Cell) Findings() (findings []Finding) {
	for _, block := range c.Blocks {
		for _, check := range block.Checks {
			if !check.Weighs() {
				continue
			}
			same := func(f Finding) bool {
				return f.Block == block.Label() && f.Outcome == check.Outcome && f.Detail == check.Detail
			}
			if at := slices.IndexFunc(findings, same); at >= 0 {
				findings[at].Checks = append(findings[at].Checks, check.Name)
			} else {
				findings = append(findings, Finding{block.Label(), []string{check.Name}, check.Outcome, check.Detail})
			}
		}
	}
	return findings
}

func (f Finding) String() string {
	checks := strings.Join(f.Checks, ", ")
	if len(f.Checks) > 4 {
		checks = page.Count(len(f.Checks), "check")
	}
	return fmt.Sprintf("%s, %s, %s: %s", f.Block, checks, f.Outcome.Words(), f.Detail)
}

// Page lays out a campaign that was run.
func (d Document) Page(run results.Run) page.Page {
	const subtitle = "Each cell is a model and its server's arguments. " +
		"It passes only if every check that it requires does."
	p := run.NewPage("Campaign "+d.Manifest, subtitle, d.Manifest, d.Ref)
	p.Saved, p.Tables = "result.json, junit.xml, exchanges.jsonl, report.html, report.md, tables/", d.tables()
	p.AddVerdict(d.Verdict()).Remarks(d.Caveats, run.Warnings)
	main, failures, details := p.Add("Results"), p.Add("What did not pass"), p.Add("Details")
	main.Tables(p.Tables, details)
	for _, cell := range d.Cells {
		p.Names.Add(cell.Model)
		findings := page.List{Title: fmt.Sprintf("#%d %s", cell.Number, cell.ID)}
		for _, finding := range cell.Findings() {
			findings.Items = append(findings.Items, finding.String())
		}
		if len(findings.Items) > 0 && !d.DryRun {
			failures.Add(page.Part{In: page.Everywhere, List: &findings})
		}
		var servers page.Facts
		for _, block := range cell.Blocks {
			if block.Command != nil {
				p.Names.Add(block.Command[0])
			}
			servers.Add(block.Label(), cmp.Or(page.Command(block.Command), block.URL))
		}
		details.Fold("The servers of "+findings.Title).Facts(page.Report, servers)
	}
	var facts page.Facts
	facts.Add("Manifest's revision", d.Revision)
	facts.Add("Ref", p.Names.Add(d.Ref))
	facts.Add("Wall time", page.Duration(d.WallSeconds))
	run.AddSettings(&p, facts)
	return p
}

func (c Cell) modelName() string { return strings.TrimPrefix(BaseName(c.Model), ".") }

// CellsPage has a line for each cell. Ids are never cut, since --cell takes them.
func (d Document) CellsPage() (p page.Page) {
	g := page.NewGrid("", "")
	for _, cell := range d.Cells {
		var blocks []string
		for _, block := range cell.Blocks {
			blocks = append(blocks, block.Name)
		}
		blocks = append(slices.Compact(blocks), page.If(cell.ControlOnly, "(as a control)"))
		g.Row().Numeral("#", strconv.Itoa(cell.Number)).Text("id", cell.ID).Text("back ends", cell.Backends)
		g.Text("model", cell.modelName()).Text("blocks", page.Join(" ", blocks...))
	}
	t := g.Table().AsBare()
	t.Uncut = true
	s := p.Add("")
	s.Table(page.Terminal, t)
	s.Add(page.Part{In: page.Terminal, Lines: []string{page.Count(len(d.Cells), "cell")}})
	return p
}

// CommandsPage has each server's command as a shell would take it, and all else as comments.
func (d Document) CommandsPage() (p page.Page) {
	lines := []string{"# " + d.Verdict() + " PORT stands for a free port."}
	for _, text := range d.Caveats {
		lines = append(lines, "# "+text)
	}
	for _, cell := range d.Cells {
		for _, block := range cell.Blocks {
			heading := fmt.Sprintf("# %d %s: %s, within %g s",
				cell.Number, cell.ID, block.Label(), block.TimeoutSeconds)
			lines = append(lines, "", heading)
			switch {
			case block.Command != nil:
				lines = append(lines, page.Command(block.Command))
			case block.URL != "":
				lines = append(lines, "# is put to "+block.URL)
			default:
				lines = append(lines, "# needs --cross-host-url")
			}
			if block.Command == nil && len(block.Arguments) > 0 {
				lines = append(lines, "# which should have been started with: "+page.Command(block.Arguments))
			}
		}
	}
	p.Add("").Add(page.Part{In: page.Terminal, Lines: lines})
	return p
}

// tables returns the cells, the matrix, what was measured, and as a detail every check. None is empty.
func (d Document) tables() []page.Table {
	cells, checks := page.NewGrid("Cells", ""), page.NewGrid("Every check", "")
	rates := page.NewGrid("Median rates, in tokens a second", "")
	agreement := page.NewGrid("The server's greedy tokens under the ref",
		"The gap is in nats, from the ref's own choice to the server's.")
	for _, cell := range d.Cells {
		row := func(g *page.Grid) *page.Grid {
			return g.Row().Label("#", strconv.Itoa(cell.Number)).Key("number").Label("Cell", cell.ID).Key("cell")
		}
		row(cells).Text("Outcome", cell.Outcome.Words()).Key("outcome")
		cells.Text("Back ends", cell.Backends).Key("backends").Text("Model", cell.modelName()).Key("model")
		for _, block := range cell.Blocks {
			if r := block.Rates; r != nil {
				row(rates).Number("Prefill", page.OneDecimal, &r.Prefill).Key("prefill_tok_s")
				rates.Number("Best prefill", page.OneDecimal, r.BestPrefill).Key("best_prefill_tok_s")
				rates.Number("Decode", page.OneDecimal, &r.Decode).Key("decode_tok_s")
				rates.Number("Best decode", page.OneDecimal, r.BestDecode).Key("best_decode_tok_s")
				rates.Text("Note", page.If(r.LowerBound, "lower bounds")).Key("note")
			}
			if a := block.Agreement; a != nil {
				row(agreement).Count("Tokens", a.Tokens).Key("scored_tokens")
				agreement.Number("Top-1", page.Percent, &a.Top1).Key("top1_agreement_pct")
				agreement.Interval(page.OneDecimal, a.Top1CI)
				agreement.Number("Top-5", page.Percent, &a.Top5).Key("top5_agreement_pct")
				agreement.Number("Mean gap", page.ThreeDigits, &a.MeanGap).Key("mean_logprob_gap")
			}
			for _, check := range block.Checks {
				row(checks).Label("Block", block.Label()).Key("block").Label("Check", check.Name).Key("check")
				checks.Text("Outcome", check.Outcome.Words()).Key("outcome").Text("Detail", check.Detail).Key("detail")
			}
		}
	}
	all := []page.Table{
		cells.Table().Named("campaign-cells"), d.matrix(), rates.Table().Named("campaign-rates"),
		agreement.Table().Named("campaign-agreement"), checks.Table().Named("campaign-checks").AsDetail(),
	}
	return slices.DeleteFunc(all, func(t page.Table) bool { return len(t.Rows) == 0 })
}

// matrix has a column for each cell, since there are some thirty checks and their names are short.
func (d Document) matrix() page.Table {
	t := page.Table{
		Name: "campaign-matrix", Title: "Checks by cell",
		Columns: []page.Column{
			{Title: "Block", Key: "block", Names: true}, {Title: "Check", Key: "check", Names: true},
		},
	}
	for _, cell := range d.Cells {
		t.Columns = append(t.Columns, page.Column{Title: "#" + strconv.Itoa(cell.Number), Key: cell.ID})
	}
	for _, name := range BlockNames {
		for column, cell := range d.Cells {
			scenario := 0
			for _, block := range cell.Blocks {
				if block.Name != name {
					continue
				}
				label, at := name, len(t.Rows)
				scenario++
				if block.Scenario != "" {
					label = fmt.Sprint("cross-host ", scenario)
				}
				for _, check := range block.Checks {
					// A check that earlier cells lack goes after the one that it follows here.
					same := func(row []page.Cell) bool { return row[0].Text == label && row[1].Text == check.Name }
					if found := slices.IndexFunc(t.Rows, same); found >= 0 {
						at = found
					} else {
						row := append([]page.Cell{{Text: label}, {Text: check.Name}},
							make([]page.Cell, len(d.Cells))...)
						t.Rows = slices.Insert(t.Rows, at, row)
					}
					t.Rows[at][2+column].Text = check.Outcome.Words()
					if check.Outcome != Pass && !check.Weighs() {
						t.Rows[at][2+column].Text = "(" + check.Outcome.Words() + ")"
						t.Note = "An outcome in brackets is of a check that the cell does not require."
					}
					at++
				}
			}
		}
	}
	return t
}
