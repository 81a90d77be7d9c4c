package report

import (
	"fmt"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/wording"
)

// OfCampaign reports on a manifest's cells.
func OfCampaign(d campaign.Document, run results.Run) (html, markdown []byte, err error) {
	p := &sheet{Subtitle: "Each cell is a model and its server's arguments. It passes only if every check that it requires does.", Footer: footer(run), names: publicNames{}}
	p.Title = "Campaign " + p.names.add(d.Manifest)
	var main, findings, details []part
	for _, cell := range d.Cells {
		p.names.add(cell.Model)
		var servers []fact
		for _, block := range cell.Blocks {
			if block.Command != nil {
				p.names.add(block.Command[0])
				servers = append(servers, fact{block.Label(), wording.Command(block.Command)})
			} else {
				servers = append(servers, fact{block.Label(), block.URL})
			}
		}
		title := fmt.Sprintf("#%d %s", cell.Number, cell.ID)
		details = append(details, folded("The servers of "+title, facts(servers...))...)
		if !d.DryRun {
			for _, finding := range cell.Findings() {
				findings = append(findings, sentence("%s: %s", title, finding))
			}
		}
	}
	for _, t := range d.Tables() {
		if title := t.Title; t.Detail {
			t.Title = ""
			details = append(folded(title, tables(false, t)...), details...)
		} else {
			main = append(main, tables(true, t)...)
		}
	}
	p.names.addInputs(run)
	p.add("Verdict", append([]part{sentence("%s", d.Verdict())}, remarks(d.Caveats, run.Warnings)...)...)
	p.add("Results", main...)
	p.add("What did not pass", findings...)
	p.add("Details", details...)
	p.add("Settings", settings(run, fact{"Manifest's revision", d.Revision}, fact{"Ref", p.names.add(d.Ref)}, fact{"Wall time", wording.Duration(d.WallSeconds)})...)
	return p.render()
}
