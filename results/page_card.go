package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/results/card"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// Label is the coder's short name, where it stands alone.
func (d Document) Label() string {
	return label.All([]label.Model{{Source: d.Model, Given: d.ModelName}})[0].Text
}

func (d Document) title() string { return d.Label() + " against " + label.Title(d.BaseModel) }

// card makes a run's model card. findings has, for each block, the parts of its page that may go there too.
func (f Folder) card(names page.Names, findings [][]page.Part) card.Card {
	d := f.Document
	public := names.Replacer()
	c := card.Card{
		Options: card.Options{}.With(f.Run.Settings), Heading: d.title(),
		Summary: "How closely " + public(d.Model) + " follows its reference, " + public(d.BaseModel) + ".",
		Caveats: d.Caveats, Names: names, Labels: map[string]string{d.Model: d.Label()},
	}
	if f.Run.Command != "" {
		c.Commands = card.Commands([]card.Run{f.Run.Repeating(d)})
	}
	ref := card.Ref(d.BaseModel, card.Size{File: d.BaseModelFileBytes, Weights: d.BaseModelBytes},
		d.BaseModelBitsPerWeight, CardRemark(d.BaseModel, d.BaseModelActivations))
	for index, block := range d.Blocks() {
		b := benchmark{block, d.Benchmark(block), &f}
		c.Results = append(c.Results, card.Result{
			Ref: ref, Rows: []card.Row{b.cardRow()}, Method: b.cardMethod(), Cautions: b.ofSettings(),
			Figure: b.cardFigure(), Findings: findings[index],
		})
	}
	return c
}

// cardFigure is the name under which the package plots draws the figure that says most of a single coder.
func (b benchmark) cardFigure() string {
	prefix := page.If(b.inSuite(), b.name+"-")
	if b.Generation != nil && b.Task != nil {
		return prefix + "task-scores"
	}
	return prefix + "kld-distribution"
}

// Repeating is what a command needs to make one of the run's documents again.
func (r Run) Repeating(d Document) card.Run {
	settings := maps.Clone(r.Settings)
	if b := d.LongBench; b != nil && b.Generation != nil && b.Generation.Sampling.PartlyGreedy {
		delete(settings, "temperature") // which as a flag would hold for every task
	}
	if r.Command == MixCommand && !r.Typed("ctx") {
		delete(settings, "ctx") // which is the data's, and as a flag would hold for the calibration text too
	}
	return card.Run{Command: r.Command, Settings: settings, Ref: d.BaseModel, Coder: d.Model, Name: d.ModelName}
}

// Context is the number of tokens in a window, or 0 if the run records none.
func (r Run) Context() int {
	tokens, _ := strconv.ParseFloat(settingText(r.Settings["ctx"]), 64)
	return int(tokens)
}

// CardRemark says what a model's figures depend on besides its weights. activations may be nil.
func CardRemark(model string, activations *Activations) string {
	served := strings.HasPrefix(model, "http://") || strings.HasPrefix(model, "https://")
	return page.Join(", ", page.If(served, "run on a server"), activations.Words())
}

// CardTitle is a benchmark's title, and is empty for plain text.
func CardTitle(benchmark string) string {
	return page.If(benchmark != KLD, cmp.Or(benchmarkTitles[benchmark], benchmark))
}

// SamplingWords says how many answers were drawn, and how. It is empty for nil.
func (g *Generation) SamplingWords() string {
	if g == nil {
		return ""
	}
	return fmt.Sprintf("%d to each problem; %s", g.Samples, g.Sampling.Words())
}

func (b benchmark) cardRow() card.Row {
	d := b.folder.Document
	row := card.Row{
		Name: d.Label(), Remark: CardRemark(d.Model, d.ModelActivations),
		Size: card.Size{File: d.ModelFileBytes, Weights: d.ModelBytes}, Bits: card.Known(d.ModelBitsPerWeight),
	}
	if t := b.Task; t != nil {
		row.Score, row.RefScore, row.ScoreChange, row.ScoreChangeCI = t.Coder, t.Ref, t.Delta, t.DeltaCI
	}
	if b.Divergence == nil {
		return row
	}
	measured := b.Measured()
	row.Perplexity, row.RefPerplexity, row.PerplexityChange = &measured.Coder, &measured.Ref, &measured.Delta
	row.LowerBound, row.MeanKLD, row.MeanKLDCI = b.LowerBound, &b.MeanKLD, b.MeanKLDCI
	row.Tail = map[float64]float64{50: b.MedianKLD, 90: b.P90KLD, 99: b.P99KLD, 99.9: b.P999KLD, 100: b.MaxKLD}
	row.SameTop, row.Top5, row.RMSDeltaP = &b.Top1, &b.Top5, &b.RMSDeltaP
	return row
}

func (b benchmark) cardMethod() card.Method {
	run := b.folder.Run
	m := card.Method{
		Benchmark: CardTitle(b.name), Data: b.DataSource, OnAnswers: b.Mode == "generate",
		Generated: b.Generation != nil && b.Task != nil, Probed: b.Generation == nil && b.scored(),
		ScoreName: b.scoreName(), Sampling: b.Generation.SamplingWords(), LlamaCpp: b.LlamaCpp != nil,
		Context: run.Context(), Versions: run.Versions(),
	}
	if b.Task != nil {
		m.Problems = b.Task.Problems
	}
	if b.Divergence != nil {
		m.Sequences, m.Tokens = b.Measured().Sequences, b.Measured().ScoredTokens
	}
	return m
}

// Versions lists those of moeval under which the run was made.
func (r Run) Versions() (versions []string) {
	for _, engine := range append([]Engine{r.Engine()}, r.ResumedUnder...) {
		if engine.Version != "" && !slices.Contains(versions, engine.Version) {
			versions = append(versions, engine.Version)
		}
	}
	return versions
}
