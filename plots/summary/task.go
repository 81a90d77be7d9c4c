package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

func (p *sheet) interval(interval *metrics.Interval, show func(float64) string) string {
	return p.dim(span(interval, show))
}

// task shows the scores of any block but AIME's probe.
func (p *sheet) task(document results.Document, block *results.Block) {
	task, g := block.Task, block.Generation
	if task == nil || g == nil && block.AIME != nil {
		return
	}
	if g == nil {
		p.heading("Output probe", "the first token of a test's output, teacher-forced; a probe is not accuracy")
	} else {
		p.heading("Scores", "0 to 100; 95 % intervals over problems in brackets; the change is paired")
	}
	rows := [][]string{p.header("", "n", "ref", "", "coder", "", "change", "", "")}
	var names [][2]string // each with its indent
	add := func(indent string, style func(string) string, scores ...results.Score) {
		for _, s := range scores {
			var note string
			if s.AnsweredCoder < s.Problems || s.AnsweredRef < s.Problems {
				note = p.alert("*")
			}
			names = append(names, [2]string{indent, s.Name})
			rows = append(rows, []string{
				"", thousands(min(s.AnsweredCoder, s.AnsweredRef)),
				style(orDash(s.Ref, tenth)), p.interval(s.RefCI, whole),
				style(orDash(s.Coder, tenth)), p.interval(s.CoderCI, whole), style(orDash(s.Delta, points)), p.interval(s.DeltaCI, signedTenth), note,
			})
		}
	}
	plain := func(text string) string { return text }
	own := task.Score
	switch {
	case block == document.LongBench && len(task.Groups) == 1 && len(task.Headlines) < 2:
		own.Name = task.Groups[0].Name
		add("", p.bold, own)
	case len(task.Headlines) > 0:
		add("", p.bold, task.Headlines...)
	default:
		own.Name = scoreName(document, block)
		add("", p.bold, own)
	}
	if len(task.Groups) > 1 || len(task.Categories) > 1 {
		add("", plain, task.Categories...)
	}
	if len(task.Groups) > 1 {
		add("  ", plain, task.Groups...)
	}
	if g != nil && len(g.PassAtK) > 1 {
		add("", plain, g.PassAtK[len(g.PassAtK)-1])
	}
	var trial sheet // the names get the room that the figures leave, and differ at their ends
	trial.table("lrrlrlrll", rows...)
	for i, name := range names {
		rows[i+1][0] = name[0] + keepEnd(name[1], columns-2-trial.widest()-len(name[0]))
	}
	p.table("lrrlrlrll", rows...)
	if slices.ContainsFunc(rows, func(row []string) bool { return row[8] != "" }) {
		p.line("  " + p.alert("* Requests failed: both scores cover only what both models answered."))
	}
	if task.Incomplete {
		p.line("  " + p.alert("Not every task has a score, so these means cannot be set beside published ones."))
	}
	p.line("")
	p.table("ll", p.changes(document, block)...)
}

// changes lists how the coder's answers differ from the ref's.
func (p *sheet) changes(document results.Document, block *results.Block) (rows [][]string) {
	task, g := block.Task, block.Generation
	if f := block.Flips; f != nil {
		text := "%s lost, %s gained (McNemar p = %.2g)"
		if block == document.LongBench || g != nil && g.Samples > 1 {
			text = "the coder scores lower on %s and higher on %s (sign test p = %.2g)"
		}
		if text = fmt.Sprintf(text, thousands(f.RightToWrong), thousands(f.WrongToRight), f.McNemarP); f.RightToWrong+f.WrongToRight == 0 {
			text = "none"
		}
		rows = append(rows, []string{"Flips", text})
	}
	rows = append(rows, []string{"Same answer", percent(task.Agreement) + " %  " + p.interval(task.AgreementCI, tenth)})
	if g != nil && g.Parting != nil {
		text := fmt.Sprintf("%s of %s identical", thousands(g.Parting.Identical), thousands(g.Parting.Compared))
		if g.Parting.Median != nil && g.Parting.Earliest != nil {
			text += fmt.Sprintf("; the rest part at token %g (median), %d (earliest)", *g.Parting.Median, *g.Parting.Earliest)
		}
		rows = append(rows, []string{"Greedy text", text})
	}
	var lost []string
	note := func(id string, outcome *results.Outcome) {
		if outcome != nil && outcome.Delta != nil && *outcome.Delta < 0 {
			lost = append(lost, keepEnd(id, 24))
		}
	}
	switch block {
	case document.AIME:
		for _, problem := range document.AIMEProblems {
			note(problem.ID, problem.Outcome)
		}
	case document.LCB:
		for _, problem := range document.LCBProblems {
			note(problem.ID, problem.Outcome)
		}
	}
	if len(lost) > 0 {
		rows = append(rows, []string{"Worse on", firstFew(lost, columns-18)})
	}
	if task.CutPrompts > 0 {
		rows = append(rows, []string{"Prompts", p.alert(thousands(task.CutPrompts) + " cut in the middle to fit --ctx")})
	}
	if block.LCB != nil && block.LCB.Window != "" {
		rows = append(rows, []string{"Window", keepStart(block.LCB.Window, columns-18)})
	}
	return rows
}

// firstFew lists as many names as fit, and counts the rest.
func firstFew(names []string, room int) string {
	text := strings.Join(names, ", ")
	for shown := min(len(names)-1, room); shown > 0 && cells(text) > room; shown-- {
		text = fmt.Sprintf("%s and %s more", strings.Join(names[:shown], ", "), thousands(len(names)-shown))
	}
	return text
}

func (p *sheet) responses(benchmark string, g *results.Generation, samples []results.Sample) {
	if g == nil {
		return
	}
	const title = "Responses"
	if settings := sampling(g.Sampling); len(title)+2+cells(settings) <= columns {
		p.heading(title, settings)
	} else {
		p.heading(title, "sampled with")
		p.paragraph("  ", p.dim, settings)
	}
	row := func(model string, failed, truncated, unanswered int, tokens *int) []string {
		cells := []string{model, thousands(g.Requests), "0", thousands(truncated), thousands(unanswered), "-", "-"}
		if failed > 0 {
			cells[2] = p.alert(thousands(failed) + " FAILED")
		}
		if tokens != nil && failed < g.Requests {
			cells[5], cells[6] = thousands(*tokens), thousands((*tokens+(g.Requests-failed)/2)/(g.Requests-failed))
		}
		return cells
	}
	p.table("lrrrrrr", p.header("", "requests", "failed", "truncated", "no answer", "tokens written", "per response"),
		row("ref", g.FailedRef, g.TruncatedRef, g.NoAnswerRef, g.CompletionTokensRef),
		row("coder", g.FailedCoder, g.TruncatedCoder, g.NoAnswerCoder, g.CompletionTokensCoder))
	if i := slices.IndexFunc(samples, func(s results.Sample) bool { return s.Error != nil && s.Benchmark == benchmark }); i >= 0 {
		p.line("  " + p.alert("First failure: ") + keepStart(*samples[i].Error, columns-17))
	}
	p.sandbox(g)
}

func (p *sheet) sandbox(g *results.Generation) {
	if slices.Equal(g.Sandbox, []string{"none"}) {
		p.line("  " + p.alert("The solutions ran without a sandbox."))
	} else if len(g.Sandbox) > 0 {
		p.line("  Sandbox: " + keepStart(strings.Join(g.Sandbox, ", "), columns-11))
	}
}
