package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

func scoreTable(title, note string, scores []Score) page.Table {
	partial := func(s Score) bool { return s.answered() < s.Problems }
	if slices.ContainsFunc(scores, partial) {
		note = page.Join("; ", note, "n counts the problems that both models answered, of all")
	}
	g := page.NewGrid(title, note)
	for _, s := range scores {
		g.Row().Label("score", s.Name)
		g.Numeral("n", page.If(partial(s), page.Thousands(s.answered())+"/")+page.Thousands(s.Problems))
		g.Number("ref", page.OneDecimal, s.Ref).Interval(page.NoDecimals, s.RefCI)
		g.Number("coder", page.OneDecimal, s.Coder).In(page.Strong).Interval(page.NoDecimals, s.CoderCI)
		g.Number("change", page.Points, s.Delta).In(page.Strong).Interval(page.SignedDecimal, s.DeltaCI)
	}
	return g.Table()
}

func (b benchmark) scores(s *page.Section) {
	task, g := b.Task, b.Generation
	if task == nil {
		return
	}
	rows := slices.Clone(task.Headlines)
	if len(rows) == 0 {
		rows = []Score{task.Score}
		rows[0].Name = b.scoreName()
	}
	var tasks []Score
	switch {
	case b.name == LongBench && len(task.Groups) == 1 && len(rows) == 1:
		rows[0].Name = task.Groups[0].Name
	case b.name == LongBench:
		rows, tasks = append(rows, task.Categories...), task.Groups
	case len(task.Groups) > 1:
		rows = append(rows, task.Groups...)
	}
	title, note := "Scores", "0 to 100; 95 % intervals over problems in brackets; the change is paired"
	if g == nil {
		title, note = "Probe", "one teacher-forced answer per problem; a probe is not accuracy"
		if b.name == LiveCodeBench {
			note = "the first token of a test's output, teacher-forced; a probe is not accuracy"
		}
	} else if len(g.PassAtK) > 1 {
		rows = append(rows, g.PassAtK[1:]...) // pass@1 is the score itself
	}
	s.Table(inCardIf(g != nil && (len(rows) > 1 || b.name == LongBench)), scoreTable(title, note, rows))
	s.Table(inCardIf(len(task.Categories) == 0), scoreTable("Tasks", "", tasks))
	s.Facts(page.Screens, b.changes())
	if g != nil {
		b.responses(s)
	} else if b.AIME != nil {
		s.Table(page.Screens, differingAnswers(b.folder.Document.AIMEProblems))
	}
}

func inCardIf(wanted bool) page.Forms {
	if wanted {
		return page.Everywhere
	}
	return page.Screens
}

var probeContexts = map[string]string{
	"solution": "asked after the worked solution",
	"problem":  "asked with no room to reason",
	"mixed":    "asked after the worked solution, where there is one",
}

// changes says how the coder's answers differ from the ref's.
func (b benchmark) changes() (facts page.Facts) {
	g := b.Generation
	if a := b.AIME; a != nil && g == nil {
		right := fmt.Sprintf("ref %d/%d, coder %d/%d", a.CorrectRef, a.Problems, a.CorrectCoder, a.Problems)
		facts.Add("Right", page.Join("; ", right, probeContexts[a.ProbeContext]))
	}
	if f := b.Flips; f != nil && f.RightToWrong+f.WrongToRight == 0 {
		facts.Add("Flips", "none")
	} else if f != nil {
		format := "%s lost, %s gained (McNemar p = %.2g)"
		if b.name == LongBench || g != nil && g.Samples > 1 {
			format = "the coder scores lower on %s and higher on %s (sign test p = %.2g)"
		}
		facts.Add("Flips", fmt.Sprintf(format, page.Thousands(f.RightToWrong), page.Thousands(f.WrongToRight),
			f.McNemarP))
	}
	facts.Add("Same answer", page.Percent(b.Task.Agreement)+" %"+page.Within(b.Task.AgreementCI, page.OneDecimal))
	if g != nil && g.Parting != nil {
		text := page.Thousands(g.Parting.Identical) + " of " + page.Thousands(g.Parting.Compared) + " identical"
		if median, earliest := g.Parting.Median, g.Parting.Earliest; median != nil && earliest != nil {
			text += fmt.Sprintf("; the rest part at token %g (median), %d (earliest)", *median, *earliest)
		}
		facts.Add("Greedy text", text)
	}
	var lost []string
	for _, flip := range b.flips() {
		if flip.Change < 0 && (g != nil || b.AIME == nil) { // that probe lists them with their answers
			lost = append(lost, page.Shorten(flip.ID, page.MostOfCell))
		}
	}
	facts.Add("Worse on", page.Enumerate(lost))
	facts.Add("Edition", b.Task.Edition)
	if b.LCB != nil {
		facts.Add("Window", b.LCB.Window)
		facts.Add("Difficulties", b.LCB.DifficultySplit)
	}
	return facts
}

func differingAnswers(problems []AIMEProblem) page.Table {
	agree := func(p AIMEProblem) bool { return integerText(p.PredRef) == integerText(p.PredCoder) }
	problems, note := page.FirstRows(slices.DeleteFunc(slices.Clone(problems), agree))
	g := page.NewGrid("Answers that differ", note)
	for _, p := range problems {
		g.Row().Label("problem", p.ID).Numeral("gold", integerText(&p.Gold))
		g.Numeral("ref", cmp.Or(integerText(p.PredRef), "none"))
		g.Numeral("coder", cmp.Or(integerText(p.PredCoder), "none"))
		switch {
		case p.CorrectRef:
			g.Text("", "lost").In(page.Alert)
		case p.Correct:
			g.Text("", "gained")
		default:
			g.Text("", "both wrong").In(page.Faint)
		}
	}
	t := g.Table()
	t.Most = 4
	return t
}

func (b benchmark) responses(s *page.Section) {
	g := b.Generation
	grid := page.NewGrid("Responses", g.Sampling.Words())
	row := func(model string, failed, truncated, unanswered int, tokens *int) {
		grid.Row().Label("model", model).Count("requests", g.Requests)
		FillFailed(grid, failed)
		grid.Count("truncated", truncated).Count("no answer", unanswered)
		if answered := g.Requests - failed; tokens != nil && answered > 0 {
			grid.Count("tokens written", *tokens).Count("per response", (*tokens+answered/2)/answered)
		}
	}
	row("ref", g.FailedRef, g.TruncatedRef, g.NoAnswerRef, g.CompletionTokensRef)
	row("coder", g.FailedCoder, g.TruncatedCoder, g.NoAnswerCoder, g.CompletionTokensCoder)
	s.Table(page.Screens, grid.Table())
	samples := b.folder.Samples
	if i := slices.IndexFunc(samples, func(s Sample) bool { return s.Error != nil && s.Benchmark == b.name }); i >= 0 {
		s.Note(page.Screens, "First failure: "+page.Shorten(*samples[i].Error, page.MostOfAnswer))
	}
	s.Say(page.Terminal, g.SandboxWords())
}

// FillFailed adds a count of failed requests to a row.
func FillFailed(g *page.Grid, failed int) {
	g.Numeral("failed", page.Thousands(failed)+page.If(failed > 0, " FAILED"))
	if failed > 0 {
		g.In(page.Alert)
	}
}

// SandboxWords says what confined the solutions, and is empty if nothing did.
func (g *Generation) SandboxWords() string {
	layers := strings.Join(g.Sandbox, ", ")
	return page.If(layers != "" && layers != "none", "Sandbox: "+layers)
}

// Words says how responses were drawn.
func (s Sampling) Words() string {
	method, thinking := "greedy", ""
	if s.Temperature > 0 {
		method = page.Join(", ",
			page.If(s.PartlyGreedy, "by task, greedy or ")+fmt.Sprintf("temperature %.3g", s.Temperature),
			page.If(s.TopP > 0 && s.TopP < 1, fmt.Sprintf("top-p %.3g", s.TopP)),
			page.If(s.TopK > 0, fmt.Sprint("top-k ", s.TopK)),
			page.If(s.MinP > 0, fmt.Sprintf("min-p %.3g", s.MinP)),
			fmt.Sprint("seed ", s.Seed))
	}
	if s.Thinking != nil && *s.Thinking {
		thinking = "thinking on"
	} else if s.Thinking != nil {
		thinking = "thinking off"
	}
	return page.Join(", ", method,
		page.If(s.RepetitionPenalty > 0, fmt.Sprintf("repetition penalty %.3g", s.RepetitionPenalty)),
		page.If(s.MaxTokens > 0, "up to "+page.Count(s.MaxTokens, "token")),
		thinking,
		page.If(s.ReasoningEffort != "", "reasoning effort "+s.ReasoningEffort))
}
