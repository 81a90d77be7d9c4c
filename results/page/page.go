// Package page is what a document shows to people, apart from any medium: sections of sentences, tables and
// figures, and the way in which numbers are rounded and worded.
//
// Each document builds its page once. The package plots writes it as a terminal's summary, as Markdown and as HTML.
// All texts are raw, and each writer escapes them for its own medium.
package page

import (
	"slices"

	"github.com/moeval/moeval/metrics"
)

// Forms is a set of the forms in which a page is written.
type Forms uint8

// The forms. The first two are brief.
const (
	Terminal Forms = 1 << iota // the summary on standard output
	Card                       // report.md, for a model card
	Report                     // report.html

	Files      = Card | Report
	Screens    = Terminal | Report
	Everywhere = Terminal | Card | Report
)

// Page is all that is shown of one document.
type Page struct {
	Title, Subtitle string
	Lead            Facts // if there are any, a terminal begins with these in place of the titles
	Sections        []*Section
	Footer          string
	Saved           string  // the folder's main files, to which a terminal points
	Tables          []Table // those that are also saved as files of their own

	// Names holds what may be a path or an address. A report's titles and a card show only their public parts.
	Names   Names
	Private bool // its Markdown is not for publishing, and shows the names whole

	Card *Page // unless it is nil, report.md is this page, and has none of the Sections
}

// Section is a titled run of parts.
type Section struct {
	Title   string
	Subject string // which of several benchmarks it is about; a terminal keeps a subject's sections together
	Verdict bool   // it states the result, and comes before the sections that give the evidence
	Parts   []Part
}

// Part is one thing on a page. Exactly one field below In is set.
type Part struct {
	In Forms

	// Every form can show these.
	Sentence string
	Caution  string // bears on how to read the figures
	Note     string // an aside
	Table    *Table
	List     *List
	Facts    Facts
	Caveats  []string // a terminal ends with them, where they stay in sight

	Headlines []Headline // not for a terminal
	Tokens    []Token    // not for a card; a terminal shows the first few
	Lines     []string   // only for a terminal, which neither breaks nor indents them
	Commands  []string   // for a shell; not for a terminal. A card publishes them as they are.
	Figure    string     // only for a card: the name of one to link, if it was drawn

	// Only a report can show these.
	Figures bool // all that were drawn
	Answers *Answers
	Folded  *Section // closed until the reader opens it
}

// List is a titled list of sentences.
type List struct {
	Title string
	Items []string
}

// Headline is a main figure, already worded.
type Headline struct {
	Label, Value string
	Interval     *metrics.Interval
	Show         Format // of the interval
	Remark       string // only a table of headlines has room for it
}

// Span is the headline's interval in brackets, or empty.
func (h Headline) Span() string { return Span(h.Interval, h.Show) }

// Fact is a labelled text.
type Fact struct{ Label, Value, Remark string }

// Facts is a list of them.
type Facts []Fact

// Add appends a fact, if it has a value.
func (f *Facts) Add(label, value string) {
	if value != "" {
		*f = append(*f, Fact{Label: label, Value: value})
	}
}

// Token is one on which the models differ, after its context, with what they expected there.
type Token struct {
	KLD, Detail      string
	Context, Text    string
	RefTop, CoderTop string
}

// Answers sets those of models or profiles side by side.
type Answers struct {
	Title, Detail string
	Sides         []Side
}

// Side is one of several Answers.
type Side struct {
	Model, Verdict string
	Worse          bool
	Answer         string
	Token          bool  // the answer is one token, whose white space matters
	Texts          Facts // the whole response, and what led to it
}

// Add appends a section. One that stays empty is not shown.
func (p *Page) Add(title string) *Section {
	section := &Section{Title: title}
	p.Sections = append(p.Sections, section)
	return section
}

// AddVerdict appends the section that states the result.
func (p *Page) AddVerdict(sentences ...string) *Section {
	section := p.Add("Verdict")
	section.Verdict = true
	section.Say(Everywhere, sentences...)
	return section
}

// AddFigures appends a section of all the figures that were drawn.
func (p *Page) AddFigures() { p.Add("Figures").Add(Part{In: Report, Figures: true}) }

// Only returns the sections with those of their parts that a writer keeps, and none that is then empty.
func Only(sections []*Section, keep func(Part) bool) (kept []*Section) {
	for _, section := range sections {
		own := *section
		own.Parts = slices.DeleteFunc(slices.Clone(section.Parts), func(part Part) bool {
			return !keep(part) || part.Folded != nil && len(part.Folded.Parts) == 0
		})
		if len(own.Parts) > 0 {
			kept = append(kept, &own)
		}
	}
	return kept
}

// Add appends a part.
func (s *Section) Add(part Part) { s.Parts = append(s.Parts, part) }

// addTexts appends a part for each text that is not empty.
func (s *Section) addTexts(texts []string, part func(string) Part) {
	for _, text := range texts {
		if text != "" {
			s.Add(part(text))
		}
	}
}

// Say appends paragraphs.
func (s *Section) Say(in Forms, texts ...string) {
	s.addTexts(texts, func(text string) Part { return Part{In: in, Sentence: text} })
}

// Caution appends warnings on how to read the figures.
func (s *Section) Caution(in Forms, texts ...string) {
	s.addTexts(texts, func(text string) Part { return Part{In: in, Caution: text} })
}

// Note appends asides.
func (s *Section) Note(in Forms, texts ...string) {
	s.addTexts(texts, func(text string) Part { return Part{In: in, Note: text} })
}

// Table appends a table, unless it is empty.
func (s *Section) Table(in Forms, t Table) {
	if len(t.Rows) > 0 && len(t.Columns) > 0 {
		s.Add(Part{In: in, Table: &t})
	}
}

// Facts appends some, if there are any.
func (s *Section) Facts(in Forms, facts Facts) {
	if len(facts) > 0 {
		s.Add(Part{In: in, Facts: facts})
	}
}

// Remarks appends the caveats for every form, and the other warnings for the report.
func (s *Section) Remarks(caveats, warnings []string) {
	if len(caveats) > 0 {
		s.Add(Part{In: Everywhere, Caveats: caveats})
	}
	isCaveat := func(warning string) bool { return slices.Contains(caveats, warning) }
	if others := slices.DeleteFunc(slices.Clone(warnings), isCaveat); len(others) > 0 {
		s.Add(Part{In: Report, List: &List{"Warnings", others}})
	}
}

// Fold appends a part of the report that is closed at first, and returns it to be filled.
func (s *Section) Fold(title string) *Section {
	folded := &Section{Title: title}
	s.Add(Part{In: Report, Folded: folded})
	return folded
}

// FoldTable appends a table that is folded under its title.
func (s *Section) FoldTable(t Table) {
	folded := s.Fold(t.Title)
	t.Title = ""
	folded.Table(Report, t)
}

// Tables appends the main ones for every form, and folds those that are a Detail into another section, or this one.
func (s *Section) Tables(tables []Table, details *Section) {
	for _, t := range tables {
		if t.Detail {
			details.FoldTable(t)
		} else {
			s.Table(Everywhere, t)
		}
	}
}
