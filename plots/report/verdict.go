package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/wording"
)

// verdict says what was measured and how sure it is. It never says whether that is good enough.
func (b benchmark) verdict() []part {
	parts := b.settingsVerdict()
	if b.Generation != nil {
		parts = slices.Concat(parts, b.scoreVerdict(), b.divergenceVerdict())
	} else {
		parts = slices.Concat(parts, b.divergenceVerdict(), b.scoreVerdict())
	}
	ranked, byKLD := rankLayers(b.Layers)
	parts = append(parts, layerVerdict(ranked, byKLD)...)
	if tiles := b.tiles(); len(tiles) > 0 {
		parts = append(parts, part{Brief: true, Tiles: tiles})
	}
	return slices.Concat(parts, []part{b.method()}, b.cautions())
}

// settingsVerdict goes before any figure, which a reader would otherwise book to the coder's weights.
func (b benchmark) settingsVerdict() []part {
	settings := b.folder.Document.DifferingSettings
	if len(settings) == 0 {
		return nil
	}
	named := wording.DifferingSettings("the coder", settings)
	return []part{caution("%s %s", named, wording.SettingsEffect(b.SettingsEffect))}
}

func (b benchmark) divergenceVerdict() []part {
	switch {
	case b.Divergence == nil:
		return []part{sentence("Divergence was not measured: it needs both models' log-probabilities of the ref's responses.")}
	case b.MaxKLD == 0 && b.LowerBound:
		return []part{sentence("The models' predictions are identical as far as the server shows them.")}
	case b.MaxKLD == 0:
		tokens := wording.Count(b.Measured().ScoredTokens, "scored token")
		return []part{sentence("The models' predictions are identical on all %s.", tokens)}
	}
	bound, where := "", ""
	if b.LowerBound {
		bound = "at least "
	}
	if b.Generation != nil {
		where = " of the ref's responses"
	}
	overall := b.Measured()
	finding := "with no interval to tell the change from noise"
	switch interval := overall.DeltaCI; {
	case interval == nil:
	case interval[0] > 0:
		finding = "higher by more than noise"
	case interval[1] < 0:
		finding = "lower by more than noise"
	default:
		finding = "a change within noise"
	}
	return []part{sentence(
		"The coder expects the same next token as the ref at %s %% of positions%s, and its mean KLD from the ref is %s%s nats. Its perplexity is %s against the ref's %s, %s.",
		wording.Percent(b.Top1), where, bound, wording.Three(b.MeanKLD), wording.Five(overall.Coder), wording.Five(overall.Ref), finding)}
}

func (b benchmark) scoreName() string { return wording.ScoreName(b.folder.Document, b.Block) }

func (b benchmark) scoreVerdict() []part {
	task := b.Task
	if task == nil {
		if b.AIME == nil {
			return nil
		}
		return []part{sentence("In the probe the coder is right on %s and the ref on %s.", b.AIME.AccuracyCoder, b.AIME.AccuracyRef)}
	}
	name := b.scoreName()
	if b.Generation == nil {
		name = "probe score"
	}
	problems := func(s results.Score) string { return wording.Count(min(s.AnsweredCoder, s.AnsweredRef), "problem") }
	parts := []part{sentence("On %s the coder's %s is %s and the ref's %s, out of 100. %s",
		problems(task.Score), name, wording.OrDash(task.Coder, wording.Tenth), wording.OrDash(task.Ref, wording.Tenth),
		change(task.Score, b.Flips))}
	for _, headline := range task.Headlines {
		if slices.Contains(strings.Split(task.Edition, "+"), headline.Name) {
			coder, ref := wording.OrDash(headline.Coder, wording.Tenth), wording.OrDash(headline.Ref, wording.Tenth)
			parts = append(parts, sentence("On the %s of the edition %s, the coder scores %s and the ref %s.",
				problems(headline), headline.Name, coder, ref))
		}
	}
	return parts
}

// change calls a difference real only if the interval and the exact test agree, for with a few flips the
// interval alone is too bold.
func change(score results.Score, flips *results.Flips) string {
	if score.Delta == nil {
		return "No problem was answered by both."
	}
	if flips != nil && flips.RightToWrong+flips.WrongToRight == 0 {
		return "No problem's score changed, which does not rule out changes on other problems."
	}
	text := "The paired change is " + wording.Points(*score.Delta) + " points" + within(score.DeltaCI, wording.SignedTenth)
	switch interval := score.DeltaCI; {
	case interval == nil:
		return text + ", with no interval to tell it from noise."
	case interval[0] <= 0 && interval[1] >= 0:
		return text + ": within noise, which does not show that the models are equal."
	case flips != nil && flips.McNemarP >= 0.05:
		return text + fmt.Sprintf(": borderline, for the interval excludes 0 but %d lost and %d gained could be chance (p = %.2g).",
			flips.RightToWrong, flips.WrongToRight, flips.McNemarP)
	case interval[1] < 0:
		return text + ": the coder scores lower, by more than noise."
	}
	return text + ": the coder scores higher, by more than noise."
}

func (b benchmark) tiles() []tile {
	var scores, divergence []tile
	if task := b.Task; task != nil {
		name := b.scoreName()
		scores = []tile{
			{"Coder's " + name, wording.OrDash(task.Coder, wording.Tenth), between(task.CoderCI, wording.Tenth)},
			{"Ref's " + name, wording.OrDash(task.Ref, wording.Tenth), between(task.RefCI, wording.Tenth)},
			{"Paired change", wording.OrDash(task.Delta, wording.Points), between(task.DeltaCI, wording.SignedTenth)},
		}
	}
	if b.Divergence != nil {
		divergence = b.divergenceFigures()[:3]
	}
	if b.Generation != nil {
		return append(scores, divergence...)
	}
	return append(divergence, scores...)
}

// method says enough to repeat the measurement.
func (b benchmark) method() part {
	document, data := b.folder.Document, b.DataSource
	if data == "sample" {
		data = "the built-in sample"
	}
	var details []string
	if b.name != results.KLD {
		details = append(details, benchmarkTitles[b.name]+", "+b.Mode+" mode")
	}
	if g := b.Generation; g != nil {
		details = append(details, wording.Count(g.Samples, "answer")+" per problem", wording.Sampling(g.Sampling))
	}
	if b.Divergence != nil {
		measured := b.Measured()
		tokens := wording.Count(measured.ScoredTokens, "scored token")
		details = append(details, tokens+" in "+wording.Count(measured.Sequences, "sequence"))
	}
	if context := b.folder.Run.Settings["ctx"]; context != nil {
		details = append(details, fmt.Sprint("context ", context))
	}
	if b.LlamaCpp != nil {
		details = append(details, "llama.cpp protocol")
	}
	if document.Precision != "" && len(b.Layers) > 0 {
		details = append(details, document.Precision+" precision")
	}
	ranges := ""
	if slices.ContainsFunc(b.tiles(), func(t tile) bool { return t.Interval != "" }) {
		ranges = " Ranges are 95 % intervals."
	}
	return part{Brief: true, Note: "Measured on " + data + ": " + strings.Join(details, "; ") + "." + ranges}
}

// cautions words the keys that say what a figure is. The run's caveats follow them.
func (b benchmark) cautions() (parts []part) {
	add := func(applies bool, format string, values ...any) {
		if applies {
			parts = append(parts, caution(format, values...))
		}
	}
	scored := b.Task != nil || b.AIME != nil
	if g := b.Generation; g != nil {
		add(g.FailedCoder+g.FailedRef > 0,
			"Requests FAILED: %d of the coder's %d and %d of the ref's. "+
				"Both scores cover only what both models answered.",
			g.FailedCoder, g.Requests, g.FailedRef)
		add(g.TruncatedCoder+g.TruncatedRef > 0, "Of %s each, %d of the coder's and %d of the ref's reached the token limit, and were scored as they stood.",
			wording.Count(g.Requests, "response"), g.TruncatedCoder, g.TruncatedRef)
		add(slices.Equal(g.Sandbox, []string{"none"}), "The solutions ran without a sandbox.")
	}
	add(b.DataSource == "sample" && scored, "These are built-in sample problems, not the real benchmark.")
	add(b.DataSource == "sample" && !scored, "The built-in sample is small: measure on text like that which the model will see.")
	add(b.Generation == nil && scored, "A probe is not accuracy. It asks for one teacher-forced answer per problem, and shows whether the coder still answers as the ref does.")
	if task := b.Task; task != nil {
		add(task.Incomplete, "Not every task has a score, so these means cannot be set beside published ones.")
		add(task.CutPrompts > 0, "%s lost the middle to fit the context.", wording.Count(task.CutPrompts, "prompt"))
	}
	if b.Divergence != nil {
		add(b.LowerBound, "Every KLD is a lower bound from a server's top %d tokens, not comparable with a full KLD.", b.TopK)
		if coder, ref := b.ExcludedMassCoder, b.ExcludedMassRef; coder != nil && ref != nil {
			add(math.Max(*coder, *ref) >= 1e-4, "Outside the shared vocabulary, and left out, lie %s %% of the ref's probability and %s %% of the coder's.",
				wording.Three(100**ref), wording.Three(100**coder))
		}
	}
	return parts
}
