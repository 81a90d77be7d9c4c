package summary

import (
	"fmt"
	"io"
	"strings"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// mostDetailRows is the length beyond which a table of details is only pointed to.
const mostDetailRows = 24

// WriteComparison writes a comparison's verdict, the given tables and its caveats.
func WriteComparison(w io.Writer, whole compare.Comparison, tables []page.Table, options Options) error {
	p := &sheet{colour: options.Colour}
	for _, sentence := range whole.Verdict {
		p.paragraph("", p.bold, sentence)
	}
	for _, t := range tables {
		if t.Detail && len(t.Rows) > mostDetailRows {
			p.line("")
			p.paragraph("", p.dim, fmt.Sprintf("%s: --table %s prints its %s.", t.Title, t.Name, count(len(t.Rows), "row")))
		} else {
			p.grid(t)
		}
	}
	p.caveats(whole.Caveats)
	p.saved(options.Path, "result.json, report.html, report.md, tables/, plots/")
	_, err := io.WriteString(w, strings.TrimLeft(p.String(), "\n"))
	return err
}

// paragraph escapes a text and breaks it into lines; those after the first are indented further.
func (p *sheet) paragraph(indent string, paint func(string) string, text string) {
	const hanging = "  "
	line, start := "", indent
	for word := range strings.SplitSeq(text, " ") {
		word = keepEnd(word, columns-len(indent+hanging))
		if line != "" && len(start)+cells(line)+cells(word) > columns {
			p.line(start + paint(strings.TrimRight(line, " ")))
			line, start = "", indent+hanging
		}
		line += word + " "
	}
	p.line(start + paint(strings.TrimRight(line, " ")))
}
