package summary

import (
	"io"

	"github.com/moeval/moeval/results/experts"
)

// WriteExperts writes the summary of a model's routing. The table of layers is left to the report.
func WriteExperts(w io.Writer, d experts.Document, options Options) error {
	p := &sheet{colour: options.Colour}
	p.paragraph("", p.dim, "The experts of "+d.Model+", on "+d.DataSource)
	for _, sentence := range d.Verdict() {
		p.paragraph("", p.bold, sentence)
	}
	for _, t := range d.Tables() {
		if !t.Detail {
			p.grid(t)
		}
	}
	p.caveats(d.Caveats)
	p.saved(options.Path, "profile.json, result.json, report.html, report.md, plots/")
	_, err := io.WriteString(w, p.String())
	return err
}
