package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/card"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// describe records what a card says of a group besides its entries, so that it outlasts the runs' folders.
func (g *Group) describe(set []*run) {
	first := set[0]
	g.RefActivations, g.Sampling = first.document.BaseModelActivations, first.block.Generation.SamplingWords()
	g.ScoreName = page.If(first.generates() && first.block.Task != nil, first.document.ScoreName(first.block))
	var repeated []card.Run
	for _, r := range set {
		g.RefBytes = cmp.Or(g.RefBytes, r.document.BaseModelBytes)
		g.RefFileBytes = cmp.Or(g.RefFileBytes, r.document.BaseModelFileBytes)
		g.RefBitsPerWeight = cmp.Or(g.RefBitsPerWeight, r.document.BaseModelBitsPerWeight)
		if r.record == nil || r.record.Command == "" {
			continue
		}
		g.Context, g.Versions = cmp.Or(g.Context, r.record.Context()), appendNew(g.Versions, r.record.Versions()...)
		own := r.record.Repeating(r.document)
		own.Publisher = r.entry.Publisher
		repeated = append(repeated, own)
	}
	if len(repeated) == len(set) { // or a command would pass for that of all the runs
		g.Commands = card.Commands(repeated)
	}
}

// cardOptions returns those on which all the runs that record any agree.
func (in *Inputs) cardOptions() (options card.Options) {
	var titles, columns []string
	for _, r := range in.runs {
		own := card.Options{}.With(cmp.Or(r.record, &results.Run{}).Settings)
		if own.Title != "" {
			options.Title, titles = own.Title, appendNew(titles, own.Title)
		}
		if own.Columns != nil {
			options.Columns, columns = own.Columns, appendNew(columns, strings.Join(own.Columns, ","))
		}
	}
	if len(titles) > 1 {
		options.Title = ""
	}
	if len(columns) > 1 {
		options.Columns = nil
	}
	return options
}

// title is the comparison's own, which a user's replaces.
func (c Comparison) title() string {
	if !c.hasOneRef() {
		return "Comparison"
	}
	return label.Title(c.Groups[0].Ref) + ": quality and size"
}

func (c Comparison) hasOneRef() bool {
	hasOther := func(g Group) bool { return g.Ref != c.Groups[0].Ref }
	return len(c.Groups) > 0 && c.Groups[0].Ref != "" && !slices.ContainsFunc(c.Groups, hasOther)
}

// ModelCard is that of a comparison of runs alone, for a page that adds to it.
func (c Comparison) ModelCard() card.Card { return c.card(c.names(), new(page.Section)) }

// card makes the model card of a comparison that has runs. others is about all else that was compared.
func (c Comparison) card(names page.Names, others *page.Section) card.Card {
	whole := card.Card{
		Options: c.Card, Heading: c.title(), Summary: "How closely each model follows its reference.",
		Caveats: c.labelledCaveats(), Names: names, Labels: c.labels(),
	}
	if c.hasOneRef() {
		whole.Summary = fmt.Sprintf("How closely each %s follows the reference, %s.",
			c.Groups[0].Result().Noun(), names.Replacer()(c.Groups[0].Ref))
	}
	if len(others.Parts) > 0 {
		whole.Others = []*page.Section{others}
	}
	for index, group := range c.Groups {
		result := group.Result()
		result.Figure, result.Cautions = c.mainFigure(index), ofSettings(group, false)
		var findings page.Section
		findings.Say(page.Card, page.If(!result.HasChoice(), capital(group.standing())))
		findings.Caution(page.Card, apartNote(group.Apart))
		findings.Caution(page.Card, page.If(group.DataSource == "sample", results.SampleCaution(group.scored())))
		result.Findings = findings.Parts
		whole.Results, whole.Commands = append(whole.Results, result), appendNew(whole.Commands, group.Commands...)
	}
	return whole
}

// capital begins a sentence of standing's in upper case, unless it begins with a name.
func capital(text string) string {
	if rest, found := strings.CutPrefix(text, "of "); found {
		return "Of " + rest
	}
	return text
}

func (g Group) scored() bool { return g.has(func(e Entry) bool { return len(e.Scores) > 0 }) }

// mainFigure is the name under which the package plots draws the figure that says most of a group.
func (c Comparison) mainFigure(index int) string {
	group := c.Groups[index]
	isOther := func(other Group) bool { return other.Benchmark != group.Benchmark }
	number := len(slices.DeleteFunc(slices.Clone(c.Groups[:index+1]), isOther))
	prefix := page.If(number > 1, fmt.Sprint("set", number, "-")) +
		page.If(slices.ContainsFunc(c.Groups, isOther), group.Benchmark+"-")
	switch {
	case group.Mode == "generate" && group.scored():
		return prefix + "task-scores"
	case group.has(func(e Entry) bool { return e.Bytes != nil }):
		return prefix + "kld-size"
	}
	return prefix + "mean-kld"
}

var outcomeOfVerdict = map[string]card.Outcome{
	Real: card.Beaten, WithinNoise: card.WithinNoise, Identical: card.Identical, Untested: card.Untested,
}

// Result is the group as a card has it, with a row for each entry.
func (g Group) Result() card.Result {
	size := card.Size{File: g.RefFileBytes, Weights: g.RefBytes}
	result := card.Result{
		Ref:    card.Ref(g.Ref, size, g.RefBitsPerWeight, results.CardRemark(g.Ref, g.RefActivations)),
		Method: g.method(),
	}
	for _, e := range g.Entries {
		result.Rows = append(result.Rows, e.row(g.Size(e)))
	}
	if g.RankedBy == "" {
		return result
	}
	outcomes := map[[2]string]card.Outcome{} // by the better run's name and the worse one's
	for _, pair := range g.Pairs {
		if pair.Figure != g.RankedBy {
			continue
		}
		outcome := outcomeOfVerdict[pair.Verdict]
		forth, back := [2]string{pair.First, pair.Second}, [2]string{pair.Second, pair.First}
		if pair.Better() != pair.First {
			forth, back = back, forth
		}
		outcomes[forth] = outcome
		if outcome != card.Beaten {
			outcomes[back] = outcome
		}
	}
	result.Compare = func(better, worse int) card.Outcome {
		return outcomes[[2]string{g.Entries[better].Name, g.Entries[worse].Name}]
	}
	return result
}

func (g Group) method() card.Method {
	m := card.Method{
		Benchmark: results.CardTitle(g.Benchmark), Data: g.DataSource, OnAnswers: g.Mode == "generate",
		Generated: g.Mode == "generate" && g.scored(), Probed: g.probes(), ScoreName: g.ScoreName,
		Sampling: g.Sampling, LlamaCpp: g.Protocol == assemble.ProtocolLlamaCpp, Context: g.Context,
		Versions: g.Versions,
	}
	if len(g.Entries) == 0 {
		return m
	}
	first := g.Entries[0]
	m.Sequences, m.Tokens = *cmp.Or(first.Sequences, new(0)), *cmp.Or(first.ScoredTokens, new(0))
	if first.Headline != nil {
		m.Sequences, m.Tokens = first.Headline.Sequences, first.Headline.ScoredTokens
	}
	if len(first.Scores) > 0 {
		m.Problems = first.Scores[0].Problems
	}
	return m
}

// Size is that by which a run is shown and judged beside the group's others. One without a file is allowed the median
// of what their files hold besides weights, or it would pass for smaller than a file of the same weights.
func (g Group) Size(e Entry) card.Size {
	size := card.Size{File: e.FileBytes, Weights: *cmp.Or(e.Bytes, new(int64(0)))}
	if size.File > 0 || size.Weights == 0 {
		return size
	}
	var extras []int64
	for _, other := range g.Entries {
		if other.FileBytes > 0 && other.Bytes != nil {
			extras = append(extras, max(other.FileBytes-*other.Bytes, 0))
		}
	}
	if extras != nil {
		slices.Sort(extras)
		size.Weights += extras[(len(extras)-1)/2]
	}
	return size
}

func (e Entry) row(size card.Size) card.Row {
	row := card.Row{
		Name: e.shown(), Remark: results.CardRemark(e.Model, e.Activations), Rank: *cmp.Or(e.Rank, new(0)),
		Size: size, Bits: e.BitsPerWeight,
		LowerBound: e.LowerBound, MeanKLD: e.MeanKLD, MeanKLDCI: e.MeanKLDCI, Tail: map[float64]float64{},
		SameTop: e.Top1, Top5: e.Top5, RMSDeltaP: e.RMSDeltaP,
	}
	for _, point := range e.Tail {
		row.Tail[point.Percent] = point.KLD
	}
	if h := e.Headline; h != nil {
		row.Perplexity, row.RefPerplexity, row.PerplexityChange = &h.Coder, &h.Ref, &h.Delta
	} else if len(e.Domains) > 0 && e.Domains[0].Name == overall {
		d := e.Domains[0]
		row.Perplexity, row.RefPerplexity, row.PerplexityChange = d.PerplexityCoder, d.PerplexityRef, d.PerplexityDelta
	}
	if len(e.Scores) > 0 {
		s := e.Scores[0]
		row.Score, row.RefScore, row.ScoreChange, row.ScoreChangeCI = s.Coder, s.Ref, s.Delta, s.DeltaCI
	}
	return row
}
