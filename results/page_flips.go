package results

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/moeval/moeval/results/page"
)

// Flipped is a problem on which the coder and the ref score differently, from 0 to 1.
type Flipped struct {
	ID         string  `json:"id"`
	Gold       string  `json:"gold"`
	PredRef    string  `json:"pred_ref"`
	PredCoder  string  `json:"pred_coder"`
	ScoreRef   float64 `json:"score_ref"`
	ScoreCoder float64 `json:"score_coder"`
}

// Flip adds the paired change, which that of the scores is not where requests failed.
type Flip struct {
	Flipped
	Change float64
}

func (b benchmark) flips() (flips []Flip) {
	score := func(right bool) float64 {
		if right {
			return 1
		}
		return 0
	}
	d := b.folder.Document
	for i, p := range d.Problems(b.name) {
		o := p.Outcome
		if o == nil && b.name == AIME2025 { // early files have only these verdicts
			ref, coder := score(d.AIMEProblems[i].CorrectRef), score(d.AIMEProblems[i].Correct)
			o = &Outcome{ScoreRef: &ref, ScoreCoder: &coder, Delta: new(coder - ref)}
		}
		if o.Compared() && *o.Delta != 0 {
			flipped := Flipped{p.ID, p.Gold, p.PredRef, p.PredCoder, *o.ScoreRef, *o.ScoreCoder}
			flips = append(flips, Flip{flipped, *o.Delta})
		}
	}
	return flips
}

func (b benchmark) flipped(s *page.Section) {
	flips := b.flips()
	shown := ShowFlips(s, flips, page.MostAnswers, b.name == LiveCodeBench && b.Generation == nil)
	if b.Generation == nil {
		return
	}
	for i, answers := range shown {
		b.addResponses(flips[i], answers)
	}
}

// ShowFlips sorts flips, the largest loss first. It sets the answers of the first few side by side and returns those,
// and lists the others. tokens says that an answer is one.
func ShowFlips(s *page.Section, flips []Flip, few int, tokens bool) (shown []*page.Answers) {
	if len(flips) == 0 {
		return nil
	}
	slices.SortStableFunc(flips, func(a, b Flip) int { return cmp.Compare(a.Change, b.Change) })
	s.Note(page.Report, "The models score differently on "+page.Count(len(flips), "problem")+". "+
		"The coder's largest losses come first.")
	side := func(model, answer string, score float64, worse bool) page.Side {
		answer = page.Shorten(answer, page.MostOfAnswer)
		return page.Side{Model: model, Verdict: scoreWords(score), Worse: worse, Answer: answer, Token: tokens}
	}
	few = min(len(flips), few)
	for _, f := range flips[:few] {
		answers := &page.Answers{Title: f.ID, Detail: "gained", Sides: []page.Side{
			side("ref", f.PredRef, f.ScoreRef, f.Change > 0), side("coder", f.PredCoder, f.ScoreCoder, f.Change < 0),
		}}
		if f.Change < 0 {
			answers.Detail = "lost"
		}
		answers.Detail += page.If(f.Gold != "", "; the right answer is "+page.Shorten(f.Gold, page.MostOfAnswer))
		s.Add(page.Part{In: page.Report, Answers: answers})
		shown = append(shown, answers)
	}
	rest, note := page.FirstRows(flips[few:])
	g := page.NewGrid(page.Thousands(len(flips)-few)+" more", note)
	for _, f := range rest {
		g.Row().Label("problem", f.ID)
		g.Number("ref's score", outOf100, &f.ScoreRef).Number("coder's score", outOf100, &f.ScoreCoder)
		g.Text("ref's answer", page.Shorten(f.PredRef, page.MostOfCell))
		g.Text("coder's answer", page.Shorten(f.PredCoder, page.MostOfCell))
	}
	s.FoldTable(g.Table())
	return shown
}

func outOf100(share float64) string { return page.OneDecimal(100 * share) }

func scoreWords(score float64) string {
	switch score {
	case 0:
		return "wrong"
	case 1:
		return "right"
	}
	return "scores " + outOf100(score) + " of 100"
}

// addResponses shows the sample on which the models differ most in the flip's direction.
func (b benchmark) addResponses(f Flip, answers *page.Answers) {
	answered := map[string]map[int]Sample{"ref": {}, "coder": {}}
	for _, s := range b.folder.Samples {
		if s.Benchmark == b.name && s.ID == f.ID && s.Score != nil && answered[s.Model] != nil {
			answered[s.Model][s.Sample] = s
		}
	}
	chosen, widest := -1, 0.0
	for number := range b.Generation.Samples {
		ref, coder := answered["ref"][number], answered["coder"][number]
		if ref.Score != nil && coder.Score != nil && (*coder.Score-*ref.Score)*f.Change > widest {
			chosen, widest = number, (*coder.Score-*ref.Score)*f.Change
		}
	}
	if chosen < 0 {
		return
	}
	if b.Generation.Samples > 1 {
		answers.Detail += fmt.Sprintf("; over all samples the ref scores %s and the coder %s; this is sample %d",
			outOf100(f.ScoreRef), outOf100(f.ScoreCoder), chosen)
	}
	for i := range answers.Sides {
		side := &answers.Sides[i]
		s := answered[side.Model][chosen]
		side.Verdict = page.Shorten(s.Reason, page.MostOfAnswer)
		if s.Reason == "" || *s.Score > 0 && *s.Score < 1 {
			side.Verdict = scoreWords(*s.Score)
		}
		side.Verdict += page.If(s.Truncated, "; cut off at the token limit")
		// LiveCodeBench's answer is the code, which the response holds.
		side.Answer = page.If(b.name != LiveCodeBench, page.Shorten(orEmpty(s.Extracted), page.MostOfAnswer))
		side.Texts.Add("thinking", page.Shorten(s.Reasoning, page.MostOfResponse))
		response := page.Shorten(orEmpty(s.Response), page.MostOfResponse)
		side.Texts = append(side.Texts, page.Fact{Label: "response", Value: response}) // even if it is empty
	}
}
