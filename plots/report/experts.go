package report

import (
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/wording"
)

// OfExperts reports on a model's routing.
func OfExperts(d experts.Document, run results.Run, drawn []plots.Figure) (html, markdown []byte, err error) {
	p := &sheet{Footer: footer(run), names: publicNames{}}
	p.Title = "The experts of " + p.names.add(d.Model)
	p.Subtitle = "The routing of " + sized(p.names.add(d.Model), d.ModelBytes, 0) + " on " + p.names.add(d.DataSource) + "."
	var verdict, details []part
	for _, text := range d.Verdict() {
		verdict = append(verdict, sentence("%s", text))
	}
	p.names.addInputs(run)
	p.add("Verdict", append(verdict, remarks(d.Caveats, run.Warnings)...)...)
	p.add("Figures", pictures(drawn)...)
	for _, t := range d.Tables() {
		if t.Detail {
			details = append(details, folded("Every layer", tables(false, t)...)...)
		} else {
			details = append(details, tables(true, t)...)
		}
	}
	p.add("Details", details...)
	p.add("Settings", settings(run, fact{"Model", d.Model}, fact{"Precision", d.Precision}, fact{"Hardware", d.Hardware},
		fact{"Wall time", wording.Duration(d.WallSeconds)})...)
	return p.render()
}
