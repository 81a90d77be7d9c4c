package experts

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

// Verdict says the main figures in words.
func (d Document) Verdict() []string {
	sentences := []string{fmt.Sprintf("On %s in %s, %s of the %s in %s went unused.", wording.Count(d.Tokens, "token"),
		wording.Count(d.Sequences, "sequence"), wording.Thousands(d.Dead), wording.Count(d.Experts, "expert"), wording.Count(len(d.Layers), "layer"))}
	if d.HotWarm == nil {
		return append(sentences, "Tier shares and hit rates are not measured: out of sample, they need two sequences or more.")
	}
	return append(sentences,
		fmt.Sprintf("Hot and warm experts take %s of the routing, against %s by chance.", wording.Tenths(*d.HotWarm), wording.Tenths(*d.ChanceHotWarm)),
		fmt.Sprintf("With %s cached in each layer, LRU hits %s, a static cache %s, and the optimal policy %s.",
			wording.Count(d.CacheExperts, "expert"), wording.Tenths(*d.LRU), wording.Tenths(*d.Static), wording.Tenths(*d.Optimal)))
}

// Tables returns the document's tables. One whose figures were not measured has no rows.
func (d Document) Tables() []page.Table {
	return []page.Table{d.tierTable(), d.lookAheadTable(), d.cacheTable(), d.domainTable(), d.overlapTable(), d.layerTable()}
}

func label[T any](title string, of func(T) string) page.Field[T] {
	return page.Field[T]{Column: page.Column{Title: title, Names: true}, Cell: func(item T) page.Cell { return page.Text(of(item)) }}
}

func numeral[T any](title string, of func(T) string) page.Field[T] {
	field := label(title, of)
	field.Kind, field.Names = page.Numbers, false
	return field
}

func percent[T any](title string, of func(T) *float64) page.Field[T] {
	return page.Field[T]{
		Column: page.Column{Title: title + " %", Kind: page.Numbers},
		Cell:   func(item T) page.Cell { return page.Number(of(item), wording.Tenth) },
	}
}

func interval[T any](of func(T) *metrics.Interval) page.Field[T] {
	return page.Field[T]{
		Column: page.Column{Title: "95 % interval", Kind: page.Intervals},
		Cell:   func(item T) page.Cell { return page.Interval(of(item), wording.Tenth) },
	}
}

func size(bytes int64) string {
	if bytes == 0 {
		return "0"
	}
	return wording.Size(bytes)
}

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
	note += fmt.Sprintf(" Sizes and budgets cover routed experts only: the other weights (%s), the KV cache and activations need room besides.", size(t.OtherBytes))
	var chances [3]*float64
	if d.HotWarm != nil {
		chances = [3]*float64{d.ChanceHot, new(*d.ChanceHotWarm - *d.ChanceHot), new(100 - *d.ChanceHotWarm)}
		note += " Shares of routing are out of sample."
	}
	return page.Of("tiers", "Tiers", note, []int{0, 1, 2},
		label("tier", func(i int) string { return []string{"hot (VRAM)", "warm (RAM)", "cold (disk)"}[i] }),
		numeral("experts", func(i int) string { return wording.Thousands(t.Experts[i]) }),
		numeral("size", func(i int) string { return size(t.Bytes[i]) }),
		percent("routing", func(i int) *float64 { return []*float64{d.Hot, d.Warm, d.Cold}[i] }),
		interval(func(i int) *metrics.Interval { return []*metrics.Interval{d.HotCI, d.WarmCI, d.ColdCI}[i] }),
		percent("chance", func(i int) *float64 { return chances[i] }))
}

func (d Document) lookAheadTable() page.Table {
	type row struct {
		name          string
		value, chance *float64
		interval      *metrics.Interval
	}
	rows := slices.DeleteFunc([]row{
		{"selections predicted", d.Recall, d.ChanceRecall, d.RecallCI},
		{"cold selections predicted", d.ColdRecall, nil, d.ColdRecallCI},
		{"prefetches wasted", d.Wasted, nil, d.WastedCI},
		{"hot, warm or predicted", d.Effective, nil, d.EffectiveCI},
	}, func(r row) bool { return r.value == nil })
	note := "A layer's prediction is its router's choice on the previous MoE layer's input."
	if d.WastedPerToken != nil {
		note += fmt.Sprintf(" Predicted cold experts are prefetched, %s a token in vain.", wording.Three(*d.WastedPerToken))
	}
	return page.Of("look-ahead", "Look-ahead", note, rows,
		label("figure", func(r row) string { return r.name }),
		percent("measured", func(r row) *float64 { return r.value }),
		interval(func(r row) *metrics.Interval { return r.interval }),
		percent("chance", func(r row) *float64 { return r.chance }))
}

// cacheTable has the headline's size, and about seven others.
func (d Document) cacheTable() page.Table {
	var points []Point
	every := (len(d.Curve) + 7) / 8
	for index, point := range d.Curve {
		if (index+1)%every == 0 && index < len(d.Curve)-1 || point.Experts == d.CacheExperts {
			points = append(points, point)
		}
	}
	return page.Of("cache", "Hit rate by experts cached in each layer",
		"Out of sample: each sequence starts with the experts that the other half of the sequences chose most. The optimal policy knows the future.",
		points,
		numeral("experts", func(p Point) string { return strconv.Itoa(p.Experts) }),
		numeral("size", func(p Point) string { return size(p.Bytes) }),
		percent("LRU", func(p Point) *float64 { return p.LRU }),
		interval(func(p Point) *metrics.Interval { return p.LRUCI }),
		percent("static", func(p Point) *float64 { return p.Static }),
		interval(func(p Point) *metrics.Interval { return p.StaticCI }),
		percent("optimal", func(p Point) *float64 { return p.Optimal }),
		percent("chance", func(p Point) *float64 { return p.ChanceHit }))
}

// figureFields are the columns that domains and layers share.
func figureFields[T any](of func(T) Figures, first ...page.Field[T]) []page.Field[T] {
	return append(first,
		numeral("dead", func(item T) string { return wording.Thousands(of(item).Dead) }),
		percent("hot + warm", func(item T) *float64 { return of(item).HotWarm }),
		percent("look-ahead", func(item T) *float64 { return of(item).Recall }),
		percent("LRU", func(item T) *float64 { return of(item).LRU }),
		percent("static", func(item T) *float64 { return of(item).Static }),
		percent("optimal", func(item T) *float64 { return of(item).Optimal }))
}

func (d Document) cacheNote() string {
	if d.LRU == nil {
		return ""
	}
	return "Hit rates are with " + wording.Count(d.CacheExperts, "expert") + " cached in each layer."
}

func (d Document) domainTable() page.Table {
	return page.Of("domains", "Domains", d.cacheNote(), d.Domains, figureFields(func(domain Domain) Figures { return domain.Figures },
		label("domain", func(domain Domain) string { return domain.Name }),
		numeral("tokens", func(domain Domain) string { return wording.Thousands(domain.Tokens) }))...)
}

func (d Document) overlapTable() page.Table {
	return page.Of("overlaps", "Favourite experts that domains share", "A domain's favourites are the quarter of each layer's experts that it chooses most.",
		d.Overlaps,
		label("domain", func(o Overlap) string { return o.Domains[0] }),
		label("and", func(o Overlap) string { return o.Domains[1] }),
		percent("shared", func(o Overlap) *float64 { return &o.Shared }),
		percent("chance", func(o Overlap) *float64 { return &o.Chance }))
}

func (d Document) layerTable() page.Table {
	t := page.Of("layers", "Layers", d.cacheNote(), d.Layers, figureFields(func(layer Layer) Figures { return layer.Figures },
		label("layer", func(layer Layer) string { return strconv.Itoa(layer.Layer) }),
		numeral("hot", func(layer Layer) string { return strconv.Itoa(layer.TierExperts[0]) }),
		numeral("warm", func(layer Layer) string { return strconv.Itoa(layer.TierExperts[1]) }),
		numeral("cold", func(layer Layer) string { return strconv.Itoa(layer.TierExperts[2]) }))...)
	t.Detail = true
	return t
}
