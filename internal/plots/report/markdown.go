package report

import (
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/results/table"
	"github.com/moeval/moeval/internal/results/wording"
)

// markdown starts at the second level of heading, for a model card has its own title.
func (p *page) markdown() []byte {
	public := p.names.replacer()
	escape := func(text string) string { return table.EscapeMarkdown(public(text)) }
	blocks, unquoted := []string{"## " + escape(p.Title), escape(p.Subtitle)}, 0
	for place, s := range p.Sections {
		headed := place == 0 && p.LastOfVerdict == 0 // a single verdict needs no heading
		for _, part := range s.Parts {
			if !part.Brief {
				if part.Caution != "" {
					unquoted++
				}
				continue
			}
			if !headed {
				blocks, headed = append(blocks, "### "+escape(s.Title)), true
			}
			switch {
			case part.Caution != "":
				blocks = append(blocks, "> "+escape(part.Caution))
			case part.Tiles != nil:
				blocks = append(blocks, markdownTable(tileTable("", "", part.Tiles), public))
			case part.Table != nil:
				blocks = append(blocks, markdownTable(*part.Table, public))
			default:
				blocks = append(blocks, escape(part.Sentence+part.Note))
			}
		}
	}
	if unquoted > 0 {
		blocks = append(blocks, "> The full report, report.html, has "+wording.Count(unquoted, "warning")+".")
	}
	return []byte(strings.Join(append(blocks, escape(p.Footer)), "\n\n") + "\n")
}

func markdownTable(t table.Table, public func(string) string) string {
	t.Title, t.Note, t.Columns, t.Rows = public(t.Title), public(t.Note), slices.Clone(t.Columns), slices.Clone(t.Rows)
	for i := range t.Columns {
		t.Columns[i].Title = public(t.Columns[i].Title)
	}
	for i := range t.Rows {
		t.Rows[i] = slices.Clone(t.Rows[i])
		for j := range t.Rows[i] {
			t.Rows[i][j].Text = public(t.Rows[i][j].Text)
		}
	}
	return strings.TrimSuffix(t.Markdown(4), "\n")
}
