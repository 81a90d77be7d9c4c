// Package card lays out report.md of one or more coders' runs: a page to paste on a model's page on the Hub.
//
// Its readers know none of moeval's words and must see none of its user's folders. So a coder is "the tested model"
// there, and a file has only its public name.
package card

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// Card is all that goes on the page. Its texts may hold paths and moeval's own words, which Page replaces.
type Card struct {
	Options
	// Heading stands in for a Title that the user has not given. Summary follows either.
	Heading, Summary string
	Results          []Result
	Others           []*page.Section // on what is no coder's run
	Caveats          []string
	Commands         []string // that repeat the runs

	Names  page.Names
	Labels map[string]string // of the coders, by the names that the texts have for them
}

// Result is some coders' figures on one benchmark, which share a table.
type Result struct {
	Ref      Row
	Rows     []Row
	Method   Method
	Cautions []string // to be read before the figures
	Figure   string   // the name of the plot to link
	// Compare is nil unless the rows are ranked. It says how the second stands to the first, by their places in Rows.
	Compare  func(better, worse int) Outcome
	Findings []page.Part // of which the card takes those that are meant for it
}

// Ref is the row of the model that the others are compared with. Its perplexity and score come from their rows.
func Ref(source string, size Size, bits float64, remark string) Row {
	name := label.All([]label.Model{{Source: source}})[0].Text
	return Row{Name: page.Join(" ", name, "(reference)"), Size: size, Bits: Known(bits), Remark: remark}
}

// Known is nil for a 0, by which documents mean that a figure is unknown.
func Known(value float64) *float64 {
	if value == 0 {
		return nil
	}
	return &value
}

// Page lays the card out.
func (c Card) Page() *page.Page {
	plain := PlainWords(c.Labels)
	p := &page.Page{Title: cmp.Or(c.Title, c.Heading), Subtitle: c.Summary, Names: c.Names}
	var explanations page.Facts
	for _, result := range c.Results {
		// With several results, each is one section.
		s := p.Add(page.If(len(c.Results) > 1, result.Method.title()))
		begin := func(title string) {
			if len(c.Results) == 1 {
				s = p.Add(title)
			}
		}
		for _, text := range result.Cautions {
			s.Caution(page.Card, plain(text))
		}
		s.Table(page.Card, result.Table(c.Options))
		s.Add(page.Part{In: page.Card, Figure: result.Figure})
		if len(result.Rows) > 1 {
			begin("Which " + result.Noun() + " to choose")
		}
		result.ShowChoice(s, page.Card)
		for _, part := range result.Findings {
			s.Add(reworded(part, plain))
		}
		begin("How it was measured")
		s.Facts(page.Card, result.Method.facts())
		explanations = appendNew(explanations, result.explanations(c.Options))
	}
	p.Sections = append(p.Sections, c.Others...)

	var caveats []string
	for _, text := range c.Caveats {
		if !strings.HasSuffix(text, caveat.NoLayers) {
			caveats = append(caveats, plain(text))
		}
	}
	end := p.Add(page.If(len(c.Results) > 1 || len(c.Others) > 0, "Notes"))
	end.Remarks(caveats, nil)
	if len(c.Commands) > 0 {
		end.Say(page.Card, "To repeat "+cmp.Or(page.If(len(c.Results) > 0, "the measurement"), "this")+":")
		end.Add(page.Part{In: page.Card, Commands: c.Commands})
	}
	if len(c.Results) == 0 {
		return p
	}
	columns := p.Add("What the columns mean")
	columns.Facts(page.Card, explanations)
	columns.Note(page.Card, "Compare these figures only with others from the same reference, text and context.")
	return p
}

func appendNew(facts, more page.Facts) page.Facts {
	for _, fact := range more {
		if !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	return facts
}

// reworded leaves a table's cells as they are, since they hold users' text.
func reworded(part page.Part, plain func(string) string) page.Part {
	part.Sentence, part.Caution, part.Note = plain(part.Sentence), plain(part.Caution), plain(part.Note)
	if part.Table != nil {
		t := part.Table.Reworded(plain)
		t.Rows = part.Table.Rows
		part.Table = &t
	}
	return part
}

// Noun is what the rows are called.
func (r Result) Noun() string {
	if slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Size.File == 0 }) {
		return "model"
	}
	return "file"
}

// Method is how a result was measured. What is unknown is left zero.
type Method struct {
	Benchmark string // its title, which is empty on plain text
	Data      string
	Generated bool   // the scores are of answers that the models wrote
	OnAnswers bool   // the tokens are those that the ref wrote
	Probed    bool   // the scores are a probe's
	ScoreName string // such as "pass@1"
	Sampling  string
	LlamaCpp  bool // the text was cut and scored as llama-perplexity does
	Versions  []string

	Context, Sequences, Tokens, Problems int
}

func (m Method) data() string {
	if m.Data == "sample" {
		return "moeval's built-in sample"
	}
	return m.Data
}

func (m Method) title() string {
	return cmp.Or(page.Join(" on ", m.Benchmark, m.data()), "Results")
}

func (m Method) facts() (facts page.Facts) {
	count := func(number int, noun string) string { return page.If(number > 0, page.Count(number, noun)) }
	if m.Benchmark == "" {
		facts.Add("Text", m.data())
	} else {
		facts.Add("Benchmark", m.Benchmark+page.If(m.Probed, ", as a quick check"))
		facts.Add("Data", page.Join(", ", m.data(), count(m.Problems, "problem")))
	}
	facts.Add("Answers", m.Sampling)
	facts.Add("Context", count(m.Context, "token"))
	if m.Tokens > 0 {
		facts.Add("Scored", page.Join(" in ", count(m.Tokens, "token"), count(m.Sequences, "sequence"))+
			page.If(m.OnAnswers, " of the reference's answers")+
			page.If(m.LlamaCpp, ", chosen as llama-perplexity chooses them"))
	}
	facts.Add("Measured with", page.If(len(m.Versions) > 0, "moeval "+strings.Join(m.Versions, " and ")))
	return facts
}

// Options are the user's wishes for a card. They change no measurement.
type Options struct {
	Title   string
	Columns []string // nil for the usual ones
}

// The settings in run.json that hold the Options.
const (
	SettingTitle   = "title"
	SettingColumns = "columns"
)

// With returns the options, changed by those that a run's settings have.
func (o Options) With(settings map[string]any) Options {
	if title := settings[SettingTitle]; title != nil {
		o.Title = fmt.Sprint(title)
	}
	if names := valuesOf(settings[SettingColumns]); CheckColumns(names) == nil {
		o.Columns = names
	}
	return o
}
