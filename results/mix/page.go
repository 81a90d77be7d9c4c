package mix

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/card"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// Report is all that the pages and the figures of a run are made from.
type Report struct {
	Document      Document
	Sensitivities *Sensitivities
	Run           results.Run
	Title         string // the model's, such as "Qwen3-8B"

	// Folders are the results of all that was measured, and Comparison is theirs. Both may be empty.
	Folders    []results.Folder
	Comparison compare.Comparison

	Sources Sources
	// Again is the command that makes the same choices from the run's sensitivities, less its sizes.
	Again []string
	// Write is the folder in which the mixes' files are to be saved, if any.
	Write string
}

// Complete makes the Document. dirs hold the Folders.
func (r *Report) Complete(mixes []Mix, dirs []string) {
	d := NewDocument(mixes, r.Folders, dirs)
	d.BaseModel, _ = r.Run.Settings["ref"].(string)
	d.Caveats = r.Comparison.Caveats
	var group compare.Group
	if r.measured() {
		group = r.Comparison.Groups[0]
	}
	for index, own := range d.Mixes {
		d.Mixes[index].Commands = own.commands(r.Sources)
		d.Verdict = append(d.Verdict, own.verdict(group))
	}
	r.Document = d
}

func (r Report) measured() bool { return len(r.Comparison.Groups) > 0 }

// SensitivitiesFigure is the name under which the package plots draws them.
const SensitivitiesFigure = "sensitivities"

// TypesFigure is the name under which it draws the mix's types.
func (m Mix) TypesFigure() string { return "types-" + strings.TrimPrefix(m.Model, ModelPrefix) }

// Page lays the run out.
func (r Report) Page() page.Page {
	options := card.Options{}.With(r.Run.Settings)
	p := r.Run.NewPage(cmp.Or(options.Title, r.heading()), r.basis())
	p.Saved = "report.md, report.html, recipes/, sensitivities.json"
	model := r.modelCard(p.Names)
	model.Options = options
	p.Card = model.Page()
	verdict := p.AddVerdict(r.Document.Verdict...)
	p.Card.Sections = slices.Insert(p.Card.Sections, 0, &page.Section{Verdict: true, Parts: verdict.Parts})
	verdict.Caution(page.Terminal, page.If(!r.measured(), predictionNote))
	isCaveat := func(warning string) bool { return slices.Contains(r.Document.Caveats, warning) }
	verdict.Remarks(model.Caveats, slices.DeleteFunc(slices.Clone(r.Run.Warnings), isCaveat))

	r.showResults(&p)
	p.AddFigures()
	r.showFiles(&p)
	r.showNext(p.Add("What to run next"))
	r.showSensitivities(p.Add("Sensitivities"), page.Report)
	var facts page.Facts
	facts.Add("Ref", r.Document.BaseModel)
	facts.Add("Hardware", r.Document.Hardware)
	r.Run.AddSettings(&p, facts)

	p.Tables = []page.Table{r.Document.mixesTable(), r.typesTable(), r.Sensitivities.costsTable()}
	if r.Sensitivities.CommonType() != "" {
		p.Tables = append(p.Tables, r.Sensitivities.rolesTable())
	}
	for _, t := range r.Comparison.Tables() {
		p.Tables = append(p.Tables, t.Reworded(p.Names.Replacer()))
	}
	return p
}

func (r Report) heading() string { return r.Title + ": a type for each tensor" }

// basis says which texts the mixes rest on.
func (r Report) basis() string {
	var sources []string
	for _, data := range r.Sensitivities.Calibration {
		sources = append(sources, data.Source)
	}
	text := fmt.Sprintf("The types were chosen on %s of %s",
		page.Count(int(r.Sensitivities.ProbedTokens), "token"), textName(sources))
	if d := r.Document; d.DataSource != nil {
		text += fmt.Sprintf(", and measured on %s other tokens of %s",
			page.Thousands(*d.ScoredTokens), textName(strings.Split(*d.DataSource, ", ")))
	}
	return text + "."
}

func textName(sources []string) string {
	var names []string
	for _, source := range sources {
		known := map[string]string{"sample": "moeval's built-in sample", "-": "a piped text"}
		names = append(names, cmp.Or(known[source], page.LastElement(source)))
	}
	return page.Enumerate(slices.Compact(names))
}

func (r Report) showResults(p *page.Page) {
	main := p.Add("Results")
	if r.measured() {
		r.Comparison.ShowResults(main, p.Names.Replacer())
		isNoCaveat := func(part page.Part) bool { return part.Caveats == nil } // the verdict has those
		p.Sections = append(p.Sections, page.Only(r.Comparison.RankingPage(r.Folders).Sections, isNoCaveat)...)
	}
	main.Table(page.Report, r.Document.mixesTable())
	main.Table(page.Report, r.typesTable())
	p.Add("").Table(page.Terminal, r.typesTable())
}

func (r Report) showSensitivities(s *page.Section, in page.Forms) {
	common := r.Sensitivities.CommonType()
	if common == "" {
		return
	}
	s.Say(in, "A tensor's sensitivity is the KLD that is predicted if it alone is rounded, here to "+common+". "+
		"The more of that falls on each weight, the more a larger type gains for its bytes.")
	s.Table(in, r.Sensitivities.rolesTable())
	s.Add(page.Part{In: in & page.Card, Figure: SensitivitiesFigure})
	s.Table(in, r.Sensitivities.mostSensitiveTable())
	s.Note(in&page.Report, "tables/sensitivities.csv has every tensor in every type.")
}

// modelCard adds the comparison's names to the page's.
func (r Report) modelCard(names page.Names) card.Card {
	repeated := r.Run.Repeating(results.Document{BaseModel: r.Document.BaseModel})
	c := card.Card{Caveats: r.Document.Caveats, Commands: card.Commands([]card.Run{repeated})}
	types := &page.Section{Title: "The types"}
	if r.measured() {
		c = r.Comparison.ModelCard()
	} else {
		types.Table(page.Card, r.Document.mixesTable())
	}
	maps.Copy(names, c.Names)
	c.Names, c.Heading = names, r.heading()
	c.Summary = "Each mix gives every tensor of " + names.Add(r.Document.BaseModel) +
		" the type that is predicted to lose least within a size. " + r.basis()

	types.Table(page.Card, r.typesTable())
	for _, own := range r.Document.Mixes {
		types.Add(page.Part{In: page.Card, Figure: own.TypesFigure()})
	}
	sensitivities := &page.Section{Title: "Where rounding hurts"}
	r.showSensitivities(sensitivities, page.Card)
	making := &page.Section{Title: "Making the files with llama-quantize"}
	r.showCommands(making, page.Card, r.Sources.public())
	c.Others = []*page.Section{types, sensitivities, making}
	return c
}
