package report

import (
	"strings"

	"github.com/moeval/moeval/results/page"
)

// markdown starts at the second level of heading, for a model card has its own title.
func (p *sheet) markdown() []byte {
	public := p.names.replacer()
	escape := func(text string) string { return page.EscapeMarkdown(public(text)) }
	grid := func(t page.Table) string { return strings.TrimSuffix(renamed(t, public).Markdown(4), "\n") }
	blocks := []string{"## " + escape(p.Title), escape(p.Subtitle)}
	for place, s := range p.Sections {
		headed := place == 0 && p.LastOfVerdict == 0 // a single verdict needs no heading
		for _, part := range s.Parts {
			if !part.Brief {
				continue
			}
			if !headed {
				blocks, headed = append(blocks, "### "+escape(s.Title)), true
			}
			switch {
			case part.Caution != "":
				blocks = append(blocks, "> "+escape(part.Caution))
			case part.Caveats != nil:
				list := "**Caveats**\n"
				for _, text := range part.Caveats {
					list += "\n- " + page.EscapeMarkdown(p.names.publicCaveat(text))
				}
				blocks = append(blocks, list)
			case part.Tiles != nil:
				blocks = append(blocks, grid(tileTable("", "", part.Tiles)))
			case part.Table != nil:
				blocks = append(blocks, grid(*part.Table))
			default:
				blocks = append(blocks, escape(part.Sentence+part.Note))
			}
		}
	}
	return []byte(strings.Join(append(blocks, escape(p.Footer)), "\n\n") + "\n")
}
