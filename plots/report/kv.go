package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/wording"
)

// OfKV reports on a model's KV-cache profiles.
func OfKV(d kv.Document, run results.Run, drawn []plots.Figure) (html, markdown []byte, err error) {
	p := &sheet{Subtitle: "Each profile packs or skips pages of the cache, and is compared with the same model's dense cache.", Footer: footer(run), names: publicNames{}}
	p.Title = "KV-cache profiles of " + p.names.add(d.Model)
	var verdict, main, details []part
	for _, text := range d.Verdict() {
		verdict = append(verdict, sentence("%s", text))
	}
	for _, text := range d.Cautions() {
		verdict = append(verdict, caution("%s", text))
	}
	for _, text := range d.Basis() {
		verdict = append(verdict, part{Brief: true, Note: text})
	}
	for _, t := range d.Tables() {
		if title := t.Title; t.Detail {
			t.Title = ""
			details = append(details, folded(title, tables(false, t)...)...)
		} else {
			main = append(main, tables(true, t)...)
		}
	}
	p.names.addInputs(run)
	p.add("Verdict", append(verdict, remarks(d.Caveats, run.Warnings)...)...)
	p.add("Figures", pictures(drawn)...)
	p.add("Results", main...)
	p.add("Texts", kvTexts(d)...)
	p.add("Details", details...)
	p.add("Settings", settings(run, fact{"Model", d.Model}, fact{"Text", d.DataSource}, fact{"LongBench rows", d.LongBenchSource},
		fact{"Precision", d.Precision}, fact{"Hardware", d.Hardware}, fact{"Wall time", wording.Duration(d.WallSeconds)})...)
	return p.render()
}

func kvTexts(d kv.Document) (parts []part) {
	at := func(context int) string { return " at " + wording.Thousands(context) + " tokens" }
	for _, context := range d.Contexts(d.BackendTruth) {
		answers := map[string]kv.Answer{}
		for name, profile := range d.At(d.BackendTruth, context).Profiles {
			if profile.Text != nil {
				answers[name] = kv.Answer{Text: *profile.Text}
			}
		}
		if len(answers) > 0 {
			parts = append(parts, sideBySide(d, "Greedy text"+at(context), "after the first prompt", answers))
		}
	}
	for _, context := range d.Contexts(d.CompactTask) {
		for _, task := range d.At(d.CompactTask, context).Tasks {
			parts = append(parts, folded("The "+kv.TaskLabel(task.Name)+" task"+at(context), instances(d, task.Instances)...)...)
		}
	}
	for _, context := range d.Contexts(d.LongBenchMini) {
		parts = append(parts, folded("LongBench"+at(context), instances(d, d.At(d.LongBenchMini, context).Rows)...)...)
	}
	return parts
}

// instances shows first those on which some profile scores below dense.
func instances(d kv.Document, all []kv.Instance) (parts []part) {
	var others []part
	for number, instance := range all {
		title := fmt.Sprint("Instance ", number+1)
		if instance.RowIndex != nil {
			title = fmt.Sprint(instance.Dataset, ", row ", *instance.RowIndex)
		}
		detail := "expects " + shorten(strings.Join(instance.Expected, " or "), mostOfAnswer)
		if instance.Depth != nil {
			detail = fmt.Sprintf("at depth %.2f, %s", *instance.Depth, detail)
		}
		shown := sideBySide(d, title, detail, instance.Profiles)
		if slices.ContainsFunc(shown.Pair.Sides, func(s side) bool { return s.Worse }) {
			parts = append(parts, shown)
		} else {
			others = append(others, shown)
		}
	}
	if parts = append(parts, others...); len(parts) > mostPairs {
		parts = append(parts[:mostPairs], note("These are %d of %d, the losses first. result.json has them all.", mostPairs, len(all)))
	}
	return parts
}

// sideBySide gives one side to all the profiles that wrote the same text.
func sideBySide(d kv.Document, title, detail string, answers map[string]kv.Answer) part {
	p, places := &pair{Title: title, Detail: detail}, map[string]int{}
	_, ofDense := judged(answers[kv.Dense])
	for _, profile := range d.Profiles {
		answer := answers[profile.Name]
		if place, seen := places[answer.Text]; seen {
			p.Sides[place].Model += ", " + profile.Name
			continue
		}
		verdict, score := judged(answer)
		if answer.Text == "" {
			verdict = strings.TrimSpace(verdict + " (no text)")
		}
		places[answer.Text] = len(p.Sides)
		p.Sides = append(p.Sides, side{Model: profile.Name, Verdict: verdict, Worse: score < ofDense, Answer: shorten(answer.Text, mostOfAnswer)})
	}
	return part{Pair: p}
}

func judged(answer kv.Answer) (verdict string, score float64) {
	switch {
	case answer.F1 != nil:
		return fmt.Sprintf("F1 %.3f", *answer.F1), *answer.F1
	case answer.Success == nil:
		return "", 0
	case !*answer.Success:
		return "wrong", 0
	case answer.Strict != nil && !*answer.Strict:
		return "right, but not strictly", 1
	}
	return "right", 1
}
