package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/card"
	"github.com/moeval/moeval/results/page"
)

// A published document has rounded its figures already, and they are shown as it gives them.
var (
	showKLD     = page.AsGiven(page.ThreeDigits)
	showPercent = page.AsGiven(page.Percent)
	showCosine  = page.AsGiven(page.Cosine)
)

const boundNote = "≥ marks a lower bound from a server's top tokens, not comparable with a full KLD."

// tables lays one group out. Those for which it has no figures have only the columns that name their rows.
func (g Group) tables() []page.Table {
	pairs := g.labelledPairs()
	klds := pairTable(g.Title, MeanKLD, pairs, len(g.Entries))
	scores := pairTable(g.Title, Score, pairs, len(g.Entries))
	tables := []page.Table{g.ranking(), klds}
	if g.RankedBy == Score {
		tables = slices.Insert(tables, 1, scores)
	} else if slices.ContainsFunc(g.Pairs, func(p Pair) bool { return p.Figure == Score && p.Verdict != Identical }) {
		scores.Note += " These scores are a probe's, which is not accuracy."
		tables = append(tables, scores)
	}
	return append(tables, g.scores(), g.tails(), g.domains(), g.tiers(), g.costliest(), g.layers())
}

func (g Group) has(test func(Entry) bool) bool { return slices.ContainsFunc(g.Entries, test) }

func (g Group) bounded() bool { return g.has(func(e Entry) bool { return e.LowerBound }) }

func (g Group) probes() bool {
	return g.Mode == "probe" && g.has(func(e Entry) bool { return len(e.Scores) > 0 })
}

// leavesOutPassages reports whether the ranking is of AIME's problems, without the built-in code passages.
func (g Group) leavesOutPassages() bool {
	return g.has(func(e Entry) bool { return e.Headline != nil })
}

func (e Entry) showKLD() page.Format { return page.AtLeast(e.LowerBound, showKLD) }

func (e Entry) fillName(t *page.Grid) {
	t.Number("rank", page.Grouped, page.Float(e.Rank)).Naming().Label("run", e.shown())
	t.Text("activations", e.activations()).Key("model_activations")
}

// The orders in which a terminal gives up a ranking's columns.
const (
	spareLast = iota + 1
	spareLate
	spareEarly
	spareFirst
)

// activations names the formats that a coder's activations were rounded to, if it declares any.
func (e Entry) activations() string {
	switch {
	case e.Activations == nil:
		return ""
	case !e.Activations.Rounded:
		return "weights only"
	}
	return strings.Join(e.Activations.Formats, ", ")
}

func (e Entry) fillKLD(t *page.Grid) {
	t.Number("mean KLD", e.showKLD(), e.MeanKLD).Key("mean_kld")
	t.Interval(page.ThreeDigits, e.MeanKLDCI).Spare(spareLast)
}

// modelColumn lets a program find a ranking's row by its file's name.
var modelColumn = page.Column{Title: "model", Extra: true}

func (g Group) ranking() page.Table {
	basis := page.Join(", ", page.If(g.Ref != "", "ref "+g.Ref), page.If(g.Protocol != "", "protocol "+g.Protocol),
		page.If(g.Precision != "", "precision "+g.Precision))
	t := page.NewGrid(g.Title, page.Join(" ",
		apartNote(g.Apart),
		page.If(basis != "", "With "+basis+"."),
		page.If(g.DataSource == "sample" && g.Benchmark != results.KLD,
			"The built-in sample is not the real benchmark."),
		page.If(g.leavesOutPassages(), "The figures are of the problems, without the built-in code passages."),
		page.If(g.bounded(), boundNote),
		page.If(g.has(func(e Entry) bool { return e.Pareto != nil }),
			"A run is on the Pareto front unless another is as low in both size and KLD, and lower in one."),
		page.If(g.has(func(e Entry) bool { return e.SettingsEffect != nil }),
			"The settings' KLD is that of the ref's own weights under a run's settings.")))
	for _, e := range g.Entries {
		var score results.Score
		var ofSettings *float64
		var bounded *bool
		if g.Mode == "generate" && len(e.Scores) > 0 {
			score = e.Scores[0]
		}
		if e.SettingsEffect != nil {
			ofSettings = &e.SettingsEffect.MeanKLD
		}
		if g.bounded() && e.MeanKLD != nil {
			bounded = &e.LowerBound
		}
		e.fillName(t.Row())
		t.Number("weights", page.Bytes, page.Float(e.Bytes)).Key("model_size_bytes")
		if !g.has(func(e Entry) bool { return e.FileBytes == 0 }) {
			t.Extra()
		}
		t.Number("file", page.Bytes, card.Known(float64(e.FileBytes))).Key("model_file_bytes")
		t.Number("bits", page.TwoDecimals, e.BitsPerWeight).Key("model_bits_per_weight").Spare(spareLate)
		t.Number("score", page.TwoDecimals, score.Coder).Key("score_coder")
		t.Interval(page.OneDecimal, score.CoderCI).Spare(spareLast)
		e.fillKLD(t)
		t.Number("settings' KLD", showKLD, ofSettings).Key("settings_mean_kld")
		t.YesOrNo("lower bound", bounded).Key("kld_is_lower_bound").Spare(spareFirst)
		t.YesOrNo("Pareto", e.Pareto).Key("pareto").Spare(spareEarly)
		t.Number("top-1 %", showPercent, e.Top1).Key("top1_agreement_pct")
		t.Number("top-5 %", showPercent, e.Top5).Key("top5_agreement_pct").Spare(spareFirst)
		t.Text(modelColumn.Title, e.Model).Extra()
	}
	return t.Table().Named("ranking")
}

func (g Group) scores() page.Table {
	notes := map[string]string{
		"generate": "From 0 to 100. The change is the coder's score minus the ref's, paired by problem.",
		"probe":    "A probe: one teacher-forced answer per problem. It is not accuracy.",
		"":         "From 0 to 100. The document does not say whether the models generated their answers.",
	}
	t := page.NewGrid(g.Title+": scores", notes[g.Mode])
	for _, e := range g.Entries {
		for _, s := range e.Scores {
			t.Row().Label("run", e.shown()).Label("part", s.Name)
			t.Count("problems", s.AnsweredCoder).Key("scored_problems_coder")
			t.Number("coder", page.TwoDecimals, s.Coder).Key("score_coder")
			t.Number("ref", page.TwoDecimals, s.Ref).Key("score_ref")
			t.Number("change", page.Points, s.Delta).Key("delta_score").Interval(page.SignedDecimal, s.DeltaCI)
			if s.Name == e.Scores[0].Name {
				t.Number("same answer %", page.TwoDecimals, e.Agreement).Key("exact_match_agreement_pct")
			}
		}
	}
	return t.Table().Named("scores").AsDetail()
}

func (g Group) tails() page.Table {
	t := page.NewGrid(g.Title+": KLD tails", "The KLD, in nats, below which that share of tokens lies.")
	for _, e := range g.Entries {
		tail := map[float64]*float64{}
		for _, point := range e.Tail {
			tail[point.Percent] = &point.KLD
		}
		t.Row().Label("run", e.shown())
		for i, title := range []string{"median", "90 %", "99 %", "99.9 %", "maximum"} {
			t.Number(title, e.showKLD(), tail[tailPercents[i]]).Key(tailKeys[i])
		}
	}
	return t.Table().Named("tails").AsDetail()
}

func (g Group) domains() page.Table {
	note := page.If(g.leavesOutPassages(), "overall includes the built-in code passages, which the ranking leaves out.")
	t := page.NewGrid(g.Title+": domains", note)
	for _, e := range g.Entries {
		domains := e.Domains
		if len(domains) == 2 && domains[0].sameAs(domains[1]) { // its one domain is the whole
			domains = domains[:1]
		}
		for _, domain := range domains {
			results.DomainFigures(domain).Fill(t.Row().Label("run", e.shown()), e.LowerBound)
		}
	}
	return t.Table().Named("domains").AsDetail()
}

func (d Domain) sameAs(other Domain) bool {
	return d.PerplexityRef != nil && other.PerplexityRef != nil &&
		math.Abs(*d.PerplexityRef-*other.PerplexityRef) < 1e-9
}

func (g Group) tiers() page.Table {
	t := page.NewGrid(g.Title+": expert tiers", "Percentages of the coder's routing selections.")
	for _, e := range g.Entries {
		figures := results.TierFigures(*cmp.Or(e.Tiers, &Tiers{}))
		figures.Fill(t.Row().Label("run", e.shown()), showPercent, "deep layers", "look-ahead")
	}
	return t.Table().Named("tiers").AsDetail()
}

// costliest ranks the layers of each run that has their details.
func (g Group) costliest() page.Table {
	t := page.NewGrid(g.Title+": the layers that cost most", "A layer's own KLD is the ref's with that layer alone "+
		"taken from the coder. Its own cosine is measured on the ref's input.")
	titles := []string{"worst layer", "second", "third"}
	measures := map[string]string{"attributed_kld": "own KLD", "isolated_state_cos": "own cosine"}
	for _, e := range g.Entries {
		if len(e.CostliestLayers) == 0 {
			continue
		}
		t.Row().Label("run", e.shown()).Text("by", measures[e.LayersRankedBy]).Key("layers_ranked_by")
		for place, number := range e.CostliestLayers[:min(len(e.CostliestLayers), len(titles))] {
			at := slices.IndexFunc(e.Layers, func(l Layer) bool { return l.Layer == number && l.LayerDetail != nil })
			if at < 0 {
				continue
			}
			cost := page.Cosine(e.Layers[at].IsolatedStateCos)
			if e.LayersRankedBy == "attributed_kld" {
				cost = page.OrDash(e.Layers[at].AttributedKLD, page.ThreeDigits)
			}
			t.Text(titles[place], fmt.Sprintf("%d (%s)", number, cost)).Key(fmt.Sprint("costliest_", place+1))
		}
	}
	return t.Table().Named("costliest-layers")
}

func (g Group) layers() page.Table {
	t := page.NewGrid(g.Title+": layers", "")
	for _, e := range g.Entries {
		for _, l := range e.Layers {
			t.Row().Label("run", e.shown()).Count("layer", l.Layer).Naming().Text("kind", l.Kind)
			t.Number("state cosine", showCosine, &l.StateCos).Key("state_cos")
			t.Number("feed-forward cosine", showCosine, l.MoECos).Key("moe_cos")
			if l.LayerDetail == nil {
				continue
			}
			if place := slices.Index(e.CostliestLayers, l.Layer); place >= 0 {
				t.Count("cost rank", place+1).Key("cost_rank")
			}
			t.Number("own state cosine", showCosine, &l.IsolatedStateCos).Key("isolated_state_cos")
			t.Number("own feed-forward cosine", showCosine, l.IsolatedMoECos).Key("isolated_moe_cos")
			t.Number("own KLD", showKLD, l.AttributedKLD).Key("attributed_kld")
			t.Number("routing overlap %", showPercent, l.RoutingOverlap).Key("routing_overlap_pct")
			t.Number("bits", page.TwoDecimals, &l.BitsPerWeight).Key("bits_per_weight")
		}
	}
	return t.Table().Named("layers").AsDetail()
}
