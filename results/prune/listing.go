package prune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// Pruning is one sweep in a comparison. Variants of different sweeps are not ranked together.
type Pruning struct {
	Name     string    `json:"name"`
	Source   string    `json:"source"`
	Variants []Variant `json:"variants"`
	// Front names the variants that no other beats on both KLD and decode speed.
	Front   []string `json:"pareto_front"`
	Caveats []string `json:"caveats,omitempty"`
}

func newPruning(source string, variants []Variant, caveats []string) Pruning {
	p := Pruning{Name: compare.ShortName(source), Source: source, Variants: variants}
	p.Caveats = caveat.Among(caveats) // the rows repeat them
	points := make([]*compare.Costs, len(variants))
	for i, variant := range variants {
		if kld, _ := variant.KLDAtSpeed(); kld != nil && variant.DecodeTokensPerSecond != nil {
			points[i] = &compare.Costs{*kld, -*variant.DecodeTokensPerSecond}
		}
	}
	for i, on := range compare.Front(points) {
		if on != nil && *on {
			p.Front = append(p.Front, variants[i].Name)
		}
	}
	return p
}

// Listing is the sweeps of a comparison. Its methods are those of a compare.Listing.
type Listing []Pruning

// Noun names one of them.
func (*Listing) Noun() string { return "pruning sweep" }

// Add takes an array whose first row names a variant.
func (l *Listing) Add(in compare.Input) (taken bool, err error) {
	var rows []json.RawMessage
	var first map[string]json.RawMessage
	if in.Decode(&rows) != nil || len(rows) == 0 || json.Unmarshal(rows[0], &first) != nil || first["variant"] == nil {
		return false, nil //nolint:nilerr // it is another kind of document
	}
	variants := make([]Variant, len(rows))
	var caveats []string
	for i, row := range rows {
		in.Value = row
		err := cmp.Or(in.CheckVersion(FormatVersion), in.Decode(&variants[i]))
		if err == nil && variants[i].Name == "" {
			err = errors.New("names no variant")
		}
		if err != nil {
			return true, fmt.Errorf("has a row, number %d, that %w", i+1, err)
		}
		caveats = append(caveats, in.Caveats()...)
	}
	*l = append(*l, newPruning(in.Source, variants, caveats))
	return true, nil
}

// Restore takes a sweep of an earlier comparison.
func (l *Listing) Restore(in compare.Input) error {
	var sweep Pruning
	if err := in.Decode(&sweep); err != nil {
		return err
	} else if len(sweep.Variants) == 0 {
		return compare.ErrNoRows
	}
	*l = append(*l, sweep)
	return nil
}

// Items describes each sweep.
func (l *Listing) Items() (items []compare.Item) {
	for i := range *l {
		p := &(*l)[i]
		items = append(items, compare.Item{Name: &p.Name, Source: p.Source, Caveats: p.Caveats})
	}
	return items
}

// Judge gives a sentence on each sweep, and warns that several are not ranked.
func (l *Listing) Judge() (verdict, warnings []string) {
	for _, sweep := range *l {
		verdict = append(verdict, sweep.verdict())
	}
	if len(*l) > 1 {
		warnings = []string{
			"the pruning sweeps are not ranked together: they cannot be shown to have the same ref, data and device",
		}
	}
	return verdict, warnings
}

// Tables lays each sweep out.
func (l *Listing) Tables() (tables []page.Table) {
	for _, sweep := range *l {
		tables = append(tables, sweep.tables()...)
	}
	return tables
}

func (p Pruning) verdict() string {
	text := fmt.Sprintf("%s: a pruning sweep of %s.", p.Name, page.Count(len(p.Variants), "variant"))
	whole := p.Variants[0]
	pruned := slices.DeleteFunc(slices.Clone(p.Variants), func(v Variant) bool {
		return v.MeanKLD == nil || v.Experts == nil || whole.Experts == nil || *v.Experts >= *whole.Experts
	})
	if len(pruned) > 0 {
		closest := slices.MinFunc(pruned, func(a, b Variant) int { return cmp.Compare(*a.MeanKLD, *b.MeanKLD) })
		text += fmt.Sprintf(" Of those with fewer experts than %s, %s has the lowest mean KLD, %s.",
			whole.Name, closest.Name, threeDigits(*closest.MeanKLD))
	}
	text += page.If(len(p.Front) > 0, " The best for their modelled decode speed: "+page.Enumerate(p.Front)+".")
	var fitting []string
	for _, variant := range p.Variants {
		if variant.CacheExperts != nil && variant.Experts != nil && *variant.CacheExperts >= *variant.Experts {
			fitting = append(fitting, variant.Name)
		}
	}
	if len(fitting) == len(p.Variants) {
		text += " Every variant fits in the cache whole, so it hits 100 % and cache-prior routing changes nothing."
	} else if len(fitting) > 0 {
		text += " The cache holds the whole of " + page.Enumerate(fitting) + ", for a hit rate of 100 %."
	}
	return text + " The differences between variants are not tested."
}

// A published sweep has rounded its figures already, and they are shown as it gives them.
var (
	threeDigits = page.AsGiven(page.ThreeDigits)
	fourDigits  = page.AsGiven(page.FourDigits)
	signed      = page.AsGiven(page.Signed)
)

func (p Pruning) tables() []page.Table {
	return []page.Table{p.qualityTable(), p.speedTable(), p.routingTable()}
}

func (p Pruning) qualityTable() page.Table {
	var domains, notes []string
	if format := p.Variants[0].ExpertFormat; format != "" {
		notes = []string{"Sizes are of the experts, in the format " + format + "."}
	}
	for _, v := range p.Variants {
		for _, perplexity := range v.Perplexities {
			if !slices.Contains(domains, perplexity.Domain) {
				domains = append(domains, perplexity.Domain)
			}
		}
		if v.Note != "" && !slices.Contains(notes, v.Note) {
			notes = append(notes, v.Note)
		}
	}
	g := page.NewGrid(p.Name+": pruning, size and quality", strings.Join(notes, " "))
	for _, v := range p.Variants {
		g.Row().Label("variant", v.Name).Number("experts", page.Grouped, page.Float(v.Experts)).Key("k_experts")
		g.Number("GB", fourDigits, v.ExpertGB).Key("total_expert_gb")
		g.Number("mean KLD", threeDigits, v.MeanKLD).Key("tier1_mean_kld").Interval(page.ThreeDigits, v.MeanKLDCI)
		g.Number("top-1 %", page.AsGiven(page.Percent), v.Top1).Key("tier1_mean_top1_pct")
		perplexities := map[string]*float64{}
		for _, perplexity := range v.Perplexities {
			perplexities[perplexity.Domain] = &perplexity.Value
		}
		for _, domain := range domains {
			g.Number("ppl "+domain, page.AsGiven(page.FiveDigits), perplexities[domain]).Key(perplexityPrefix + domain)
		}
		g.Text("rubric", v.Passed).Key("tier2_pass_str")
		g.Number("stalls", page.Grouped, page.Float(v.Stalls)).Key("tier2_stalls")
		g.Number("truncated", page.Grouped, page.Float(v.Truncated)).Key("tier2_truncated")
	}
	return g.Table().Named("pruning")
}

func (p Pruning) speedTable() page.Table {
	device := p.Variants[0].Device
	note := "Speeds are modelled, not measured" + page.If(device != "", ", for the device "+device) +
		"; decoding has cache-prior routing (MoCE), and four readers unless it says one. " +
		"The Pareto front is of KLD, under that routing if it was measured, against decode speed."
	g := page.NewGrid(p.Name+": pruning, cache and speed", note)
	for _, v := range p.Variants {
		g.Row().Label("variant", v.Name)
		g.Number("decode tok/s", fourDigits, v.DecodeTokensPerSecond).Key("decode_tok_s")
		g.Number("one reader", fourDigits, v.DecodeOneReader).Key("decode_tok_s_1th")
		g.Number("prefill tok/s", fourDigits, v.PrefillTokensPerSecond).Key("cold_prefill_4096_tok_s_pread4")
		g.Number("hit rate", fourDigits, v.HitRate).Key("oos_hit_rate_lru0")
		g.Number("with MoCE", fourDigits, v.HitRatePrior).Key("oos_hit_rate_moce")
		if v.MeanKLD != nil && v.DecodeTokensPerSecond != nil {
			g.YesOrNo("Pareto", new(slices.Contains(p.Front, v.Name))).Key("pareto")
		}
		g.Number("misses per token", fourDigits, v.MissesPerToken).Key("oos_misses_per_tok_moce")
		g.Number("non-resident GB", fourDigits, v.NonresidentGB).Key("nonresident_expert_gb")
		g.Number("prefill 256, s", threeDigits, v.PrefillFloorSeconds).Key("cold_256tok_prefill_floor_sec_pread4")
		g.Number("decode 256, s", threeDigits, v.DecodeSeconds).Key("decode_256tok_sec_moce_pread4")
	}
	return g.Table().Named("pruning-speed")
}

func (p Pruning) routingTable() page.Table {
	g := page.NewGrid(p.Name+": pruning, what cache-prior routing gains and costs",
		"Differences from the same variant under standard routing, paired by sequence.")
	for _, v := range p.Variants {
		g.Row().Label("variant", v.Name)
		g.Number("cache", page.Grouped, page.Float(v.CacheExperts)).Key("oos_cache_experts")
		g.Number("hit rate gained", signed, v.HitRateGain).Key("oos_hit_rate_gain_moce")
		g.Number("KLD added", signed, v.KLDCost).Key("oos_kld_cost_moce").Interval(page.Signed, v.KLDCostCI)
		g.Number("top-1 lost", signed, v.Top1Cost).Key("oos_top1_cost_pct_moce")
	}
	return g.Table().Named("pruning-routing")
}
