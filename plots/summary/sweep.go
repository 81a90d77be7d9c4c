package summary

import (
	"io"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/prune"
)

// WriteSweep writes a pruning sweep. whole is the comparison of that sweep alone.
func WriteSweep(w io.Writer, rows []prune.Row, whole compare.Comparison, options Options) error {
	p := &sheet{colour: options.Colour}
	p.paragraph("", p.bold, "Pruning "+rows[0].Ref)
	for _, sentence := range rows[0].Basis() {
		p.paragraph("", p.dim, sentence)
	}
	p.line("")
	if _, err := io.WriteString(w, p.String()); err != nil {
		return err
	}
	return WriteComparison(w, whole, whole.Tables(), options)
}
