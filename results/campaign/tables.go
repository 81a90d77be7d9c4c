package campaign

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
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
	cells := wording.Count(len(d.Cells), "cell")
	switch {
	case d.DryRun:
		return "A plan of " + cells + ". Nothing was run."
	case d.CheckCounts.Pass+d.CheckCounts.Fail+d.CheckCounts.Timeout == 0:
		return "Nothing ran, so nothing passed."
	}
	return fmt.Sprintf("%d of %s passed%s. Of the checks, %d passed%s.", d.CellCounts.Pass, cells, d.CellCounts.others(), d.CheckCounts.Pass, d.CheckCounts.others())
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
		checks = wording.Count(len(f.Checks), "check")
	}
	return fmt.Sprintf("%s, %s, %s: %s", f.Block, checks, f.Outcome.Words(), f.Detail)
}

// located is a block or check with what holds it.
type located struct {
	cell  Cell
	block Block
	check Check
}

func text(title, key string, names bool, get func(located) string) page.Field[located] {
	return page.Field[located]{Column: page.Column{Title: title, Key: key, Names: names}, Cell: func(l located) page.Cell { return page.Text(get(l)) }}
}

func number(title, key string, show func(float64) string, get func(located) *float64) page.Field[located] {
	column := page.Column{Title: title, Key: key, Kind: page.Numbers}
	return page.Field[located]{Column: column, Cell: func(l located) page.Cell { return page.Number(get(l), show) }}
}

// Tables returns the cells, the matrix, what was measured, and as a detail every check. None is empty.
func (d Document) Tables() []page.Table {
	var cells, rated, scored, checks []located
	for _, cell := range d.Cells {
		cells = append(cells, located{cell: cell})
		for _, block := range cell.Blocks {
			if block.Rates != nil {
				rated = append(rated, located{cell: cell, block: block})
			}
			if block.Agreement != nil {
				scored = append(scored, located{cell: cell, block: block})
			}
			for _, check := range block.Checks {
				checks = append(checks, located{cell, block, check})
			}
		}
	}
	place := text("#", "number", true, func(l located) string { return strconv.Itoa(l.cell.Number) })
	id := text("Cell", "cell", true, func(l located) string { return l.cell.ID })
	all := []page.Table{
		page.Of("campaign-cells", "Cells", "", cells, place, id,
			text("Outcome", "outcome", false, func(l located) string { return l.cell.Outcome.Words() }),
			text("Back ends", "backends", false, func(l located) string { return l.cell.Backends }),
			text("Model", "model", false, func(l located) string { return strings.TrimPrefix(BaseName(l.cell.Model), ".") })),
		d.matrix(),
		page.Of("campaign-rates", "Median rates, in tokens a second", "", rated, place, id,
			number("Prefill", "prefill_tok_s", wording.Tenth, func(l located) *float64 { return &l.block.Rates.Prefill }),
			number("Best prefill", "best_prefill_tok_s", wording.Tenth, func(l located) *float64 { return l.block.Rates.BestPrefill }),
			number("Decode", "decode_tok_s", wording.Tenth, func(l located) *float64 { return &l.block.Rates.Decode }),
			number("Best decode", "best_decode_tok_s", wording.Tenth, func(l located) *float64 { return l.block.Rates.BestDecode }),
			text("Note", "note", false, func(l located) string { return map[bool]string{true: "lower bounds"}[l.block.Rates.LowerBound] })),
		page.Of("campaign-agreement", "The server's greedy tokens under the ref", "The gap is in nats, from the ref's own choice to the server's.", scored, place, id,
			number("Tokens", "scored_tokens", wording.Whole, func(l located) *float64 { return new(float64(l.block.Agreement.Tokens)) }),
			number("Top-1", "top1_agreement_pct", wording.Percent, func(l located) *float64 { return &l.block.Agreement.Top1 }),
			page.Field[located]{
				Column: page.Column{Title: "95 %", Key: "top1_agreement_pct_ci95", Kind: page.Intervals},
				Cell:   func(l located) page.Cell { return page.Interval(l.block.Agreement.Top1CI, wording.Tenth) },
			},
			number("Top-5", "top5_agreement_pct", wording.Percent, func(l located) *float64 { return &l.block.Agreement.Top5 }),
			number("Mean gap", "mean_logprob_gap", wording.Three, func(l located) *float64 { return &l.block.Agreement.MeanGap })),
		page.Of("campaign-checks", "Every check", "", checks, place, id,
			text("Block", "block", true, func(l located) string { return l.block.Label() }),
			text("Check", "check", true, func(l located) string { return l.check.Name }),
			text("Outcome", "outcome", false, func(l located) string { return l.check.Outcome.Words() }),
			text("Detail", "detail", false, func(l located) string { return l.check.Detail })),
	}
	all[len(all)-1].Detail = true
	return slices.DeleteFunc(all, func(t page.Table) bool { return len(t.Rows) == 0 })
}

// matrix has a column for each cell, since there are some thirty checks and their names are short.
func (d Document) matrix() page.Table {
	t := page.Table{
		Name: "campaign-matrix", Title: "Checks by cell",
		Columns: []page.Column{{Title: "Block", Key: "block", Names: true}, {Title: "Check", Key: "check", Names: true}},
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
				if scenario++; block.Scenario != "" {
					label = fmt.Sprint("cross-host ", scenario)
				}
				for _, check := range block.Checks {
					// A check that earlier cells lack goes after the one that it follows here.
					if found := slices.IndexFunc(t.Rows, func(row []page.Cell) bool { return row[0].Text == label && row[1].Text == check.Name }); found >= 0 {
						at = found
					} else {
						row := append([]page.Cell{page.Text(label), page.Text(check.Name)}, make([]page.Cell, len(d.Cells))...)
						t.Rows = slices.Insert(t.Rows, at, row)
					}
					if t.Rows[at][2+column].Text = check.Outcome.Words(); check.Outcome != Pass && !check.Weighs() {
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
