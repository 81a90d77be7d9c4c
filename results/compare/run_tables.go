package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// Tables lays one group out. Those for which it has no figures have only the columns that name their rows.
func (g Group) Tables() []page.Table {
	pairs := []page.Table{pairTable(g.Title, MeanKLD, g.Pairs, len(g.Entries)), pairTable(g.Title, Score, g.Pairs, len(g.Entries))}
	if g.RankedBy == Score {
		slices.Reverse(pairs)
	} else if pairs[1].Note += " These scores are a probe's, which is not accuracy."; !slices.ContainsFunc(g.Pairs, func(p Pair) bool {
		return p.Figure == Score && p.Verdict != Identical
	}) {
		pairs = pairs[:1]
	}
	return slices.Concat([]page.Table{g.ranking()}, pairs,
		[]page.Table{g.scores(), g.tails(), g.domains(), g.tiers(), g.Costliest(), g.layers()})
}

var runName = naming(textCell("run", "run", func(e Entry) string { return e.Name }))

// kld shows a KLD, marked if it is a lower bound.
func kld[T any](title, key string, of func(T) (Entry, *float64)) page.Field[T] {
	return page.Field[T]{Column: page.Column{Title: title, Key: key, Kind: page.Numbers}, Cell: func(item T) page.Cell {
		entry, value := of(item)
		cell := page.Number(value, ShowKLD)
		if value != nil && entry.LowerBound {
			cell.Text = "≥ " + cell.Text
		}
		return cell
	}}
}

func (g Group) ranking() page.Table {
	var facts, notes []string
	for _, fact := range [][2]string{{"ref", g.Ref}, {"protocol", g.Protocol}, {"precision", g.Precision}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	if facts != nil {
		notes = append(notes, "With "+strings.Join(facts, ", ")+".")
	}
	if g.DataSource == "sample" && g.Benchmark != results.KLD {
		notes = append(notes, "The built-in sample is not the real benchmark.")
	}
	if g.leavesOutPassages() {
		notes = append(notes, "The figures are of the problems, without the built-in code passages.")
	}
	bounded := slices.ContainsFunc(g.Entries, func(e Entry) bool { return e.LowerBound })
	if bounded {
		notes = append(notes, "≥ marks a lower bound from a server's top tokens, not comparable with a full KLD.")
	}
	if slices.ContainsFunc(g.Entries, func(e Entry) bool { return e.Pareto != nil }) {
		notes = append(notes, "A run is on the Pareto front unless another is as low in both size and KLD, and lower in one.")
	}
	if slices.ContainsFunc(g.Entries, func(e Entry) bool { return e.SettingsEffect != nil }) {
		notes = append(notes, "The settings' KLD is that of the ref's own weights under a run's settings.")
	}
	score := func(e Entry) results.Score {
		if g.Mode != "generate" || len(e.Scores) == 0 {
			return results.Score{}
		}
		return e.Scores[0]
	}
	return page.Of("ranking", g.Title, strings.TrimSpace(apartNote(g.Apart)+" "+strings.Join(notes, " ")), g.Entries,
		naming(integer("rank", "rank", func(e Entry) *int { return e.Rank })), runName,
		numberCell("size", "model_size_bytes", func(bytes float64) string { return wording.Size(int64(bytes)) }, func(e Entry) *float64 { return float(e.Bytes) }),
		numberCell("bits", "model_bits_per_weight", hundredths, func(e Entry) *float64 { return e.BitsPerWeight }),
		numberCell("score", "score_coder", hundredths, func(e Entry) *float64 { return score(e).Coder }),
		interval("score_coder", wording.Tenth, func(e Entry) *metrics.Interval { return score(e).CoderCI }),
		kld("mean KLD", "mean_kld", func(e Entry) (Entry, *float64) { return e, e.MeanKLD }),
		interval("mean_kld", wording.Three, func(e Entry) *metrics.Interval { return e.MeanKLDCI }),
		numberCell("settings' KLD", "settings_mean_kld", ShowKLD, func(e Entry) *float64 {
			if e.SettingsEffect == nil {
				return nil
			}
			return &e.SettingsEffect.MeanKLD
		}),
		answer("lower bound", "kld_is_lower_bound", func(e Entry) *bool { return map[bool]*bool{true: &e.LowerBound}[bounded && e.MeanKLD != nil] }),
		answer("Pareto", "pareto", func(e Entry) *bool { return e.Pareto }),
		numberCell("top-1 %", "top1_agreement_pct", percent, func(e Entry) *float64 { return e.Top1 }),
		numberCell("top-5 %", "top5_agreement_pct", percent, func(e Entry) *float64 { return e.Top5 }))
}

// part is a row about one part of a run.
type part[T any] struct {
	entry Entry
	own   T
}

func parts[T any](entries []Entry, of func(Entry) []T) (rows []part[T]) {
	for _, entry := range entries {
		for _, own := range of(entry) {
			rows = append(rows, part[T]{entry, own})
		}
	}
	return rows
}

func partRun[T any]() page.Field[part[T]] {
	return naming(textCell("run", "run", func(p part[T]) string { return p.entry.Name }))
}

func (g Group) scores() page.Table {
	type row = part[results.Score]
	note := map[string]string{
		"generate": "From 0 to 100. The change is the coder's score minus the ref's, paired by problem.",
		"probe":    "A probe: one teacher-forced answer per problem. It is not accuracy.",
		"":         "From 0 to 100. The document does not say whether the models generated their answers.",
	}[g.Mode]
	return detail(page.Of("scores", g.Title+": scores", note, parts(g.Entries, func(e Entry) []results.Score { return e.Scores }),
		partRun[results.Score](), naming(textCell("part", "part", func(r row) string { return r.own.Name })),
		integer("problems", "scored_problems_coder", func(r row) *int { return &r.own.AnsweredCoder }),
		numberCell("coder", "score_coder", hundredths, func(r row) *float64 { return r.own.Coder }),
		numberCell("ref", "score_ref", hundredths, func(r row) *float64 { return r.own.Ref }),
		numberCell("change", "delta_score", wording.Points, func(r row) *float64 { return r.own.Delta }),
		interval("delta_score", wording.SignedTenth, func(r row) *metrics.Interval { return r.own.DeltaCI }),
		numberCell("same answer %", "exact_match_agreement_pct", hundredths, func(r row) *float64 {
			return map[bool]*float64{true: r.entry.Agreement}[r.own.Name == r.entry.Scores[0].Name]
		})))
}

func (g Group) tails() page.Table {
	at := func(title, key string, percent float64) page.Field[Entry] {
		return kld(title, key, func(e Entry) (Entry, *float64) {
			if i := slices.IndexFunc(e.Tail, func(point TailPoint) bool { return point.Percent == percent }); i >= 0 {
				return e, &e.Tail[i].KLD
			}
			return e, nil
		})
	}
	return page.Of("tails", g.Title+": KLD tails", "The KLD, in nats, below which that share of tokens lies.", g.Entries, runName,
		at("median", "median_kld", 50), at("90 %", "p90_kld", 90), at("99 %", "p99_kld", 99), at("99.9 %", "p999_kld", 99.9), at("maximum", "max_kld", 100))
}

// leavesOutPassages reports whether the ranking is of AIME's problems, without the built-in code passages.
func (g Group) leavesOutPassages() bool {
	return slices.ContainsFunc(g.Entries, func(e Entry) bool { return e.Headline != nil })
}

func (g Group) domains() page.Table {
	type row = part[Domain]
	rows := parts(g.Entries, func(e Entry) []Domain {
		if len(e.Domains) == 2 && e.Domains[0].sameAs(e.Domains[1]) { // its one domain is the whole
			return e.Domains[:1]
		}
		return e.Domains
	})
	note := ""
	if g.leavesOutPassages() {
		note = "overall includes the built-in code passages, which the ranking leaves out."
	}
	return detail(page.Of("domains", g.Title+": domains", note, rows,
		partRun[Domain](), naming(textCell("domain", "domain", func(r row) string { return r.own.Name })),
		kld("mean KLD", "mean_kld", func(r row) (Entry, *float64) { return r.entry, r.own.MeanKLD }),
		interval("mean_kld", wording.Three, func(r row) *metrics.Interval { return r.own.MeanKLDCI }),
		numberCell("ppl coder", "ppl_coder", five, func(r row) *float64 { return r.own.PerplexityCoder }),
		numberCell("ppl ref", "ppl_ref", five, func(r row) *float64 { return r.own.PerplexityRef }),
		numberCell("Δ ppl", "delta_ppl", signed, func(r row) *float64 { return r.own.PerplexityDelta })))
}

func (d Domain) sameAs(other Domain) bool {
	return d.PerplexityRef != nil && other.PerplexityRef != nil && math.Abs(*d.PerplexityRef-*other.PerplexityRef) < 1e-9
}

func (g Group) tiers() page.Table {
	share := func(title, key string, of func(*Tiers) *float64) page.Field[Entry] {
		return numberCell(title, "strata_"+key+"_pct", percent, func(e Entry) *float64 { return of(cmp.Or(e.Tiers, &Tiers{})) })
	}
	return page.Of("tiers", g.Title+": expert tiers", "Percentages of the coder's routing selections.", g.Entries, runName,
		share("hot", "tier1_hot_vram", func(t *Tiers) *float64 { return t.Hot }),
		share("warm", "tier2_warm_ram", func(t *Tiers) *float64 { return t.Warm }),
		share("cold", "tier3_cold_disk", func(t *Tiers) *float64 { return t.Cold }),
		share("hot + warm", "hot_warm_static", func(t *Tiers) *float64 { return t.HotWarm }),
		share("by chance", "chance_hot_warm", func(t *Tiers) *float64 { return t.ChanceHotWarm }),
		share("deep layers", "deep_layers_hot_warm", func(t *Tiers) *float64 { return t.Deep }),
		share("look-ahead", "router_lookahead_effective_hit", func(t *Tiers) *float64 { return t.LookAhead }))
}

// Costliest ranks the layers of each run that has their details.
func (g Group) Costliest() page.Table {
	const shown = 3
	entries := slices.DeleteFunc(slices.Clone(g.Entries), func(e Entry) bool { return len(e.CostliestLayers) == 0 })
	fields := []page.Field[Entry]{runName, textCell("by", "layers_ranked_by", func(e Entry) string {
		return map[string]string{"attributed_kld": "own KLD", "isolated_state_cos": "own cosine"}[e.LayersRankedBy]
	})}
	for place := range shown {
		fields = append(fields, textCell([]string{"worst layer", "second", "third"}[place], fmt.Sprint("costliest_", place+1), func(e Entry) string {
			at := slices.IndexFunc(e.Layers, func(l Layer) bool {
				return place < len(e.CostliestLayers) && l.Layer == e.CostliestLayers[place] && l.LayerDetail != nil
			})
			if at < 0 {
				return ""
			}
			layer := e.Layers[at]
			if e.LayersRankedBy == "attributed_kld" {
				return fmt.Sprintf("%d (%s)", layer.Layer, wording.OrDash(layer.AttributedKLD, wording.Three))
			}
			return fmt.Sprintf("%d (%s)", layer.Layer, wording.Cosine(layer.IsolatedStateCos))
		}))
	}
	return page.Of("costliest-layers", g.Title+": the layers that cost most",
		"A layer's own KLD is the ref's with that layer alone taken from the coder. Its own cosine is measured on the ref's input.", entries, fields...)
}

func (g Group) layers() page.Table {
	type row = part[Layer]
	own := func(title, key string, show func(float64) string, of func(row) *float64) page.Field[row] {
		return numberCell(title, key, show, func(r row) *float64 {
			if r.own.LayerDetail == nil {
				return nil
			}
			return of(r)
		})
	}
	return detail(page.Of("layers", g.Title+": layers", "", parts(g.Entries, func(e Entry) []Layer { return e.Layers }),
		partRun[Layer](), naming(integer("layer", "layer", func(r row) *int { return &r.own.Layer })),
		textCell("kind", "kind", func(r row) string { return r.own.Kind }),
		numberCell("state cosine", "state_cos", cosine, func(r row) *float64 { return &r.own.StateCos }),
		numberCell("feed-forward cosine", "moe_cos", cosine, func(r row) *float64 { return &r.own.MoECos }),
		own("cost rank", "cost_rank", wording.Whole, func(r row) *float64 {
			if place := slices.Index(r.entry.CostliestLayers, r.own.Layer); place >= 0 {
				return new(float64(1 + place))
			}
			return nil
		}),
		own("own state cosine", "isolated_state_cos", cosine, func(r row) *float64 { return &r.own.IsolatedStateCos }),
		own("own feed-forward cosine", "isolated_moe_cos", cosine, func(r row) *float64 { return &r.own.IsolatedMoECos }),
		own("own KLD", "attributed_kld", three, func(r row) *float64 { return r.own.AttributedKLD }),
		own("routing overlap %", "routing_overlap_pct", percent, func(r row) *float64 { return r.own.RoutingOverlap }),
		own("bits", "bits_per_weight", hundredths, func(r row) *float64 { return &r.own.BitsPerWeight })))
}
