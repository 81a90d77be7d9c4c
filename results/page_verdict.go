package results

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
)

// verdict says what was measured and how sure it is. It never says whether that is good enough. A terminal has only
// its cautions, since the tables that follow there hold the same figures.
func (b benchmark) verdict(s *page.Section) {
	s.Verdict = true
	if b.inSuite() {
		s.Facts(page.Terminal, page.Facts{b.DataFact()})
	}
	// They go before any figure, which a reader would otherwise book to the coder's weights.
	s.Caution(page.Screens, b.ofSettings()...)
	b.inOrder(s, b.scoreVerdict, b.divergenceVerdict)
	s.Say(page.Report, layerVerdict(b.Layers))
	headlines := b.headlines()
	if len(headlines) > 0 {
		s.Add(page.Part{In: page.Report, Headlines: headlines})
	}
	ranged := slices.ContainsFunc(headlines, func(h page.Headline) bool { return h.Interval != nil })
	s.Note(page.Report, b.method()+page.If(ranged, " Ranges are 95 % intervals."))
	b.cautions(s)
}

func (b benchmark) ofSettings() []string {
	settings := b.folder.Document.DifferingSettings
	if len(settings) == 0 {
		return nil
	}
	return []string{DescribeSettings("the coder", settings, b.SettingsEffect)}
}

func (b benchmark) divergenceVerdict(s *page.Section) {
	overall := b.Measured()
	switch {
	case b.Divergence == nil:
		s.Say(page.Everywhere,
			"Divergence was not measured: it needs both models' log-probabilities of the ref's responses.")
		return
	case b.MaxKLD == 0 && b.LowerBound:
		s.Say(page.Everywhere, "The models' predictions are identical as far as the server shows them.")
		return
	case b.MaxKLD == 0:
		tokens := page.Count(overall.ScoredTokens, "scored token")
		s.Say(page.Everywhere, "The models' predictions are identical on all "+tokens+".")
		return
	}
	s.Say(page.Files, fmt.Sprintf("The coder expects the same next token as the ref at %s %% of positions%s, and its "+
		"mean KLD from the ref is %s%s nats. Its perplexity is %s against the ref's %s, %s.", page.Percent(b.Top1),
		page.If(b.Generation != nil, " of the ref's responses"), page.If(b.LowerBound, "at least "),
		page.ThreeDigits(b.MeanKLD), page.FiveDigits(overall.Coder), page.FiveDigits(overall.Ref), overall.finding()))
}

// finding says whether the change is noise. Where it is vast, its own interval is too wide to tell, but those of the
// two perplexities lie apart.
func (p Perplexity) finding() string {
	above := func(a, b *metrics.Interval) bool { return a != nil && b != nil && a[0] > b[1] }
	switch {
	case p.DeltaCI == nil:
		return "with no interval to tell the change from noise"
	case p.DeltaCI[0] > 0 || above(p.CoderCI, p.RefCI):
		return "higher by more than noise"
	case p.DeltaCI[1] < 0 || above(p.RefCI, p.CoderCI):
		return "lower by more than noise"
	}
	return "a change within noise"
}

func (b benchmark) scoreName() string { return b.folder.Document.ScoreName(b.Block) }

// ScoreName says what the own score of one of the document's blocks is.
func (d Document) ScoreName(block *Block) string {
	switch {
	case block.Generation == nil:
		return "probe"
	case block == d.LongBench && block.Task != nil && strings.Contains(block.Task.Edition, "+"):
		return MeanOfEditions
	case block == d.LongBench:
		return "score"
	case block.Generation.Samples > 1:
		return fmt.Sprint("avg@", block.Generation.Samples)
	case block.LCB != nil:
		return "pass@1"
	}
	return "accuracy"
}

func showScore(score *float64) string { return page.OrDash(score, page.OneDecimal) }

func (s Score) answered() int { return min(s.AnsweredCoder, s.AnsweredRef) }

func (b benchmark) scoreVerdict(s *page.Section) {
	task := b.Task
	if task == nil {
		if a := b.AIME; a != nil {
			s.Say(page.Everywhere, "In the probe the coder is right on "+a.AccuracyCoder+" and the ref on "+
				a.AccuracyRef+".")
		}
		return
	}
	s.Say(page.Files, fmt.Sprintf("On %s the coder's %s is %s and the ref's %s, out of 100. %s",
		page.Count(task.answered(), "problem"), b.scoreName()+page.If(b.Generation == nil, " score"),
		showScore(task.Coder), showScore(task.Ref), task.change(b.Flips)))
	for _, h := range task.Headlines {
		if slices.Contains(strings.Split(task.Edition, "+"), h.Name) {
			s.Say(page.Files, fmt.Sprintf("On the %s of the edition %s, the coder scores %s and the ref %s.",
				page.Count(h.answered(), "problem"), h.Name, showScore(h.Coder), showScore(h.Ref)))
		}
	}
}

// change calls a difference real only if the interval and the exact test agree, for with a few flips the
// interval alone is too bold.
func (s Score) change(flips *Flips) string {
	if s.Delta == nil {
		return "No problem was answered by both."
	}
	if flips != nil && flips.RightToWrong+flips.WrongToRight == 0 {
		return "No problem's score changed, which does not rule out changes on other problems."
	}
	text := "The paired change is " + page.Points(*s.Delta) + " points" + page.Within(s.DeltaCI, page.SignedDecimal)
	switch interval := s.DeltaCI; {
	case interval == nil:
		return text + ", with no interval to tell it from noise."
	case interval[0] <= 0 && interval[1] >= 0:
		return text + ": within noise, which does not show that the models are equal."
	case flips != nil && flips.McNemarP >= 0.05:
		const doubt = ": borderline, for the interval excludes 0 but %d lost and %d gained could be chance (p = %.2g)."
		return text + fmt.Sprintf(doubt, flips.RightToWrong, flips.WrongToRight, flips.McNemarP)
	case interval[1] < 0:
		return text + ": the coder scores lower, by more than noise."
	}
	return text + ": the coder scores higher, by more than noise."
}

func (b benchmark) headlines() []page.Headline {
	var scores, divergence []page.Headline
	if t := b.Task; t != nil {
		scores = []page.Headline{
			{Label: "Coder's " + b.scoreName(), Value: showScore(t.Coder), Interval: t.CoderCI, Show: page.OneDecimal},
			{Label: "Ref's " + b.scoreName(), Value: showScore(t.Ref), Interval: t.RefCI, Show: page.OneDecimal},
			{Label: "Paired change", Value: page.OrDash(t.Delta, page.Points), Interval: t.DeltaCI,
				Show: page.SignedDecimal},
		}
	}
	if b.Divergence != nil {
		figures := b.divergenceFigures()
		kld, top1, perplexity := figures[0], figures[1], figures[3]
		perplexity.Remark = "" // the verdict has said it
		divergence = []page.Headline{kld, top1, perplexity}
	}
	if b.Generation != nil {
		return append(scores, divergence...)
	}
	return append(divergence, scores...)
}

// method says enough to repeat the measurement.
func (b benchmark) method() string {
	data, precision, context := b.DataSource, b.folder.Document.Precision, b.folder.Run.Settings["ctx"]
	if data == "sample" {
		data = "the built-in sample"
	}
	sampling, measured := "", b.Measured()
	if g := b.Generation; g != nil {
		sampling = page.Count(g.Samples, "answer") + " per problem; " + g.Sampling.Words()
	}
	tokens := page.Count(measured.ScoredTokens, "scored token") + " in " + page.Count(measured.Sequences, "sequence")
	return "Measured on " + data + ": " + page.Join("; ",
		page.If(b.name != KLD, benchmarkTitles[b.name]+", "+b.Mode+" mode"),
		sampling, page.If(b.Replies != nil, "the ref's own replies"),
		page.If(b.Divergence != nil, tokens),
		page.If(context != nil, fmt.Sprint("context ", context)),
		page.If(b.LlamaCpp != nil, "llama.cpp protocol"),
		page.If(precision != "" && len(b.Layers) > 0, precision+" precision")) + "."
}

// cautions words the keys that say what a figure is. A terminal lacks those that its lead or a table's title gives.
func (b benchmark) cautions(s *page.Section) {
	add := func(in page.Forms, applies bool, format string, values ...any) {
		s.Caution(in, page.If(applies, fmt.Sprintf(format, values...)))
	}
	if g := b.Generation; g != nil {
		add(page.Everywhere, g.FailedCoder+g.FailedRef > 0,
			"Requests FAILED: %d of the coder's %d and %d of the ref's. Both scores cover only what both models "+
				"answered.",
			g.FailedCoder, g.Requests, g.FailedRef)
		add(page.Files, g.TruncatedCoder+g.TruncatedRef > 0,
			"Of %s each, %d of the coder's and %d of the ref's reached the token limit, and were scored as they stood.",
			page.Count(g.Requests, "response"), g.TruncatedCoder, g.TruncatedRef)
		g.ShowUnconfined(s)
	}
	s.Caution(page.Files, page.If(b.DataSource == "sample", SampleCaution(b.scored())))
	add(page.Files, b.Generation == nil && b.scored(), "A probe is not accuracy. "+
		"It asks for one teacher-forced answer per problem, and shows whether the coder still answers as the ref does.")
	if task := b.Task; task != nil {
		add(page.Everywhere, task.Incomplete,
			"Not every task has a score, so these means cannot be set beside published ones.")
		add(page.Everywhere, task.CutPrompts > 0,
			"%s lost the middle to fit the context (--ctx).", page.Count(task.CutPrompts, "prompt"))
	}
	if b.Divergence == nil {
		return
	}
	add(page.Everywhere, b.LowerBound,
		"Every KLD is a lower bound from a server's top %d tokens, not comparable with a full KLD.", b.TopK)
	if coder, ref := b.ExcludedMassCoder, b.ExcludedMassRef; coder != nil && ref != nil {
		add(page.Everywhere, max(*coder, *ref) >= 1e-4,
			"Outside the shared vocabulary, and left out, lie %s %% of the ref's probability and %s %% of the coder's.",
			page.ThreeDigits(100**ref), page.ThreeDigits(100**coder))
	}
}

const sampleProblems = "These are built-in sample problems, not the real benchmark."

// SampleCaution says what figures on the built-in sample are worth. scored says that it was a benchmark's problems.
func SampleCaution(scored bool) string {
	if scored {
		return sampleProblems
	}
	return "The built-in sample is small: measure on text like that which the model will see."
}

// ShowUnconfined adds a caution if code ran without a sandbox.
func (g *Generation) ShowUnconfined(s *page.Section) {
	s.Caution(page.Everywhere,
		page.If(slices.Equal(g.Sandbox, []string{"none"}), "The solutions ran without a sandbox."))
}
