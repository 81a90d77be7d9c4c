package plots

import (
	"cmp"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// Terminal says how to write a page as text.
type Terminal struct {
	Colour bool
	Width  int    // in columns; 0 if it is unknown
	Path   string // the run's folder, as the user should type it; empty if nothing was saved
}

// No line exceeds a terminal's width, taken within these bounds, but for the folder's path and what is to be copied.
const narrowest, usualWidth, widest = 80, 96, 120

// Text writes a page's summary for a person at a terminal.
func Text(p page.Page, terminal Terminal) string {
	s := &screen{colour: terminal.Colour, width: min(max(cmp.Or(terminal.Width, usualWidth), narrowest), widest)}
	if len(p.Lead) > 0 {
		s.facts(p.Lead)
	} else {
		s.paragraph(page.Strong, p.Title)
		s.paragraph(page.Faint, p.Subtitle)
	}
	s.gap()
	sections := page.Only(p.Sections, func(part page.Part) bool { return part.In&page.Terminal != 0 })
	var subjects, caveats []string
	for _, section := range sections {
		if !slices.Contains(subjects, section.Subject) {
			subjects = append(subjects, section.Subject)
		}
	}
	for _, subject := range subjects {
		s.banner(subject)
		for _, section := range sections {
			if section.Subject != subject {
				continue
			}
			if s.indent != "" {
				s.gap()
				s.indent = ""
			}
			for _, part := range section.Parts {
				s.part(part, section.Verdict)
				caveats = append(caveats, part.Caveats...)
			}
		}
	}
	s.list("Caveats", page.Alert, caveats)
	if terminal.Path != "" && p.Saved != "" {
		s.gap()
		s.line("Saved in " + s.paint(page.Accent, page.Escape(terminal.Path)) + "  " + s.paint(page.Faint, p.Saved))
	}
	return s.out.String()
}

// screen collects lines.
type screen struct {
	out    strings.Builder
	colour bool
	width  int
	indent string // of what follows a heading
	spaced bool   // a blank line is due before the next
}

var toneCodes = map[page.Tone]string{page.Strong: "1", page.Faint: "2", page.Accent: "36", page.Alert: "33"}

func (s *screen) paint(tone page.Tone, text string) string {
	if !s.colour || tone == page.Plain || text == "" {
		return text
	}
	return "\x1b[" + toneCodes[tone] + "m" + text + "\x1b[0m"
}

// line takes a text that is escaped and painted.
func (s *screen) line(text string) {
	if s.spaced && s.out.Len() > 0 {
		s.out.WriteString("\n")
	}
	s.spaced = false
	s.out.WriteString(strings.TrimRight(text, " ") + "\n")
}

func (s *screen) gap() { s.spaced = true }

func (s *screen) banner(subject string) {
	if subject != "" {
		s.gap()
		s.indent = ""
		text := "── " + keepStart(subject, s.width-4) + " "
		s.line(s.paint(page.Accent, text+strings.Repeat("─", s.width-widthOf(text))))
	}
}

// heading puts a note beside the title if there is room, and else returns it.
func (s *screen) heading(title, note string) (left string) {
	s.gap()
	s.indent = ""
	if title != "" && widthOf(page.Escape(title+"  "+note)) <= s.width {
		s.line(s.paint(page.Strong, page.Escape(title)) + "  " + s.paint(page.Faint, page.Escape(note)))
		note = ""
	} else {
		s.paragraph(page.Strong, title)
	}
	s.indent = "  "
	return note
}

func (s *screen) part(part page.Part, inVerdict bool) {
	switch {
	case part.Sentence != "" && inVerdict:
		s.paragraph(page.Strong, part.Sentence)
	case part.Sentence != "":
		s.paragraph(page.Plain, part.Sentence)
	case part.Caution != "":
		s.paragraph(page.Alert, part.Caution)
	case part.Note != "":
		s.paragraph(page.Faint, part.Note)
	case part.Table != nil:
		s.table(*part.Table)
	case part.List != nil:
		s.list(part.List.Title, page.Plain, part.List.Items)
	case part.Facts != nil:
		if s.indent != "" { // or they would pass for rows of the table above
			s.gap()
		}
		s.facts(part.Facts)
	case part.Tokens != nil:
		s.tokens(part.Tokens)
	case part.Lines != nil:
		for _, line := range part.Lines {
			s.line(page.Escape(line))
		}
	}
}

func (s *screen) paragraph(tone page.Tone, text string) {
	const hanging = "  "
	for i, line := range wrap(text, s.width-len(s.indent), len(hanging)) {
		s.line(s.indent + strings.Repeat(hanging, min(i, 1)) + s.paint(tone, line))
	}
}

func (s *screen) list(title string, tone page.Tone, items []string) {
	if len(items) > 0 {
		s.heading(title, "")
	}
	for _, item := range items {
		s.paragraph(tone, item)
	}
}

// facts lines up the values, and as far as there is room, the remarks.
func (s *screen) facts(facts []page.Fact) {
	labels, values := 0, 0
	for _, fact := range facts {
		labels = max(labels, widthOf(page.Escape(fact.Label)))
		if fact.Remark != "" {
			values = max(values, widthOf(page.Escape(fact.Value)))
		}
	}
	room := s.width - len(s.indent) - labels - 2
	for _, fact := range facts {
		label := page.Escape(fact.Label)
		write := func(text string) {
			s.line(s.indent + s.paint(page.Faint, label) + padding(label, labels+2) + text)
			label = ""
		}
		if fact.Remark == "" {
			for _, line := range wrap(fact.Value, room, 0) {
				write(line)
			}
			continue
		}
		remark := keepStart(fact.Remark, room-2)
		beside := room - 2 - widthOf(remark) // what is left for the value
		value := keepEnd(fact.Value, max(beside, leastWidth))
		if widthOf(value) <= beside {
			write(s.paint(page.Strong, value) + padding(value, min(values, beside)+2) + s.paint(page.Faint, remark))
		} else {
			write(s.paint(page.Strong, keepEnd(fact.Value, room)))
			write(s.paint(page.Faint, remark))
		}
	}
}

func (s *screen) tokens(all []page.Token) {
	const most, ofToken, leastContext, mostContext = 3, 12, 16, 32
	quote := func(token string) string { return `"` + keepStart(token, ofToken) + `"` }
	table := func(ofContext int) page.Table {
		g := page.NewGrid("Worst tokens", "")
		for _, token := range all[:min(len(all), most)] {
			g.Row().Numeral("KLD", token.KLD).Numeral("after this text", keepEnd(token.Context, ofContext))
			g.Text("ref expects", quote(token.RefTop))
			g.Text("coder expects", quote(token.CoderTop)).In(page.Accent)
			g.Text("text has", quote(token.Text)).In(page.Faint)
		}
		return g.Table()
	}
	// The contexts get the room that the tokens leave.
	_, columns, room := layOut(table(leastContext), s.width, s.width)
	s.table(table(min(mostContext, leastContext+max(0, room-totalWidth(columns)))))
}
