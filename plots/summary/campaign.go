package summary

import (
	"fmt"
	"io"
	"strings"

	"github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/wording"
)

// WriteCampaign writes a campaign's verdict, its matrix, and why each cell that did not pass did not.
func WriteCampaign(w io.Writer, d campaign.Document, options Options) error {
	p := &sheet{colour: options.Colour}
	p.paragraph("", p.dim, "Campaign "+d.Manifest)
	p.paragraph("", p.bold, d.Verdict())
	for _, t := range d.Tables() {
		if !t.Detail {
			p.grid(t)
		}
	}
	for _, cell := range d.Cells {
		if findings := cell.Findings(); len(findings) > 0 {
			p.line("")
			p.paragraph("", p.bold, fmt.Sprintf("#%d %s", cell.Number, cell.ID))
			for _, finding := range findings {
				p.paragraph("  ", func(text string) string { return text }, finding.String())
			}
		}
	}
	p.caveats(d.Caveats)
	p.saved(options.Path, "result.json, junit.xml, exchanges.jsonl, report.html, report.md, tables/")
	_, err := io.WriteString(w, p.String())
	return err
}

// WriteCells writes a line for each cell. Ids are never cut, since --cell takes them.
func WriteCells(w io.Writer, d campaign.Document) error {
	var rows [][]string
	for _, cell := range d.Cells {
		var blocks []string
		for i, block := range cell.Blocks {
			if i == 0 || cell.Blocks[i-1].Name != block.Name {
				blocks = append(blocks, block.Name)
			}
		}
		if cell.ControlOnly {
			blocks = append(blocks, "(as a control)")
		}
		model := strings.TrimPrefix(campaign.BaseName(cell.Model), ".")
		rows = append(rows, []string{fmt.Sprint(cell.Number), wording.Escape(cell.ID), wording.Escape(cell.Backends), wording.Escape(model), strings.Join(blocks, " ")})
	}
	p := &sheet{}
	p.table("rllll", rows...)
	p.line(wording.Count(len(d.Cells), "cell"))
	_, err := io.WriteString(w, p.String())
	return err
}

// WriteCommands writes each server's command as a shell would take it, and all else as comments.
func WriteCommands(w io.Writer, d campaign.Document) error {
	p := &sheet{}
	p.line("# " + d.Verdict() + " PORT stands for a free port.")
	for _, text := range d.Caveats {
		p.line("# " + wording.Escape(text))
	}
	for _, cell := range d.Cells {
		for _, block := range cell.Blocks {
			p.line("\n# " + wording.Escape(fmt.Sprintf("%d %s: %s, within %g s", cell.Number, cell.ID, block.Label(), block.TimeoutSeconds)))
			if block.Command != nil {
				p.line(wording.Command(block.Command))
				continue
			}
			if block.URL != "" {
				p.line("# is put to " + wording.Escape(block.URL))
			} else {
				p.line("# needs --cross-host-url")
			}
			if len(block.Arguments) > 0 {
				p.line("# which should have been started with: " + wording.Escape(wording.Command(block.Arguments)))
			}
		}
	}
	_, err := io.WriteString(w, p.String())
	return err
}
