package kv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Page lays out a document that kv wrote.
func (d Document) Page(run results.Run) page.Page {
	const subtitle = "Each profile packs or skips pages of the cache, " +
		"and is compared with the same model's dense cache."
	p := run.NewPage("KV-cache profiles of "+d.Model, subtitle, d.Model)
	p.Saved, p.Tables = "result.json, report.html, report.md, tables/, plots/", d.Tables()
	verdict := p.AddVerdict(d.Verdict()...)
	verdict.Caution(page.Everywhere, d.Cautions()...)
	verdict.Note(page.Everywhere, d.Basis()...)
	verdict.Remarks(d.Caveats, run.Warnings)
	p.AddFigures()
	main := p.Add("Results")
	d.texts(p.Add("Texts"))
	main.Tables(p.Tables, p.Add("Details"))
	var facts page.Facts
	facts.Add("Model", d.Model)
	facts.Add("Text", d.DataSource)
	facts.Add("LongBench rows", d.LongBenchSource)
	facts.Add("Precision", d.Precision)
	facts.Add("Hardware", d.Hardware)
	facts.Add("Wall time", page.Duration(d.WallSeconds))
	run.AddSettings(&p, facts)
	return p
}

func (d Document) texts(s *page.Section) {
	at := func(context int) string { return " at " + page.Thousands(context) + " tokens" }
	for _, context := range d.Contexts(d.BackendTruth) {
		answers := map[string]Answer{}
		for name, profile := range d.At(d.BackendTruth, context).Profiles {
			if profile.Text != nil {
				answers[name] = Answer{Text: *profile.Text}
			}
		}
		if len(answers) > 0 {
			s.Add(d.sideBySide("Greedy text"+at(context), "after the first prompt", answers))
		}
	}
	for _, context := range d.Contexts(d.CompactTask) {
		for _, task := range d.At(d.CompactTask, context).Tasks {
			d.instances(s.Fold("The "+TaskLabel(task.Name)+" task"+at(context)), task.Instances)
		}
	}
	for _, context := range d.Contexts(d.LongBenchMini) {
		d.instances(s.Fold("LongBench"+at(context)), d.At(d.LongBenchMini, context).Rows)
	}
}

// instances shows first those on which some profile scores below dense.
func (d Document) instances(s *page.Section, all []Instance) {
	var losses, others []page.Part
	for number, instance := range all {
		title := fmt.Sprint("Instance ", number+1)
		if instance.RowIndex != nil {
			title = fmt.Sprint(instance.Dataset, ", row ", *instance.RowIndex)
		}
		detail := "expects " + page.Shorten(strings.Join(instance.Expected, " or "), page.MostOfAnswer)
		if instance.Depth != nil {
			detail = fmt.Sprintf("at depth %.2f, %s", *instance.Depth, detail)
		}
		shown := d.sideBySide(title, detail, instance.Profiles)
		if slices.ContainsFunc(shown.Answers.Sides, func(side page.Side) bool { return side.Worse }) {
			losses = append(losses, shown)
		} else {
			others = append(others, shown)
		}
	}
	s.Parts = slices.Concat(losses, others)[:min(len(all), page.MostAnswers)]
	note := fmt.Sprintf("These are %d of %d, the losses first. result.json has them all.", len(s.Parts), len(all))
	s.Note(page.Report, page.If(len(s.Parts) < len(all), note))
}

// sideBySide gives one side to all the profiles that wrote the same text.
func (d Document) sideBySide(title, detail string, answers map[string]Answer) page.Part {
	shown, places := &page.Answers{Title: title, Detail: detail}, map[string]int{}
	_, ofDense := answers[Dense].judge()
	for _, profile := range d.Profiles {
		answer := answers[profile.Name]
		if place, seen := places[answer.Text]; seen {
			shown.Sides[place].Model += ", " + profile.Name
			continue
		}
		verdict, score := answer.judge()
		places[answer.Text] = len(shown.Sides)
		shown.Sides = append(shown.Sides, page.Side{
			Model: profile.Name, Verdict: page.Join(" ", verdict, page.If(answer.Text == "", "(no text)")),
			Worse: score < ofDense, Answer: page.Shorten(answer.Text, page.MostOfAnswer),
		})
	}
	return page.Part{In: page.Report, Answers: shown}
}

// judge has no verdict on an answer that was not scored.
func (a Answer) judge() (verdict string, score float64) {
	switch {
	case a.F1 != nil:
		return "F1 " + page.ThreeDecimals(*a.F1), *a.F1
	case a.Success == nil:
		return "", 0
	case !*a.Success:
		return "wrong", 0
	case a.Strict != nil && !*a.Strict:
		return "right, but not strictly", 1
	}
	return "right", 1
}
