package experts

import (
	"fmt"
	"strconv"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Page lays the document out.
func (d Document) Page(run results.Run) page.Page {
	subtitle := "The routing of " + results.Sized(d.Model, d.ModelBytes, 0) + " on " + d.DataSource + "."
	p := run.NewPage("The experts of "+d.Model, subtitle, d.Model, d.DataSource)
	p.Saved = "profile.json, result.json, report.html, report.md, plots/"
	p.AddVerdict(d.Verdict()...).Remarks(d.Caveats, run.Warnings)
	p.AddFigures()
	details := p.Add("Details")
	details.Tables([]page.Table{
		d.tierTable(), d.lookAheadTable(), d.cacheTable(), d.domainTable(), d.overlapTable(), d.layerTable().AsDetail(),
	}, details)
	var facts page.Facts
	facts.Add("Model", d.Model)
	facts.Add("Precision", d.Precision)
	facts.Add("Hardware", d.Hardware)
	facts.Add("Wall time", page.Duration(d.WallSeconds))
	run.AddSettings(&p, facts)
	return p
}

// Verdict says the main figures in words.
func (d Document) Verdict() []string {
	sentences := []string{fmt.Sprintf("On %s in %s, %s of the %s in %s went unused.",
		page.Count(d.Tokens, "token"), page.Count(d.Sequences, "sequence"), page.Thousands(d.Dead),
		page.Count(d.Experts, "expert"), page.Count(len(d.Layers), "layer"))}
	if d.HotWarm == nil {
		return append(sentences,
			"Tier shares and hit rates are not measured: out of sample, they need two sequences or more.")
	}
	return append(sentences,
		fmt.Sprintf("Hot and warm experts take %s of the routing, against %s by chance.",
			page.RoundPercent(*d.HotWarm), page.RoundPercent(*d.ChanceHotWarm)),
		fmt.Sprintf("With %s cached in each layer, LRU hits %s, a static cache %s, and the optimal policy %s.",
			page.Count(d.CacheExperts, "expert"), page.RoundPercent(*d.LRU), page.RoundPercent(*d.Static),
			page.RoundPercent(*d.Optimal)))
}

func size(bytes int64) string { return page.Bytes(float64(bytes)) }

func (d Document) tierTable() page.Table {
	t := d.Tiers
	note := "Ranked in each layer"
	if t.Ranking == "global" {
		note = "Ranked across all layers"
	}
	if t.Percents != nil {
		note += fmt.Sprintf(", with %g %% hot and %g %% warm.", t.Percents[0], t.Percents[1])
	} else {
		note += fmt.Sprintf(", into %s of VRAM and %s of RAM.", size(*t.VRAM), size(*t.RAM))
	}
	if t.Format != nil {
		note += " Experts are sized as " + *t.Format + "."
	}
	note += " Sizes and budgets cover routed experts only: the other weights (" + size(t.OtherBytes) + "), " +
		"the KV cache and activations need room besides."
	var chances [3]*float64
	if d.HotWarm != nil {
		chances = [3]*float64{d.ChanceHot, new(*d.ChanceHotWarm - *d.ChanceHot), new(100 - *d.ChanceHotWarm)}
		note += " Shares of routing are out of sample."
	}
	g := page.NewGrid("Tiers", note)
	row := func(tier int, name string, share *float64, interval *metrics.Interval) {
		g.Row().Label("tier", name).Count("experts", t.Experts[tier]).Numeral("size", size(t.Bytes[tier]))
		g.Number("routing %", page.OneDecimal, share).Interval(page.OneDecimal, interval)
		g.Number("chance %", page.OneDecimal, chances[tier])
	}
	row(0, "hot (VRAM)", d.Hot, d.HotCI)
	row(1, "warm (RAM)", d.Warm, d.WarmCI)
	row(2, "cold (disk)", d.Cold, d.ColdCI)
	return g.Table()
}

func (d Document) lookAheadTable() page.Table {
	note := "A layer's prediction is its router's choice on the previous MoE layer's input."
	if d.WastedPerToken != nil {
		note += " Predicted cold experts are prefetched, " + page.ThreeDigits(*d.WastedPerToken) + " a token in vain."
	}
	g := page.NewGrid("Look-ahead", note)
	row := func(name string, value *float64, interval *metrics.Interval, chance *float64) {
		if value != nil {
			g.Row().Label("figure", name).Number("measured %", page.OneDecimal, value)
			g.Interval(page.OneDecimal, interval).Number("chance %", page.OneDecimal, chance)
		}
	}
	row("selections predicted", d.Recall, d.RecallCI, d.ChanceRecall)
	row("cold selections predicted", d.ColdRecall, d.ColdRecallCI, nil)
	row("prefetches wasted", d.Wasted, d.WastedCI, nil)
	row("hot, warm or predicted", d.Effective, d.EffectiveCI, nil)
	return g.Table()
}

// cacheTable has the headline's size, and about seven others.
func (d Document) cacheTable() page.Table {
	const note = "Out of sample: each sequence starts with the experts that the other half of the sequences chose " +
		"most. The optimal policy knows the future."
	g := page.NewGrid("Hit rate by experts cached in each layer", note)
	every := (len(d.Curve) + 7) / 8
	for index, p := range d.Curve {
		if (index+1)%every == 0 && index < len(d.Curve)-1 || p.Experts == d.CacheExperts {
			g.Row().Count("experts", p.Experts).Naming().Numeral("size", size(p.Bytes))
			g.Number("LRU %", page.OneDecimal, p.LRU).Interval(page.OneDecimal, p.LRUCI)
			g.Number("static %", page.OneDecimal, p.Static).Interval(page.OneDecimal, p.StaticCI)
			g.Number("optimal %", page.OneDecimal, p.Optimal).Number("chance %", page.OneDecimal, p.ChanceHit)
		}
	}
	return g.Table()
}

// fill adds the columns that domains and layers share.
func (f Figures) fill(g *page.Grid) {
	g.Count("dead", f.Dead).Number("hot + warm %", page.OneDecimal, f.HotWarm)
	g.Number("look-ahead %", page.OneDecimal, f.Recall).Number("LRU %", page.OneDecimal, f.LRU)
	g.Number("static %", page.OneDecimal, f.Static).Number("optimal %", page.OneDecimal, f.Optimal)
}

func (d Document) cacheNote() string {
	return page.If(d.LRU != nil, "Hit rates are with "+page.Count(d.CacheExperts, "expert")+" cached in each layer.")
}

func (d Document) domainTable() page.Table {
	g := page.NewGrid("Domains", d.cacheNote())
	for _, domain := range d.Domains {
		domain.fill(g.Row().Label("domain", domain.Name).Count("tokens", domain.Tokens))
	}
	return g.Table()
}

func (d Document) overlapTable() page.Table {
	g := page.NewGrid("Favourite experts that domains share",
		"A domain's favourites are the quarter of each layer's experts that it chooses most.")
	for _, o := range d.Overlaps {
		g.Row().Label("domain", o.Domains[0]).Label("and", o.Domains[1])
		g.Number("shared %", page.OneDecimal, &o.Shared).Number("chance %", page.OneDecimal, &o.Chance)
	}
	return g.Table()
}

func (d Document) layerTable() page.Table {
	g := page.NewGrid("Every layer", d.cacheNote())
	for _, l := range d.Layers {
		g.Row().Label("layer", strconv.Itoa(l.Layer))
		l.fill(g.Count("hot", l.TierExperts[0]).Count("warm", l.TierExperts[1]).Count("cold", l.TierExperts[2]))
	}
	return g.Table()
}
