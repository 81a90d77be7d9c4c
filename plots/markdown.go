package plots

import (
	"strings"
	"unicode"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/card"
	"github.com/moeval/moeval/results/page"
)

// Markdown writes a page's card, without local paths or servers' addresses. It starts at the second level of
// heading, for a model card has its own title. figures are those that are saved beside it.
func Markdown(p page.Page, figures ...Figure) string {
	if p.Card != nil {
		p = *p.Card
	}
	public, publicCaveat := p.Names.Replacer(), p.Names.Caveat
	if p.Private {
		public, publicCaveat = strings.Clone, strings.Clone
	}
	var blocks []string
	add := func(mark, text string) {
		if text != "" {
			blocks = append(blocks, mark+escapeMarkdown(public(text)))
		}
	}
	addList := func(title string, items []string, public func(string) string) {
		list := "**" + escapeMarkdown(public(title)) + "**\n"
		for _, item := range items {
			list += "\n- " + escapeMarkdown(public(item))
		}
		blocks = append(blocks, list)
	}
	add("## ", p.Title)
	add("", p.Subtitle)
	tableMark := "## "
	if p.Title != "" {
		tableMark = "#### "
	}
	for _, section := range page.Only(p.Sections, func(part page.Part) bool { return part.In&page.Card != 0 }) {
		if !section.Verdict || section.Subject != "" { // a single verdict needs no heading
			add("### ", section.Title)
		}
		for _, part := range section.Parts {
			switch {
			case part.Caution != "":
				add("> ", part.Caution)
			case part.Caveats != nil:
				addList("Caveats", part.Caveats, publicCaveat)
			case part.List != nil:
				addList(part.List.Title, part.List.Items, public)
			case part.Facts != nil:
				blocks = append(blocks, markdownFacts(part.Facts, public))
			case part.Figure != "":
				blocks = append(blocks, markdownImages(part.Figure, figures)...)
			case part.Commands != nil:
				blocks = append(blocks, markdownCommands(part.Commands))
			case part.Headlines != nil:
				blocks = append(blocks, markdownGrid(page.OfHeadlines("", "", part.Headlines)))
			case part.Table != nil:
				add(tableMark, part.Table.Title)
				blocks = append(blocks, markdownGrid(part.Table.Reworded(public)))
				add("", part.Table.Note)
			default:
				add("", part.Sentence+part.Note)
			}
		}
	}
	add("", p.Footer)
	return strings.Join(blocks, "\n\n") + "\n"
}

func markdownFacts(facts page.Facts, public func(string) string) string {
	return strings.Join(each(facts, func(fact page.Fact) string {
		text := fact.Value + page.If(fact.Remark != "", " ("+fact.Remark+")")
		return "- **" + escapeMarkdown(public(fact.Label)) + ":** " + escapeMarkdown(public(text))
	}), "\n")
}

// markdownImages links the figure of a name, if there is one.
func markdownImages(name string, figures []Figure) (links []string) {
	for _, figure := range figures {
		if figure.Name == name {
			description := card.PlainWords(nil)(figure.Title)
			links = append(links, "!["+escapeMarkdown(description)+"]("+results.PlotsFolder+"/"+name+".png)")
		}
	}
	return links
}

// markdownCommands fences them with more backticks than any of them holds in a row.
func markdownCommands(commands []string) string {
	text := strings.Join(each(strings.Split(strings.Join(commands, "\n"), "\n"), page.Escape), "\n")
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "sh\n" + text + "\n" + fence
}

func markdownGrid(t page.Table) string {
	rows := [][]string{
		each(t.Columns, func(column page.Column) string { return escapeMarkdown(column.Title) }),
		each(t.Columns, func(column page.Column) string {
			if column.Kind == page.NumberColumn {
				return "--:"
			}
			return "---"
		}),
	}
	for _, row := range t.Rows {
		var cells []string
		for index, cell := range row {
			switch {
			case cell.Interval != nil: // our own brackets, which make no link
				cells = append(cells, cell.Text)
			case setsOff(t.Columns[index], cell):
				cells = append(cells, "**"+escapeMarkdown(strings.TrimSpace(cell.Text))+"**")
			default:
				cells = append(cells, escapeMarkdown(cell.Text))
			}
		}
		rows = append(rows, cells)
	}
	return strings.Join(each(rows, func(row []string) string { return "| " + strings.Join(row, " | ") + " |" }), "\n")
}

// setsOff reports whether a file shows a cell in bold. Only a terminal sets figures off.
func setsOff(column page.Column, cell page.Cell) bool {
	return column.Names && cell.Tone == page.Strong && cell.Text != ""
}

// escapeMarkdown makes a text stand for itself in a paragraph, a heading, a list's item or a table's cell.
// Line breaks and whatever else is invisible are spelled out, as in \n.
func escapeMarkdown(text string) string {
	characters := []rune(text)
	inWord := func(i int) bool {
		return i >= 0 && i < len(characters) && (unicode.IsLetter(characters[i]) || unicode.IsDigit(characters[i]))
	}
	// A mark at the start of a line, or after its digits, could open a list or underline a heading.
	start := len(text) - len(strings.TrimLeft(text, " "))
	afterDigits := len(text) - len(strings.TrimLeft(text[start:], "0123456789"))
	var out strings.Builder
	for i, character := range characters {
		switch {
		case character == '<':
			out.WriteString("&lt;")
		case character == '>':
			out.WriteString("&gt;")
		case character == '&':
			out.WriteString("&amp;")
		case character == ' ' && i < start:
			out.WriteString("&#32;")
		case !unicode.IsGraphic(character):
			out.WriteString(page.Escape(string(character)))
		case character == '_' && inWord(i-1) && inWord(i+1): // as in Q4_K_M, where it opens nothing
			out.WriteRune(character)
		case strings.ContainsRune("\\`*_[]|~#$", character),
			i == start && strings.ContainsRune("-+=", character) && !inWord(i+1),
			i == afterDigits && i > start && strings.ContainsRune(".)", character) && !inWord(i+1):
			out.WriteString(`\` + string(character))
		default:
			out.WriteRune(character)
		}
	}
	return out.String()
}
