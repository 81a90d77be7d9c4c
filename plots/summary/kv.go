package summary

import (
	"io"

	"github.com/moeval/moeval/results/kv"
)

// WriteKV writes the summary of a model's KV-cache profiles. Details and texts are left to the report.
func WriteKV(w io.Writer, d kv.Document, options Options) error {
	p := &sheet{colour: options.Colour}
	p.paragraph("", p.dim, "KV-cache profiles of "+d.Model)
	for _, sentence := range d.Verdict() {
		p.paragraph("", p.bold, sentence)
	}
	for _, sentence := range d.Cautions() {
		p.paragraph("", p.accent, sentence)
	}
	for _, t := range d.Tables() {
		if !t.Detail {
			p.grid(t)
		}
	}
	p.line("")
	for _, sentence := range d.Basis() {
		p.paragraph("", p.dim, sentence)
	}
	p.caveats(d.Caveats)
	p.saved(options.Path, "result.json, report.html, report.md, tables/, plots/")
	_, err := io.WriteString(w, p.String())
	return err
}
